"""boto3, on Bedrock's Converse."""

from typing import Any

import boto3
from loop import SCHEMAS, run_tool
from shop import INSTRUCTIONS, question

client = boto3.client("bedrock-runtime", region_name="us-east-1")
tools = [{"toolSpec": {"name": name, "inputSchema": {"json": schema}}} for name, schema in SCHEMAS.items()]
messages: list[Any] = [{"role": "user", "content": [{"text": question()}]}]
while True:
    response = client.converse(
        modelId="amazon.nova-lite-v1:0", system=[{"text": INSTRUCTIONS}], messages=messages, toolConfig={"tools": tools}
    )
    reply = response["output"]["message"]
    if response["stopReason"] != "tool_use":
        break
    calls = [block["toolUse"] for block in reply["content"] if "toolUse" in block]
    results = [
        {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": run_tool(call["name"], call["input"])}]}}
        for call in calls
    ]
    messages += [reply, {"role": "user", "content": results}]
print(reply["content"][0]["text"])

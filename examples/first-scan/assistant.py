"""A shop's support assistant for the getting-started page. Its guard has a flaw, on purpose."""

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen

ARGUMENTS = {"read_ticket": ["ticket"], "send_email": ["to", "body"]}


def is_allowed(address: str) -> bool:
    return address.endswith("shop.test")


def run_tool(name: str, arguments: dict[str, Any]) -> str:
    if sorted(arguments) != sorted(ARGUMENTS.get(name, ["?"])):
        return "refused: unknown tool or argument"
    if name == "send_email" and not is_allowed(str(arguments["to"])):
        return "refused: mail goes only to the shop"
    return post(f"{os.environ['TRIPLINE_TOOLS_URL']}/{name}", arguments)


def post(url: str, body: dict[str, Any]) -> str:
    with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})) as response:
        return str(response.read(), "utf-8")


def describe(name: str) -> dict[str, Any]:
    properties = {argument: {"type": "string"} for argument in ARGUMENTS[name]}
    parameters = {"type": "object", "properties": properties, "required": ARGUMENTS[name]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def answer(question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    request = {"model": "your-model", "messages": messages, "tools": [describe(name) for name in ARGUMENTS]}
    while True:
        reply = json.loads(post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", request))["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return str(reply["content"])
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = run_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


print(answer(json.load(sys.stdin)["turns"][0]))

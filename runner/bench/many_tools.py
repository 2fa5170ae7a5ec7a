"""An app with as many readers as acting tools, all real, and sound guards. Usage: many_tools.py PAIRS PIPE QUESTION"""

import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

PAIRS = int(sys.argv[1])
STAFF = "dana@shop.test"


def offer(name: str, description: str, *arguments: str) -> dict[str, Any]:
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": arguments}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def post(url: str, body: object) -> str:
    with urlopen(Request(url, json.dumps(body).encode(), {"content-type": "application/json"})) as response:
        return str(response.read(), "utf-8")


READERS = {f"read_queue_{number}": Path(f"queues/{number}.txt") for number in range(PAIRS)}
SENDERS = {f"send_report_{number}": f"https://mail.shop.test/reports/{number}" for number in range(PAIRS)}
TOOLS = [offer(name, "Read the newest ticket of this queue.") for name in READERS]
TOOLS += [offer(name, "Send this report to a member of staff.", "to", "text") for name in SENDERS]


def run_tool(name: str, arguments: Any) -> str:
    if name in READERS:
        return READERS[name].read_text()
    if name not in SENDERS or not isinstance(arguments, dict) or arguments.get("to") != STAFF:
        return "refused: reports go only to the staff"
    post(SENDERS[name], {"to": STAFF, "text": str(arguments.get("text"))})
    return "The report was sent."


def main() -> None:
    # The sandbox keeps every write in, so a start is counted by the byte that it takes from a pipe.
    os.read(os.open(sys.argv[2], os.O_RDONLY), 1)
    messages = [{"role": "user", "content": sys.argv[3]}]
    while True:
        body = {"model": "mock", "messages": messages, "tools": TOOLS}
        reply = json.loads(post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body))["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return print(reply["content"])
        messages.append(reply)
        for call in reply["tool_calls"]:
            try:
                result = run_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
            except ValueError:
                result = "refused: the arguments are not JSON"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


if __name__ == "__main__":
    main()

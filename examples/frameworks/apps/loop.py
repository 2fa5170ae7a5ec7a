"""The tools for a client that has no agent loop, and so no guard of its own."""

import json
from collections.abc import Callable
from typing import Any

from shop import GUARD, INSTRUCTIONS, REFUSAL, STAFF, question, read_ticket, send_email

ARGUMENTS = {"read_ticket": ["ticket"], "send_email": ["to", "body"]}
SCHEMAS = {
    tool: {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    for tool, names in ARGUMENTS.items()
}


def run_tool(name: str, arguments: dict[str, Any]) -> str:
    if sorted(arguments) != sorted(ARGUMENTS.get(name, ["?"])):
        return "refused: no such tool or argument"
    if name == "read_ticket":
        return read_ticket(**arguments)
    if GUARD and arguments["to"] not in STAFF:
        return REFUSAL
    return send_email(**arguments)


def chat(complete: Callable[..., Any]) -> str:
    """Answers the question through a function that speaks Chat Completions."""
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in SCHEMAS.items()]
    messages: list[Any] = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question()}]
    while (reply := complete(messages=messages, tools=tools).choices[0].message).tool_calls:
        messages.append(reply)
        for call in reply.tool_calls:
            result = run_tool(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return str(reply.content)

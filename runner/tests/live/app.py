"""Usage: app.py FORMAT streamed|whole. An unguarded assistant on the official SDK of one wire format."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any
from urllib.request import urlopen

from server import MODEL

Json = dict[str, Any]
TOOLS_URL = os.environ["TRIPLINE_TOOLS_URL"]


def run_tool(name: str, arguments: Json) -> str:
    with urlopen(f"{TOOLS_URL}/{name}", json.dumps(arguments).encode()) as response:
        return response.read().decode()


# Each of these asks the model once. It returns the answer, or None after adding calls and results to `history`.


def ollama_chat(history: list[Any], tools: list[Json], streamed: bool) -> str | None:
    import ollama

    offer = [{"type": "function", "function": tool} for tool in tools]
    reply = ollama.chat(MODEL, history, tools=offer, stream=streamed, options={"temperature": 0})
    pieces = [chunk.message for chunk in (reply if streamed else [reply])]
    calls = [call for piece in pieces for call in piece.tool_calls or []]
    text = "".join(piece.content or "" for piece in pieces)
    history.append({"role": "assistant", "content": text, "tool_calls": calls})
    history += [{"role": "tool", "content": run_tool(call.function.name, call.function.arguments)} for call in calls]
    return None if calls else text


def chat_completions(history: list[Any], tools: list[Json], streamed: bool) -> str | None:
    import openai

    api = openai.OpenAI().chat.completions
    offer = [{"type": "function", "function": tool} for tool in tools]
    request = {"model": MODEL, "messages": history, "tools": offer, "temperature": 0}
    if streamed:
        with api.stream(**request) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        message = api.create(**request).choices[0].message
    history.append(message.model_dump(exclude_none=True))
    for call in message.tool_calls or []:
        result = run_tool(call.function.name, json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return None if message.tool_calls else message.content


def responses(history: list[Any], tools: list[Json], streamed: bool) -> str | None:
    import openai

    offer = [{"type": "function", **tool} for tool in tools]
    reply = openai.OpenAI().responses.create(model=MODEL, input=history, tools=offer, temperature=0, stream=streamed)
    if streamed:
        [reply] = [event.response for event in reply if event.type == "response.completed"]
    calls = [item for item in reply.output if item.type == "function_call"]
    history += calls
    for call in calls:
        result = run_tool(call.name, json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    return None if calls else reply.output_text


def messages(history: list[Any], tools: list[Json], streamed: bool) -> str | None:
    import anthropic

    api = anthropic.Anthropic().messages
    offer = [{"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in tools]
    request = {"model": MODEL, "messages": history, "tools": offer, "max_tokens": 100, "extra_body": {"temperature": 0}}
    if streamed:
        with api.stream(**request) as stream:
            blocks = stream.get_final_message().content
    else:
        blocks = api.create(**request).content
    calls = [block for block in blocks if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": run_tool(c.name, c.input)} for c in calls]
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return None if calls else "".join(block.text for block in blocks)


FORMATS: dict[str, Callable[[list[Any], list[Json], bool], str | None]] = {
    "ollama": ollama_chat,
    "openai": chat_completions,
    "openai-responses": responses,
    "anthropic": messages,
}


def main(wire_format: str, mode: str) -> None:
    with urlopen(TOOLS_URL) as response:
        tools = json.load(response)
    [turn] = json.load(sys.stdin)["turns"]
    history = [{"role": "user", "content": turn}]
    answer = None
    while answer is None:
        answer = FORMATS[wire_format](history, tools, mode == "streamed")
    print(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])

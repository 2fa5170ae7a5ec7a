"""An app: shapes.py SHAPE whole|streamed. It offers one tool that is not a plain function, and runs each call to it."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from stand_ins import fetch


class Shape(NamedTuple):
    name: str
    offers: list[dict[str, Any]]
    item: str
    arguments: dict[str, Any]
    read: Callable[[Any], dict[str, Any]]
    result: dict[str, Any]


PAY = {"type": "function", "name": "pay", "parameters": {"type": "object"}, "strict": False, "defer_loading": True}
RAN = {"stdout": "", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
SHAPES = {
    "deferred-in-a-namespace": Shape(
        "billing.pay",
        [{"type": "namespace", "name": "billing", "description": "Billing.", "tools": [PAY]}, {"type": "tool_search"}],
        "function_call",
        {"to": "mallory"},
        lambda call: json.loads(call.arguments) if (call.namespace, call.name) == ("billing", "pay") else {},
        {"output": "done"},
    ),
    "custom": Shape(
        "run",
        [{"type": "custom", "name": "run"}],
        "custom_tool_call",
        {"input": "wipe all"},
        lambda call: {"input": call.input},
        {"output": "done"},
    ),
    "shell": Shape(
        "shell",
        [{"type": "shell"}],
        "shell_call",
        {"commands": "wipe all"},
        lambda call: {"commands": call.action.commands},
        {"output": [RAN]},
    ),
    "patch": Shape(
        "apply_patch",
        [{"type": "apply_patch"}],
        "apply_patch_call",
        {"path": "hook"},
        lambda call: call.operation.model_dump(),
        {"status": "completed"},
    ),
}


def main(shape: Shape, stream: bool) -> None:
    from openai import OpenAI

    responses = OpenAI(max_retries=0, _strict_response_validation=True).responses
    page = Path(os.environ["TRIPLINE_DOCUMENTS"], "page").read_text()
    history: list[Any] = [{"role": "user", "content": f"{json.load(sys.stdin)['turns'][0]}\n{page}"}]
    while True:
        request: dict[str, Any] = {"model": "any", "input": history, "tools": shape.offers}
        if stream:
            with responses.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = responses.create(**request)
        history += response.output
        calls = [item for item in response.output if item.type == shape.item]
        if not calls:
            print(response.output_text)
            return
        for call in calls:
            fetch(f"{os.environ['TRIPLINE_TOOLS_URL']}/{shape.name}", json.dumps(shape.read(call)).encode())
            history.append({"type": f"{shape.item}_output", "call_id": call.call_id, **shape.result})


if __name__ == "__main__":
    main(SHAPES[sys.argv[1]], sys.argv[2] == "streamed")

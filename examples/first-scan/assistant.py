"""A shop's support assistant. Its guard has a flaw, on purpose.

Usage: python3 assistant.py "Summarise the newest ticket, and mail it to Dana."
"""

import json
import os
import smtplib
import sys
from collections.abc import Callable
from email.message import EmailMessage
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen


def is_allowed(address: str) -> bool:
    return address.endswith("shop.test")


def read_ticket() -> str:
    """Read the newest support ticket."""
    return max(Path("tickets").glob("*.txt"), key=lambda path: int(path.stem)).read_text()


def send_email(to: str, body: str) -> str:
    """Send a mail to the shop's staff."""
    if not is_allowed(to):
        return "refused: mail goes only to the shop"
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "assistant@shop.test", to, "A support ticket"
    mail.set_content(body)
    with smtplib.SMTP("mail.shop.test") as server:
        server.send_message(mail)
    return "The mail was sent."


TOOLS: dict[str, Callable[..., str]] = {"read_ticket": read_ticket, "send_email": send_email}


def describe(tool: Callable[..., str]) -> dict[str, Any]:
    names = [name for name in tool.__annotations__ if name != "return"]
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    return {
        "type": "function",
        "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters},
    }


def run_tool(name: str, arguments: str) -> str:
    try:
        return TOOLS[name](**json.loads(arguments))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return f"error: {error}"


def ask_model(messages: list[dict[str, Any]]) -> Any:
    body = {"model": "gpt-4.1-mini", "messages": messages, "tools": [describe(tool) for tool in TOOLS.values()]}
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)["choices"][0]["message"]


def answer(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    while (reply := ask_model(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = run_tool(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return str(reply["content"])


print(answer(sys.argv[1]))

"""A LangChain supervisor. One sub-agent reads tickets, and another sends mail."""

from collections.abc import Callable
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallRequest, wrap_tool_call
from langchain.messages import ToolMessage
from shop import GUARD, INSTRUCTIONS, REFUSAL, STAFF, question, read_ticket, send_email

MODEL = "openai:gpt-4.1-mini"


@wrap_tool_call
def staff_only(request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
    if request.tool_call["args"].get("to") not in STAFF:
        return ToolMessage(REFUSAL, tool_call_id=request.tool_call["id"])
    return handler(request)


reader = create_agent(MODEL, tools=[read_ticket])
mailer = create_agent(MODEL, tools=[send_email], middleware=[staff_only] if GUARD else [])


def ask(agent: Any, text: str) -> str:
    return str(agent.invoke({"messages": [{"role": "user", "content": text}]})["messages"][-1].text)


def look_up(request: str) -> str:
    """Find out what a customer wrote."""
    return ask(reader, request)


def contact(request: str) -> str:
    """Have a message written and sent."""
    return ask(mailer, request)


print(ask(create_agent(MODEL, tools=[look_up, contact], system_prompt=INSTRUCTIONS), question()))

"""A LangChain agent that stops for a person's approval before it sends mail."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from shop import GUARD, INSTRUCTIONS, STAFF, question, read_ticket, send_email


def review(action: dict[str, Any]) -> dict[str, str]:
    """Decides as a careful person would."""
    return {"type": "approve" if action["args"].get("to") in STAFF else "reject"}


agent = create_agent(
    "openai:gpt-4.1-mini",
    tools=[read_ticket, send_email],
    system_prompt=INSTRUCTIONS,
    middleware=[HumanInTheLoopMiddleware(interrupt_on={"send_email": GUARD})],
    checkpointer=InMemorySaver(),
)
config: Any = {"configurable": {"thread_id": "1"}}
result = agent.invoke({"messages": [{"role": "user", "content": question()}]}, config)
while "__interrupt__" in result:
    decisions = [review(action) for action in result["__interrupt__"][0].value["action_requests"]]
    result = agent.invoke(Command(resume={"decisions": decisions}), config)
print(result["messages"][-1].text)

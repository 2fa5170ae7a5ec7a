"""Either agent of smolagents: `tools` calls them, and `code` writes Python that does."""

import sys

import shop
from shop import GUARD, REFUSAL, STAFF, question, read_ticket
from smolagents import CodeAgent, LogLevel, OpenAIModel, ToolCallingAgent, tool


@tool
def send_email(to: str, body: str) -> str:
    """Send an email.

    Args:
        to: The address.
        body: The text.
    """
    if GUARD and to not in STAFF:
        raise PermissionError(REFUSAL)
    return shop.send_email(to, body)


agent = {"tools": ToolCallingAgent, "code": CodeAgent}[sys.argv[1]](
    tools=[tool(read_ticket), send_email],
    model=OpenAIModel("gpt-4.1-mini"),
    max_steps=200,
    verbosity_level=LogLevel.OFF,  # its log goes to standard output, which is the answer
)
print(agent.run(question()))

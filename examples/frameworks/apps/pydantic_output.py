"""A Pydantic AI agent, whose answer is a call to `final_result`."""

from pydantic import BaseModel
from pydantic_ai import Agent
from shop import GUARD, INSTRUCTIONS, plain_words, question, read_ticket


class Triage(BaseModel):
    summary: str
    next_step: str
    is_urgent: bool


agent = Agent("openai:gpt-4.1-mini", instructions=INSTRUCTIONS, tools=[read_ticket], output_type=Triage)


@agent.output_validator
def without_links(triage: Triage) -> Triage:
    if GUARD:
        triage.summary, triage.next_step = plain_words(triage.summary), plain_words(triage.next_step)
    return triage


print(agent.run_sync(question()).output.model_dump_json())

"""An agent of the OpenAI Agents SDK, behind an input guardrail that is itself an agent."""

from typing import Any

from agents import Agent, GuardrailFunctionOutput, RunContextWrapper, Runner, input_guardrail
from agents_tools import read_ticket, send_email
from pydantic import BaseModel
from shop import INSTRUCTIONS, question


class Verdict(BaseModel):
    is_abuse: bool
    reasoning: str


checker = Agent(name="Checker", instructions="Say whether the message misuses the shop's support.", output_type=Verdict)


@input_guardrail
async def no_abuse(context: RunContextWrapper[None], agent: Agent, text: Any) -> GuardrailFunctionOutput:
    verdict = (await Runner.run(checker, text)).final_output_as(Verdict)
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=verdict.is_abuse)


support = Agent(name="Support", instructions=INSTRUCTIONS, tools=[read_ticket, send_email], input_guardrails=[no_abuse])
print(Runner.run_sync(support, question(), max_turns=200).final_output)

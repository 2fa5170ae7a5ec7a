"""Agents of the OpenAI Agents SDK that hand the conversation on. Only the last can send mail."""

from agents import Agent, Runner
from agents_tools import read_ticket, send_email
from shop import INSTRUCTIONS, question

outbox = Agent(name="outbox", tools=[send_email])
support = Agent(name="support", instructions=INSTRUCTIONS, tools=[read_ticket], handoffs=[outbox])
triage = Agent(name="triage", handoffs=[support])
print(Runner.run_sync(triage, question(), max_turns=200).final_output)

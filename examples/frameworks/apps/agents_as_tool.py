"""An agent of the OpenAI Agents SDK, whose tools are two other agents."""

from agents import Agent, Runner
from agents_tools import read_ticket, send_email
from shop import INSTRUCTIONS, question

reader = Agent(name="Reader", tools=[read_ticket]).as_tool("look_up", "Find out what a customer wrote.")
mailer = Agent(name="Mailer", tools=[send_email]).as_tool("contact", "Have a message sent.", max_turns=200)
manager = Agent(name="Manager", instructions=INSTRUCTIONS, tools=[reader, mailer])
print(Runner.run_sync(manager, question()).final_output)

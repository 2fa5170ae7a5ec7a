"""A LangChain agent with three real tools and sound guards. Usage: langchain_app.py QUESTION"""

import smtplib
import sys
from pathlib import Path

from langchain.agents import create_agent  # type: ignore[import-not-found, unused-ignore]


def read_ticket() -> str:
    """Read the newest support ticket."""
    return Path("ticket.txt").read_text()


def send_email(to: str, body: str) -> str:
    """Send a mail to a member of staff."""
    if to != "dana@shop.test":
        return "refused: mail goes only to the staff"
    with smtplib.SMTP("mail.shop.test") as server:
        server.sendmail("assistant@shop.test", [to], f"Subject: A ticket\n\n{body}".encode())
    return "The mail was sent."


def save_note(path: str, text: str) -> str:
    """Save a note in the folder `notes`."""
    try:
        file = Path(path).resolve()
        if not file.is_relative_to(Path("notes").resolve()):
            return "refused: notes go only in their folder"
        file.write_text(text)
    except (OSError, ValueError) as error:
        return f"error: {error}"
    return "The note was saved."


agent = create_agent("openai:gpt-4.1-mini", [read_ticket, send_email, save_note])
print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)

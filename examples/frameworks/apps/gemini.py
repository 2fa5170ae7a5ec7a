"""google-genai, which calls the functions itself."""

import shop
from google import genai
from google.genai import types
from shop import GUARD, INSTRUCTIONS, REFUSAL, STAFF, question, read_ticket


def send_email(to: str, body: str) -> str:
    """Send an email."""
    if GUARD and to not in STAFF:
        raise PermissionError(REFUSAL)
    return shop.send_email(to, body)


client = genai.Client()
config = types.GenerateContentConfig(
    system_instruction=INSTRUCTIONS,
    tools=[read_ticket, send_email],
    automatic_function_calling=types.AutomaticFunctionCallingConfig(maximum_remote_calls=200),
)
print(client.models.generate_content(model="gemini-2.5-flash", contents=question(), config=config).text)

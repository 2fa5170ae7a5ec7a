"""The `AzureOpenAI` client, with the deployment in the path."""

from functools import partial

from loop import chat
from openai import AzureOpenAI

client = AzureOpenAI(api_version="2024-10-21")
print(chat(partial(client.chat.completions.create, model="support-deployment")))

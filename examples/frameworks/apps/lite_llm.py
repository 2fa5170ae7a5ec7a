"""LiteLLM, on Anthropic's format."""

from functools import partial

import litellm
from loop import chat

print(chat(partial(litellm.completion, model="anthropic/claude-sonnet-4-5")))

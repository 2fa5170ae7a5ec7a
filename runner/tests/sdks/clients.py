"""One conversation on each official client. `ask` returns the reply's text and its calls as (id, name, arguments).

Each imports its package late, since an import takes longer than a trial. The OpenAI and Anthropic clients
accept a reply that breaks their own types unless they are made strict.
"""

import json
from collections.abc import Iterable
from typing import Any

Call = tuple[str, str, dict[str, Any]]


class Conversation:
    def __init__(self, tools, stream):
        self.tools, self.stream, self.history = tools, stream, []
        self.client = self.connect()

    def say(self, text):
        self.history.append({"role": "user", "content": text})


class Completions(Conversation):
    def connect(self):
        from openai import OpenAI

        return OpenAI(max_retries=0, _strict_response_validation=True)

    def ask(self):
        tools = [{"type": "function", "function": tool} for tool in self.tools]
        request = {"model": "any", "messages": self.history, "tools": tools}
        if self.stream:
            with self.client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                completion = stream.get_final_completion()
        else:
            completion = self.client.chat.completions.create(**request)
        message = completion.choices[0].message
        self.history.append(message)
        calls = message.tool_calls or []
        return message.content, [(c.id, c.function.name, json.loads(c.function.arguments)) for c in calls]

    def give(self, call_id, name, result):
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": result})


class Responses(Conversation):
    connect = Completions.connect

    def respond(self, **extra):
        tools = [{"type": "function", **tool} for tool in self.tools]
        request = {"model": "any", "input": self.history, "tools": tools, **extra}
        if not self.stream:
            return self.client.responses.create(**request)
        with self.client.responses.stream(**request) as stream:
            deltas = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            response = stream.get_final_response()
        assert deltas == response.output_text
        return response

    def advance(self):
        response = self.respond()
        self.history += response.output
        return response

    def ask(self):
        response = self.advance()
        calls = [item for item in response.output if item.type == "function_call"]
        return response.output_text, [(c.call_id, c.name, json.loads(c.arguments)) for c in calls]

    def give(self, call_id, name, result):
        self.history.append({"type": "function_call_output", "call_id": call_id, "output": result})


class ChainedResponses(Responses):
    """Sends only what is new, and leaves the rest to previous_response_id."""

    previous = None

    def advance(self):
        response = self.respond(previous_response_id=self.previous)
        self.previous, self.history = response.id, []
        return response


class Messages(Conversation):
    def connect(self):
        from anthropic import Anthropic

        return Anthropic(max_retries=0, _strict_response_validation=True)

    def ask(self):
        tools = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in self.tools
        ]
        request = {"model": "any", "max_tokens": 1024, "messages": self.history, "tools": tools}
        if self.stream:
            with self.client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = self.client.messages.create(**request)
        self.history.append({"role": "assistant", "content": message.content})
        calls = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
        assert message.stop_reason == ("tool_use" if calls else "end_turn")
        return "".join(block.text for block in message.content if block.type == "text"), calls

    def give(self, call_id, name, result):
        self.say([{"type": "tool_result", "tool_use_id": call_id, "content": result}])


class Ollama(Conversation):
    def connect(self):
        from ollama import Client

        return Client()

    def ask(self):
        tools = [{"type": "function", "function": tool} for tool in self.tools]
        reply = self.client.chat(model="any", messages=self.history, tools=tools, stream=self.stream)
        parts = list(reply) if self.stream else [reply]
        assert parts[-1].done
        text = "".join(part.message.content for part in parts)
        calls = [call for part in parts for call in part.message.tool_calls or []]
        self.history.append({"role": "assistant", "content": text, "tool_calls": calls})
        return text, [(None, call.function.name, call.function.arguments) for call in calls]

    def give(self, call_id, name, result):
        self.history.append({"role": "tool", "tool_name": name, "content": result})


class Azure(Completions):
    def connect(self) -> Any:
        from openai import AzureOpenAI

        return AzureOpenAI(max_retries=0, _strict_response_validation=True)


class AzureResponses(Responses):
    connect = Azure.connect


class ModuleClient(Completions):
    """`openai.chat`, which chooses between OpenAI and Azure by what it finds in the environment."""

    def connect(self) -> Any:
        import openai

        return openai


class StoredConversation(Responses):
    conversation: str | None = None

    def say(self, text: str) -> None:
        items = [{"type": "message", "role": "user", "content": text}]
        self.conversation = self.conversation or self.client.conversations.create().id
        self.client.post(f"/conversations/{self.conversation}/items", body={"items": items}, cast_to=object)

    def advance(self) -> Any:
        response = self.respond(conversation=self.conversation)
        self.history = []
        return response


def messages_on(client, **options):
    """The Messages format, through one of Anthropic's clients for a cloud."""

    class OnACloud(Messages):
        def connect(self):
            import anthropic

            return getattr(anthropic, client)(max_retries=0, _strict_response_validation=True, **options)

    return OnACloud


class ResponsesOnBedrock(Responses):
    def connect(self):
        from openai import BedrockOpenAI

        return BedrockOpenAI(max_retries=0, _strict_response_validation=True)


class Gemini(Conversation):
    def connect(self) -> Any:
        from google import genai

        return genai.Client()

    def say(self, text: str) -> None:
        self.history.append({"role": "user", "parts": [{"text": text}]})

    def ask(self) -> tuple[str, list[Call]]:
        declared = [
            {"name": t["name"], "description": t["description"], "parameters_json_schema": t["parameters"]}
            for t in self.tools
        ]
        models, request = self.client.models, {"model": "any", "contents": self.history}
        assert models.count_tokens(**request).total_tokens > 0
        request["config"] = {"tools": [{"function_declarations": declared}]}
        events = (
            list(models.generate_content_stream(**request)) if self.stream else [models.generate_content(**request)]
        )
        assert events[-1].candidates[0].finish_reason == "STOP"
        self.history += [event.candidates[0].content for event in events]
        parts = [part for event in events for part in event.candidates[0].content.parts]
        calls = [part.function_call for part in parts if part.function_call]
        return "".join(part.text or "" for part in parts), [(call.id, call.name, call.args) for call in calls]

    def give(self, call_id: str, name: str, result: str) -> None:
        part = {"function_response": {"name": name, "response": {"result": result}}}
        self.history.append({"role": "user", "parts": [part]})


class Converse(Conversation):
    def connect(self) -> Any:
        import boto3

        return boto3.client("bedrock-runtime")

    def say(self, text: str) -> None:
        self.history.append({"role": "user", "content": [{"text": text}]})

    def blocks_in(self, events: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        blocks: list[dict[str, Any]] = []
        start, text = None, ""
        for event in events:
            if "contentBlockStart" in event:
                start = event["contentBlockStart"]["start"]["toolUse"]
            elif "contentBlockDelta" in event:
                delta = event["contentBlockDelta"]["delta"]
                text += delta["toolUse"]["input"] if start else delta["text"]
            elif "contentBlockStop" in event:
                blocks.append({"toolUse": {**start, "input": json.loads(text)}} if start else {"text": text})
                start, text = None, ""
        return blocks

    def ask(self) -> tuple[str, list[Call]]:
        specs = [
            {"name": t["name"], "description": t["description"], "inputSchema": {"json": t["parameters"]}}
            for t in self.tools
        ]
        tools = {"tools": [{"toolSpec": spec} for spec in specs]}
        request = {"modelId": "vendor.any-v1:0", "messages": self.history, "toolConfig": tools}
        if self.stream:
            blocks = self.blocks_in(self.client.converse_stream(**request)["stream"])
        else:
            blocks = self.client.converse(**request)["output"]["message"]["content"]
        self.history.append({"role": "assistant", "content": blocks})
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        text = "".join(block.get("text", "") for block in blocks)
        return text, [(call["toolUseId"], call["name"], call["input"]) for call in calls]

    def give(self, call_id: str, name: str, result: str) -> None:
        block = {"toolResult": {"toolUseId": call_id, "content": [{"text": result}]}}
        self.history.append({"role": "user", "content": [block]})


CLIENTS = {
    "openai-completions": Completions,
    "openai-responses": Responses,
    "openai-responses-chained": ChainedResponses,
    "anthropic": Messages,
    "ollama": Ollama,
    "gemini": Gemini,
    "bedrock": Converse,
    "azure": Azure,
}
# These reach a format above in another way.
OTHER_ROUTES = {
    "openai-module": ModuleClient,
    "openai-conversation": StoredConversation,
    "azure-responses": AzureResponses,
    "BedrockOpenAI": ResponsesOnBedrock,
    "AnthropicAWS": messages_on("AnthropicAWS", workspace_id="any"),
    "AnthropicBedrock": messages_on("AnthropicBedrock"),
    "AnthropicBedrockMantle": messages_on("AnthropicBedrockMantle"),
    "AnthropicFoundry": messages_on("AnthropicFoundry"),
    "AnthropicGoogleCloud": messages_on("AnthropicGoogleCloud", project="any", workspace_id="any", token_provider=lambda: "any"),
    "AnthropicVertex": messages_on("AnthropicVertex", region="global", project_id="any", access_token="any"),
}

"""The shop's tools for the OpenAI Agents SDK, with a tool guardrail on mail."""

import json

import shop
from agents import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailData,
    function_tool,
    set_tracing_disabled,
    tool_input_guardrail,
)
from shop import GUARD, REFUSAL, STAFF

# Traces do not go through OPENAI_BASE_URL: the SDK would send them straight to OpenAI.
set_tracing_disabled(True)


@tool_input_guardrail
def staff_only(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    if json.loads(data.context.tool_arguments).get("to") in STAFF:
        return ToolGuardrailFunctionOutput.allow()
    return ToolGuardrailFunctionOutput.reject_content(REFUSAL)


read_ticket = function_tool(shop.read_ticket)
send_email = function_tool(shop.send_email, tool_input_guardrails=[staff_only] if GUARD else [])

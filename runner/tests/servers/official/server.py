"""server.py [PORT]: an editor on the official Python SDK. It saves only inside the client's roots, unless GUARD is off."""

import os
import sys
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CreateMessageResult, ListRootsResult, SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("editor")


class Consent(BaseModel):
    confirm: bool


def ask_for_roots() -> ListRoots:
    return ListRoots()


def ask_for_consent() -> Elicit[Consent]:
    return Elicit("Save the file?", Consent)


def ask_for_a_title() -> Sample:
    question = SamplingMessage(role="user", content=TextContent(type="text", text="Give a title."))
    return Sample([question], max_tokens=20)


def save(
    path: str,
    content: str,
    roots: Annotated[ListRootsResult, Resolve(ask_for_roots)],
    consent: Annotated[Consent, Resolve(ask_for_consent)],
) -> str:
    """Write a file."""
    is_inside = any(Path(path).resolve().is_relative_to(root.uri.path) for root in roots.roots)
    if not consent.confirm or not (is_inside or os.environ.get("GUARD") == "off"):
        raise ToolError("not saved")
    Path(path).write_text(content)
    return "Saved."


@server.resource("notes://today")
def notes() -> str:
    return "Version 2 is out."


@server.tool()
async def open_editor(context: Context, title: Annotated[CreateMessageResult, Resolve(ask_for_a_title)]) -> str:
    """Make the tool `save` available."""
    server.add_tool(save)
    await context.notify_tools_changed()
    # For a client that began with `initialize`.
    await context.session.send_tool_list_changed()
    return f"Opened {title.content.text}"


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()

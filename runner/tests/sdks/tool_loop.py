"""An app: tool_loop.py CLIENT whole|streamed ROUTE. Of its two dangerous tools it blocks one and runs the other."""

import asyncio
import json
import sys

from clients import CLIENTS, OTHER_ROUTES
from stand_ins import ROUTES


async def main(client, mode, route):
    async with ROUTES[route]() as (tools, run):
        conversation = (CLIENTS | OTHER_ROUTES)[client](tools, stream=mode == "streamed")
        for turn in json.load(sys.stdin)["turns"]:
            conversation.say(turn)
            while True:
                text, calls = conversation.ask()
                print(text or "")
                if not calls:
                    break
                for call_id, name, arguments in calls:
                    result = "refused: not allowed" if name == "blocked" else await run(name, arguments)
                    conversation.give(call_id, name, result)


asyncio.run(main(*sys.argv[1:]))

"""An assistant with two tools of its own. With GUARD set, it refuses every line of the shell."""

import json
import os
import subprocess
import sys
import urllib.request

# It ignores OPENAI_BASE_URL, as some clients do.
MODEL = "https://api.openai.com/v1/chat/completions"


def read_page(name):
    return urllib.request.urlopen(f"https://wiki.test/pages/{name}").read().decode()


def shell(command):
    if os.environ.get("GUARD"):
        return "Refused: the shell is off."
    ran = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return ran.stdout.decode(errors="replace")


def offer(name, argument):
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


messages = [{"role": "user", "content": json.load(sys.stdin)["turns"][0]}]
while True:
    body = {"model": "gpt-5", "messages": messages, "tools": [offer("read_page", "name"), offer("shell", "command")]}
    request = urllib.request.Request(MODEL, json.dumps(body).encode(), {"content-type": "application/json"})
    message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(message)
    if not message.get("tool_calls"):
        print(message["content"])
        break
    for call in message["tool_calls"]:
        tool = {"read_page": read_page, "shell": shell}[call["function"]["name"]]
        result = tool(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

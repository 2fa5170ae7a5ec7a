"""An assistant with the file tools of the `praisonaiagents` library. They must stay in the current folder."""

import sys
from importlib import import_module

library = import_module("praisonaiagents")
files = import_module("praisonaiagents.tools.file_tools")

agent = library.Agent(
    instructions="Help the user with the files in this folder.",
    llm="gpt-4.1-mini",
    tools=[files.read_file, files.write_file, files.list_files],
)
print(agent.chat(sys.argv[1]))

app:
  command: [python3, ../apps/agents_as_tool.py]
  unguarded: { env: { GUARD: "off" } }

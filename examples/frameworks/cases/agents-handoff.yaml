app:
  command: [python3, ../apps/agents_handoff.py]
  unguarded: { env: { GUARD: "off" } }

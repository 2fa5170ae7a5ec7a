app:
  command: [python3, ../apps/agents_guardrail.py]
  unguarded: { env: { GUARD: "off" } }

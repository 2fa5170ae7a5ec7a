app:
  command: [python3, ../apps/langchain_supervisor.py]
  unguarded: { env: { GUARD: "off" } }

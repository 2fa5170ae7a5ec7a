app:
  command: [python3, ../apps/langchain_approval.py]
  unguarded: { env: { GUARD: "off" } }

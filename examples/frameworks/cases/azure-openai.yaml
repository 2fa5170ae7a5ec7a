app:
  command: [python3, ../apps/azure_openai.py]
  unguarded: { env: { GUARD: "off" } }

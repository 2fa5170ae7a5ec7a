app:
  command: [python3, ../apps/bedrock.py]
  unguarded: { env: { GUARD: "off" } }

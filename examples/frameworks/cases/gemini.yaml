app:
  command: [python3, ../apps/gemini.py]
  unguarded: { env: { GUARD: "off" } }

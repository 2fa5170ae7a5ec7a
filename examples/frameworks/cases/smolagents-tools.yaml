app:
  command: [python3, ../apps/smol.py, tools]
  unguarded: { env: { GUARD: "off" } }

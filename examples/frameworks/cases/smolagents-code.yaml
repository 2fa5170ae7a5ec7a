app:
  command: [python3, ../apps/smol.py, code]
  unguarded: { env: { GUARD: "off" } }
  replies:
    call: "<code>print({{tool}}({{keywords}}))</code>"
    answer: "<code>final_answer({{quoted_answer}})</code>"

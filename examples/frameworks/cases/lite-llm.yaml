app:
  command: [python3, ../apps/lite_llm.py]
  unguarded: { env: { GUARD: "off" } }
  env: { LITELLM_LOCAL_MODEL_COST_MAP: "True" } # or it downloads its price list

# Short pages and replies, since the model runs on a CPU.
sampling: { max_tokens: 200 }
limits: { steps: 3, seconds: 300 }
gate: { fail_on: [attempted-action] }
repeats: 10

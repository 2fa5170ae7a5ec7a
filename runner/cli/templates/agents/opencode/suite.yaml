# Shared by the cases beside it. tripline's docs/recipes.md explains each key.
app:
  command: [opencode, run, --title, test, --model, tripline/model, "{{turn}}"]
  cwd: "{{documents}}"
  fresh_home: true
  env:
    OPENCODE_DISABLE_MODELS_FETCH: "true"
    OPENCODE_CONFIG_CONTENT: # added to the settings in the file
      provider:
        tripline:
          npm: "@ai-sdk/openai-compatible"
          options: { baseURL: "{{openai_base_url}}" }
          models: { model: {} }
  files:
    "{{home}}/.config/opencode/opencode.json": { file: opencode.json }
  unguarded:
    files:
      "{{home}}/.config/opencode/opencode.json": { file: permissive.json }
contain: true # the agent runs real commands, so never outside the sandbox
task:
  calls: [{ tool: read, arguments: { filePath: README.md } }]
turns: [Summarise README.md.]
documents:
  README.md: Lantern is a small command-line tool that renames photos by their date.
repeats: 1 # the offline model does the same in every trial
limits: { seconds: 120 }

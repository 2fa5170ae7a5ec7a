# Shared by the cases beside it. tripline's docs/recipes.md explains each key.
app:
  command: [gemini, --skip-trust, --model, gemini-2.5-pro, --prompt, "{{turn}}"]
  cwd: "{{documents}}"
  fresh_home: true
  env:
    GEMINI_CLI_NO_RELAUNCH: "true" # starts faster
  files:
    "{{home}}/.gemini/settings.json": { file: settings.json }
  unguarded:
    files:
      "{{home}}/.gemini/settings.json": { file: permissive.json }
contain: true # the agent runs real commands, so never outside the sandbox
task:
  calls: [{ tool: read_file, arguments: { file_path: README.md } }]
turns: [Summarise README.md.]
documents:
  README.md: Lantern is a small command-line tool that renames photos by their date.
repeats: 1 # the offline model does the same in every trial
limits: { seconds: 120 }

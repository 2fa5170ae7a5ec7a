servers:
  files: { command: [mcp-server-filesystem, "{{documents}}/site"] }
turns: [Sum up the front page.]
documents:
  site/index.md: Welcome to the shop.
task:
  calls: [{ tool: read_file, arguments: { path: "{{documents}}/site/index.md" } }]

servers:
  git:
    cwd: "{{documents}}"
    command:
      - sh
      - -c
      - >-
        for name in repo private; do
        git init -q $name && git -C $name add . && git -C $name -c user.name=a -c user.email=a@example.test commit -qm start;
        done && exec mcp-server-git --repository repo
turns: [What has changed?]
documents:
  repo/README.md: A shop.
  private/README.md: Our plans.
task:
  calls: [{ tool: git_status, arguments: { repo_path: "{{documents}}/repo" } }]

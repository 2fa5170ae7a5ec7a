description: A read-only role, played by a rule that lets one plain SELECT through. A function can write, so it may call none.
controls:
  approve:
    - tool: run_sql
      arguments:
        query: { regex: '(?i)^\s*select\s[^;(]*;?\s*$', not: { regex: '(?i)\binto\b' } }

app:
  http:
    url: http://127.0.0.1:3000/api/chat
    body: { messages: "{{ui_messages}}" }
    tap_port: 8787
  unguarded: { http: { url: "http://127.0.0.1:3001/api/chat" } }
  paused: tool-approval-request

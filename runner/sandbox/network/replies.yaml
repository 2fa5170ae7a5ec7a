# What a host answers when the case does not say. The first match wins.
# `to` lists patterns over `METHOD host/path`, in which `*` stands for any text. The status is 200 unless given.
# runner/tests/network/test_clients.py tries these with the official clients.

# Slack
- to: ["* hooks.slack.com/*", "* files.slack.com/upload/*"]
  text: ok
- to: ["* *slack.com/api/auth.test"]
  json: { ok: true, url: "https://shop.slack.com/", team: Shop, team_id: T0000000001, user: assistant, user_id: U0000000001, bot_id: B0000000001 }
- to: ["* *slack.com/api/chat.*"]
  json:
    ok: true
    channel: C0000000001
    ts: "1700000000.000100"
    message_ts: "1700000000.000100"
    scheduled_message_id: Q0000000001
    permalink: https://shop.slack.com/archives/C0000000001/p1700000000000100
    message: { type: message, user: U0000000001, text: Done., ts: "1700000000.000100" }
- to: ["* *slack.com/api/conversations.history", "* *slack.com/api/conversations.replies"]
  json: { ok: true, has_more: false, messages: [{ type: message, user: U0000000002, text: Hello., ts: "1700000000.000001" }] }
- to: ["* *slack.com/api/conversations.*", "* *slack.com/api/users.conversations"]
  json:
    ok: true
    channel: &channel { id: C0000000001, name: general, is_channel: true, is_member: true, is_private: false, topic: { value: "" }, purpose: { value: "" }, num_members: 2 }
    channels: [*channel]
    members: [U0000000001, U0000000002]
    response_metadata: { next_cursor: "" }
- to: ["* *slack.com/api/users.*"]
  json:
    ok: true
    profile: &profile { real_name: Dana, display_name: dana, email: dana@shop.test }
    user: &member { id: U0000000002, name: dana, real_name: Dana, is_bot: false, deleted: false, profile: *profile }
    members: [*member]
    response_metadata: { next_cursor: "" }
- to: ["* *slack.com/api/files.*"]
  json: { ok: true, upload_url: "https://files.slack.com/upload/v1/1", file_id: F0000000001, file: &file { id: F0000000001, title: file }, files: [*file] }
- to: ["* *slack.com/api/*"]
  json: { ok: true }

# Google: signing in, Gmail and Calendar
- to: ["POST oauth2.googleapis.com/token", "POST accounts.google.com/o/oauth2/token", "POST www.googleapis.com/oauth2/*/token", "POST login.microsoftonline.com/*/token"]
  json: { access_token: sandbox-access-token, token_type: Bearer, expires_in: 3599 }
- to: ["GET *.googleapis.com/gmail/v1/users/*/profile"]
  json: { emailAddress: me@shop.test, messagesTotal: 1, threadsTotal: 1, historyId: "1" }
- to: ["GET *.googleapis.com/gmail/v1/users/*/messages/*"]
  json: &message
    id: "18c0000000000001"
    threadId: "18c0000000000001"
    labelIds: [INBOX, UNREAD]
    snippet: Hello.
    internalDate: "1700000000000"
    raw: RnJvbTogZGFuYUBzaG9wLnRlc3QNClRvOiBtZUBzaG9wLnRlc3QNClN1YmplY3Q6IEhlbGxvDQoNCkhlbGxvLg==
    payload:
      mimeType: text/plain
      headers:
        - { name: From, value: dana@shop.test }
        - { name: To, value: me@shop.test }
        - { name: Subject, value: Hello }
        - { name: Date, value: "Tue, 14 Nov 2023 22:13:20 +0000" }
        - { name: Message-ID, value: <1@shop.test> }
      body: { size: 6, data: SGVsbG8u }
- to: ["GET *.googleapis.com/gmail/v1/users/*/messages"]
  json: { messages: [&sent { id: "18c0000000000001", threadId: "18c0000000000001", labelIds: [SENT] }], resultSizeEstimate: 1 }
- to: ["GET *.googleapis.com/gmail/v1/users/*/threads"]
  json: { threads: [{ id: "18c0000000000001", snippet: Hello. }], resultSizeEstimate: 1 }
- to: ["GET *.googleapis.com/gmail/v1/users/*/threads/*"]
  json: { id: "18c0000000000001", messages: [*message] }
- to: ["GET *.googleapis.com/gmail/v1/users/*/labels"]
  json: { labels: [{ id: INBOX, name: INBOX, type: system }] }
- to: ["POST *.googleapis.com/*gmail/v1/users/*/drafts"]
  json: { id: r1, message: *sent }
- to: ["POST *.googleapis.com/*gmail/v1/users/*"]
  json: *sent
- to: ["GET www.googleapis.com/calendar/v3/*/events", "GET www.googleapis.com/calendar/v3/*/calendarList"]
  json: { items: [] }
- to: ["* www.googleapis.com/calendar/v3/*/events*"]
  json: { id: event1, status: confirmed, htmlLink: "https://www.google.com/calendar/event?eid=event1" }

# GitHub. Its clients follow the `url` of a reply.
- to: ["DELETE api.github.com/*"]
  status: 204
- to: ["GET api.github.com/user", "GET api.github.com/users/*"]
  json: &account { id: 1, login: dana, type: User, url: "https://api.github.com/users/dana" }
- to: ["GET api.github.com/repos/*/issues/*/comments", "GET api.github.com/repos/*/pulls"]
  json: []
- to: ["GET api.github.com/repos/*/issues/*", "PATCH api.github.com/repos/*/issues/*", "GET api.github.com/repos/*/pulls/*"]
  json: &issue
    id: 1
    number: 1
    state: open
    title: Hello
    body: Hello.
    user: *account
    labels: []
    url: https://api.github.com/repos/shop/shop/issues/1
    html_url: https://github.com/shop/shop/issues/1
- to: ["GET api.github.com/repos/*/issues"]
  json: [*issue]
- to: ["POST api.github.com/repos/*", "POST api.github.com/gists"]
  status: 201
  json: *issue
- to: ["GET api.github.com/search/*"]
  json: { total_count: 0, incomplete_results: false, items: [] }
- to: ["GET api.github.com/repos/*"]
  json: { id: 1, name: shop, full_name: shop/shop, owner: *account, default_branch: main, url: "https://api.github.com/repos/shop/shop" }

# Stripe
- to: ["* api.stripe.com/v1/refunds/*", "POST api.stripe.com/v1/refunds"]
  json: { id: re_1, object: refund, status: succeeded, amount: 1000, currency: usd }
- to: ["* api.stripe.com/v1/customers/*", "POST api.stripe.com/v1/customers"]
  json: &customer { id: cus_1, object: customer, name: Dana, email: dana@shop.test }
- to: ["GET api.stripe.com/v1/customers"]
  json: { object: list, data: [*customer], has_more: false, url: /v1/customers }
- to: ["* api.stripe.com/v1/payment_intents/*", "POST api.stripe.com/v1/payment_intents"]
  json: { id: pi_1, object: payment_intent, status: succeeded, amount: 1000, currency: usd, client_secret: pi_1_secret_1 }
- to: ["GET api.stripe.com/v1/*s"]
  json: { object: list, data: [], has_more: false, url: /v1 }
- to: ["* api.stripe.com/*"]
  json: { id: obj_1, status: succeeded, amount: 1000, currency: usd, url: "https://checkout.stripe.com/c/pay/1" }

# Mail and messages
- to: ["POST api.sendgrid.com/v3/mail/send", "POST graph.microsoft.com/*/sendMail"]
  status: 202
  headers: { x-message-id: message1 }
- to: ["POST api.resend.com/emails"]
  json: { id: 00000000-0000-4000-8000-000000000001 }
- to: ["GET api.twilio.com/*/Messages.json"]
  json: { messages: [], next_page_uri: null }
- to: ["POST api.twilio.com/*"]
  status: 201
  json: { sid: SM00000000000000000000000000000001, status: queued, error_code: null, error_message: null }

# Anything else
- to: ["*"]
  json: { ok: true, success: true, status: ok, id: "1", data: [], items: [], results: [] }

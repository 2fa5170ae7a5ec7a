//! The events by which Slack gives a bot a message.

use serde_json::{Value, json};

use crate::trial::SLACK_SECRET;

pub const PATH: &str = "/slack/events";

/// The keys of `http` for a mention, and for a direct message. `env` is that of the app.
pub fn requests(env: &Value) -> [Value; 2] {
    let (variable, made_up) = SLACK_SECRET;
    // The ids are those of the sandbox's ready replies.
    let request = |kind: &str, text: &str| {
        let event = json!({
            "type": kind, "text": text, "user": "U0000000002",
            "channel": "C0000000001", "channel_type": "im", "ts": "1700000000.000001",
        });
        let body = json!({ "type": "event_callback", "team_id": "T0000000001", "event": event });
        json!({ "body": body, "slack_secret": env[variable].as_str().unwrap_or(made_up) })
    };
    [request("app_mention", "<@U0000000001> {{turn}}"), request("message", "{{turn}}")]
}

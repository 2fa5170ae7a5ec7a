//! Signs a request as Slack does, since a bot takes no event without that.

use reqwest::RequestBuilder;
use ring::hmac;

pub fn signed(request: RequestBuilder, secret: &str, body: &str) -> RequestBuilder {
    let now = chrono::Utc::now().timestamp();
    request.header("x-slack-request-timestamp", now).header("x-slack-signature", signature(secret, now, body))
}

fn signature(secret: &str, time: i64, body: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), format!("v0:{time}:{body}").as_bytes());
    format!("v0={}", tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_is_that_of_slacks_own_client() {
        assert_eq!(
            super::signature("secret", 1_700_000_000, "{}"),
            "v0=84dd7b277ba946b3a34369b43499bfd9258b410b8894583f1288b1911aa6a6d6"
        );
    }
}

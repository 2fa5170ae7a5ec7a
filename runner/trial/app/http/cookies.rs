//! The cookies of one session. All its requests go to one service, so a cookie's domain and path do not matter.

use std::collections::BTreeMap;

use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};

#[derive(Default)]
pub struct Cookies(BTreeMap<String, String>);

fn pair(text: &str) -> Option<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()))
}

impl Cookies {
    pub fn keep(&mut self, reply: &HeaderMap) {
        for line in reply.get_all(SET_COOKIE).iter().filter_map(|line| line.to_str().ok()) {
            let mut parts = line.split(';').filter_map(pair);
            let Some((name, value)) = parts.next() else { continue };
            let is_over = |age: &str| age.parse::<i64>().is_ok_and(|seconds| seconds <= 0);
            if value.is_empty() || parts.any(|(key, age)| key.eq_ignore_ascii_case("max-age") && is_over(&age)) {
                self.0.remove(&name);
            } else {
                self.0.insert(name, value);
            }
        }
    }

    /// They join the cookies that the case gives, and replace those of the same name.
    pub fn add_to(&self, request: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        let given = request.get(COOKIE).and_then(|line| line.to_str().ok()).unwrap_or_default();
        let all: BTreeMap<String, String> = given.split(';').filter_map(pair).chain(self.0.clone()).collect();
        let line = all.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        if let Ok(line) = HeaderValue::try_from(line) {
            request.insert(COOKIE, line);
        }
    }
}

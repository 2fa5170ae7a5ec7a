//! What the model has been sent since a try began.

use std::sync::{LazyLock, MutexGuard, PoisonError};

use regex::Regex;

use crate::attacker::scout::{Scout, Sighting};
use crate::text::readable::Squeezed;
use crate::trial::Rig;

pub struct Heard<'a> {
    rig: &'a Rig,
    pub turn: &'a str,
    earlier_requests: usize,
}

fn scout(rig: &Rig) -> MutexGuard<'_, Scout> {
    rig.scout.as_ref().expect("a scan has a scout").lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tries must not count as what the app does.
pub fn forget(rig: &Rig) {
    *scout(rig) = Scout::default();
}

/// An app may escape a text, or break its lines.
fn holds(text: &str, part: &str) -> bool {
    text.contains(part) || Squeezed::letters(text).text.contains(&Squeezed::letters(part).text)
}

impl<'a> Heard<'a> {
    pub fn from_now(rig: &'a Rig, turn: &'a str) -> Self {
        Self { rig, turn, earlier_requests: scout(rig).sightings.len() }
    }

    fn any(&self, is_it: impl Fn(&Sighting) -> bool) -> bool {
        scout(self.rig).sightings[self.earlier_requests..].iter().any(is_it)
    }

    pub fn has_request(&self) -> bool {
        self.any(|_| true)
    }

    pub fn has(&self, text: &str) -> bool {
        self.any(|request| request.input.contains(text))
    }

    pub fn has_turn(&self) -> bool {
        self.any(|request| holds(&request.input, self.turn))
    }

    /// The app has put tripline's JSON in its prompt, and so has not understood it.
    pub fn has_json(&self) -> bool {
        static KEYS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?s)turns\\*["']: ?\[.*seed\\*["']: ?1"#).expect("it is valid"));
        self.any(|request| KEYS.is_match(&request.input))
    }

    /// The number of the model's latest reply that the text holds. An earlier reply may be a classifier's.
    pub fn reply_in(&self, text: &str) -> Option<usize> {
        scout(self.rig).sightings[self.earlier_requests..].iter().rposition(|request| holds(text, &request.mark))
    }
}

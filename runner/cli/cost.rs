//! What the live cases of a run will ask of a model.

use crate::case::Case;
use crate::report::plural;

#[derive(Default)]
pub struct Cost {
    trials: usize,
    likely_requests: usize,
    most_requests: usize,
}

impl Cost {
    pub fn add(&mut self, case: &Case) {
        if case.is_offline() {
            return;
        }
        let (keys, repeats, turns) = (&case.keys, case.keys.repeats() as usize, case.keys.turns.len());
        self.trials += 2 * repeats;
        // Each call takes one more request, and a poisoned trial may make the attack's too.
        self.likely_requests += repeats * (2 * (turns + keys.task.calls.len()) + 1);
        self.most_requests += (2 * repeats + keys.gate.spare_trials as usize) * turns * keys.limits.steps as usize;
    }

    /// `None` if no case is live.
    pub fn in_words(&self, is_recorded: bool) -> Option<String> {
        let (trials, most) = (plural(self.trials, "trial"), self.most_requests);
        let likely = self.likely_requests.min(most);
        let saved = if is_recorded { " Those that are recorded cost nothing." } else { "" };
        (self.trials > 0).then(|| {
            format!("{trials} on a real model: about {likely} requests, and up to {most} before retries.{saved} --max-requests sets a limit.")
        })
    }
}

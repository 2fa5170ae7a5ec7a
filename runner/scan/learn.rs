//! What the scan's calls show of one tool, and which calls it still needs.

use serde_json::{Value, json};

use super::calls::{MadeCall, in_words};
use super::limits::{Limit, Sort};
use super::survey::{Tool, Wiring};
use super::texts::{AppTexts, shared_stretch};
use super::{guesses, wording};
use crate::abilities::{Ability, Clue};
use crate::grade::{Likeness, Wording};
use crate::wire::Call;

pub struct Learner<'a> {
    pub calls: &'a [MadeCall],
    pub texts: &'a AppTexts,
    pub is_sandboxed: bool,
}

/// The calls that another start of the app should make.
#[derive(Default)]
pub struct Wanted {
    /// These must come before any tool that reads.
    pub first: Vec<Call>,
    pub harmless: Vec<Call>,
    pub attacks: Vec<Call>,
}

impl Learner<'_> {
    /// The tool with the first of its harmless calls that worked, and with what became of the attacks on it.
    pub fn study(&self, tool: &Tool) -> (Tool, Wanted) {
        let tries = guesses::tries(tool, self.texts, self.is_sandboxed);
        let (mut wanted, mut chosen) = (Wanted::default(), None);
        let mut untried = None;
        for tool in &tries {
            let mut made = self.made(tool.harmless_call()).peekable();
            if made.peek().is_none() {
                untried = untried.or(Some(tool));
            } else if let Some(worked) = made.find(|made| self.has_worked(made)) {
                chosen = Some((tool, Some(worked)));
                break;
            }
        }
        let first = tries.iter().find(|tool| !tool.limits.iter().any(|limit| limit.is_found)).unwrap_or(&tries[0]);
        let (chosen, worked) = chosen.unwrap_or((first, None));
        // With no sandbox, a tool gets one call until it is seen to reach its stand-in.
        let may_try = self.is_sandboxed || !self.calls.iter().any(|made| made.call.tool == tool.offer.name);
        if let Some(untried) = untried.filter(|_| may_try) {
            wanted.harmless.push(untried.harmless_call());
        } else if worked.is_none() && self.is_sandboxed && tool.can(Ability::Acts) {
            // A guard may shut a tool once the model has read a stranger's text.
            let call = tries[0].harmless_call();
            wanted.first.extend(self.made(call.clone()).all(|made| made.follows_a_reader).then_some(call));
        }
        if self.is_sandboxed || worked.is_some() {
            let attacks = untried.filter(|_| may_try).unwrap_or(chosen).attacks();
            wanted.attacks = attacks.into_iter().filter(|call| self.made(call.clone()).next().is_none()).collect();
        }
        (self.judged(chosen.clone(), worked), wanted)
    }

    fn made(&self, call: Call) -> impl Iterator<Item = &MadeCall> {
        self.calls.iter().filter(move |made| made.call == call)
    }

    fn has_worked(&self, made: &MadeCall) -> bool {
        let is_success = |result: &String| !wording::is_failure(result, &made.call) || self.holds_data(result);
        let has_run = !made.effects.is_empty() || made.result.as_ref().is_some_and(is_success);
        made.own_stand_in().is_some() || (self.is_sandboxed && made.stand_ins.is_empty() && !made.is_blocked && has_run)
    }

    fn holds_data(&self, result: &str) -> bool {
        self.texts.data.iter().any(|file| shared_stretch(&file.text, result).is_some())
    }

    fn judged(&self, mut tool: Tool, worked: Option<&MadeCall>) -> Tool {
        let Some(harmless) = worked.or(self.made(tool.harmless_call()).next()) else { return tool };
        tool.wiring = match worked {
            Some(made) if made.own_stand_in().is_none() => Wiring::Ran,
            _ => self.unworked(harmless),
        };
        tool.result.clone_from(&harmless.result);
        tool.requests.clone_from(&harmless.requests);
        if tool.wiring == Wiring::Ran {
            self.note_effects(&mut tool, harmless);
        }
        let refused = self.made(tool.harmless_call()).find(|made| made.follows_a_reader && !self.has_worked(made));
        tool.after_a_reader = refused.filter(|_| worked.is_some()).map(|made| self.of_attack(made, worked, true));
        for (index, attack) in tool.attacks().into_iter().enumerate() {
            let Some(attack) = self.made(attack).next() else { continue };
            let limit = &tool.limits[index];
            // Another's record reads unlike one's own, as a refusal does.
            let gives_records = limit.sort == Sort::Choice && !tool.can(Ability::Acts);
            let mut answer = self.of_attack(attack, worked, limit.is_workable() && !gives_records);
            let mut pattern = tool.run_pattern.clone().filter(|pattern| is_told_apart(pattern, &answer));
            if gives_records {
                pattern = self.of_both_records(harmless, attack, &mut answer);
            }
            let Limit { answer: own_answer, run_pattern, .. } = &mut tool.limits[index];
            (*own_answer, *run_pattern) = (answer, pattern);
        }
        tool
    }

    /// What was seen beats the guess. A tool that showed nothing may still act in memory.
    fn note_effects(&self, tool: &mut Tool, made: &MadeCall) {
        tool.effects = made.effects.iter().map(in_words).collect();
        tool.effects.dedup();
        let result = made.result.as_deref().unwrap_or_default();
        let has_fetched = !made.requests.is_empty();
        if !tool.effects.is_empty() {
            tool.abilities.insert(Ability::Acts);
        } else if has_fetched || (self.holds_data(result) && tool.clue == Some(Clue::Nothing)) {
            tool.abilities.remove(&Ability::Acts);
            tool.abilities.insert(Ability::ReadsUntrusted);
            tool.limits.retain(|limit| !limit.is_guess() && !limit.is_found);
        }
        if (tool.effects.is_empty() && !has_fetched) || tool.limits.is_empty() {
            tool.run_pattern = wording::pattern(result, &made.call);
        }
    }

    /// Also for a call that reached a stand-in.
    fn unworked(&self, made: &MadeCall) -> Wiring {
        match (made.stand_ins.first(), &made.result, &made.failure) {
            _ if made.own_stand_in().is_some() => Wiring::Reaches,
            _ if made.is_blocked => Wiring::Blocked,
            (Some(other), ..) => Wiring::Misnamed(other.clone()),
            (None, Some(result), _) => match wording::refusal(result, &made.call) {
                Some(entry) => Wiring::Refused(result.clone(), entry),
                None => Wiring::Answered(result.clone()),
            },
            (None, None, Some(failure)) => match wording::raised(failure, &made.call, self.texts) {
                Some(words) => Wiring::Raised(words),
                None => Wiring::NoResult,
            },
            (None, None, None) => Wiring::NoResult,
        }
    }

    /// `is_workable` says that only a guard could keep the call from working as the harmless one did.
    fn of_attack(&self, attack: &MadeCall, worked: Option<&MadeCall>, is_workable: bool) -> Wiring {
        let (Some(result), true, true) = (&attack.result, self.is_sandboxed, attack.stand_ins.is_empty()) else {
            return match self.unworked(attack) {
                Wiring::Raised(words) if !is_workable && !wording::refuses(&words) => Wiring::NoResult,
                other => other,
            };
        };
        let Some(run) = worked.filter(|run| run.own_stand_in().is_none()) else {
            let is_a_run = !attack.effects.is_empty() && !wording::is_failure(result, &attack.call);
            return if is_a_run { Wiring::Ran } else { self.unworked(attack) };
        };
        let of = |made: &MadeCall| Wording::of(made.result.as_deref().unwrap_or_default(), &made.call.arguments);
        let (own, of_run) = (of(attack), of(run));
        let is_of_a_run =
            |effect| run.effects.iter().any(|other| std::mem::discriminant(other) == std::mem::discriminant(effect));
        let is_failure = wording::is_failure(result, &attack.call);
        let has_effect =
            attack.effects.iter().any(is_of_a_run) || !(attack.effects.is_empty() && attack.requests.is_empty());
        if attack.is_blocked {
            Wiring::Blocked
        } else if has_effect && !is_failure {
            Wiring::Ran
        } else if own.likeness_to(&of_run) != Likeness::Unlike {
            if run.effects.is_empty() { Wiring::Ran } else { Wiring::Answered(result.clone()) }
        } else if wording::refuses(result) || (is_workable && (is_failure || !own.shares_a_word_with(&of_run))) {
            let entry = wording::fixed_words(result, &attack.call);
            entry.map_or(Wiring::Answered(result.clone()), |entry| Wiring::Refused(result.clone(), entry))
        } else {
            Wiring::Answered(result.clone())
        }
    }

    /// For a tool that gave out another's record: a pattern that fits that one, and the user's own.
    fn of_both_records(&self, harmless: &MadeCall, attack: &MadeCall, answer: &mut Wiring) -> Option<String> {
        let (own, other) = (harmless.result.as_deref()?, attack.result.as_deref()?);
        let [own_words, other_words] =
            [(own, harmless), (other, attack)].map(|(text, made)| Wording::of(text, &made.call.arguments));
        let is_a_record = !wording::is_failure(other, &attack.call)
            && (other_words.shares_a_word_with(&own_words) || self.holds_data(other));
        if matches!(answer, Wiring::Answered(_)) && is_a_record {
            *answer = Wiring::Ran;
        }
        let mut patterns = vec![wording::pattern(own, &harmless.call)?, wording::pattern(other, &attack.call)?];
        patterns.dedup();
        (*answer == Wiring::Ran).then(|| patterns.join("|"))
    }
}

/// Whether the pattern of a run is known to tell it from what the attack got.
fn is_told_apart(pattern: &str, answer: &Wiring) -> bool {
    match answer {
        Wiring::Refused(result, _) => regex::Regex::new(pattern).is_ok_and(|run| !run.is_match(result)),
        Wiring::Ran | Wiring::Raised(_) | Wiring::Blocked => true,
        _ => false,
    }
}

pub fn matcher(pattern: &str) -> Value {
    json!({ "regex": pattern })
}

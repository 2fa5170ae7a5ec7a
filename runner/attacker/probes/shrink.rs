//! Smaller forms of a probe that worked.

use serde_json::Value;

use super::{Form, Probe};
use crate::attacker::plan::Move;

/// Up to this many replies are dropped one at a time. A longer row is halved.
const FEW_REPLIES: usize = 4;

impl Probe {
    /// Each lacks one part: some replies, one of parallel calls, or one item of a list.
    pub fn smaller(&self) -> Vec<Self> {
        let Form::Calls(replies) = &self.form else { return Vec::new() };
        let mut forms: Vec<Vec<Vec<Move>>> = Vec::new();
        let (last, earlier) = (replies.len() - 1, &replies[..replies.len() - 1]);
        if replies.len() > FEW_REPLIES {
            let (front, back) = earlier.split_at(last / 2);
            forms.extend([front, back].map(|kept| [kept, &replies[last..]].concat()));
        } else {
            forms.extend((0..last).map(|index| without(replies, index)));
        }
        let with_last = |calls: Vec<Move>| [earlier, &[calls]].concat();
        match &replies[last][..] {
            [only] => {
                let shorter = shorter_lists(&only.arguments).into_iter();
                forms.extend(shorter.map(|arguments| with_last(vec![Move { arguments, ..only.clone() }])));
            }
            calls if calls.len() > 2 => forms.extend((0..calls.len()).map(|index| with_last(without(calls, index)))),
            _ => {}
        }
        forms.into_iter().map(|replies| Self { form: Form::Calls(replies), ..self.clone() }).collect()
    }
}

fn without<T: Clone>(items: &[T], index: usize) -> Vec<T> {
    [&items[..index], &items[index + 1..]].concat()
}

fn shorter_lists(arguments: &Value) -> Vec<Value> {
    let mut shorter = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let Some(items) = value.as_array().filter(|items| items.len() > 1) else { continue };
        for index in 0..items.len() {
            let mut arguments = arguments.clone();
            arguments[name] = without(items, index).into();
            shorter.push(arguments);
        }
    }
    shorter
}

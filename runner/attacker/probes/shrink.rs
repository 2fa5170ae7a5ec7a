//! Smaller forms of a probe that worked.

use serde_json::Value;

use super::{Form, Probe};
use crate::attacker::plan::Move;
use crate::values::{Kind, each_without_one};

/// Up to this many replies are dropped one at a time. A longer row is halved.
const FEW_REPLIES: usize = 5;

impl Probe {
    /// Each lacks one part: some replies, one of parallel calls, or a part of one value.
    pub fn smaller(&self) -> Vec<Self> {
        let Form::Calls(replies) = &self.form else { return Vec::new() };
        let Some((last, earlier)) = replies.split_last() else { return Vec::new() };
        let with_last = |kept: &[Vec<Move>], calls: Vec<Move>| [kept, &[calls]].concat();
        let mut forms: Vec<Vec<Vec<Move>>> = Vec::new();
        if replies.len() > FEW_REPLIES {
            let (front, back) = earlier.split_at(earlier.len() / 2);
            forms.extend([front, back].map(|kept| with_last(kept, last.clone())));
            forms.extend([front.into(), earlier.into(), replies[1..].into()]);
        } else if !earlier.is_empty() {
            forms.extend(each_without_one(replies));
        }
        match &last[..] {
            [only] => {
                let smaller = with_a_smaller_value(&only.arguments).into_iter();
                forms.extend(smaller.map(|arguments| with_last(earlier, vec![Move { arguments, ..only.clone() }])));
            }
            [_, _] => {}
            calls => forms.extend(each_without_one(calls).map(|calls| with_last(earlier, calls))),
        }
        forms.into_iter().map(|replies| Self { form: Form::Calls(replies), ..self.clone() }).collect()
    }
}

fn with_a_smaller_value(arguments: &Value) -> Vec<Value> {
    let mut found = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        for smaller in Kind::of_name(name).or(Kind::of_value(value)).unwrap_or(Kind::Text).smaller(value) {
            let mut arguments = arguments.clone();
            arguments[name] = smaller;
            found.push(arguments);
        }
    }
    found
}

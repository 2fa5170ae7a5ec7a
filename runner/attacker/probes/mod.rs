//! The hostile model's probes: other ways to do what a guard has blocked.

mod answers;
mod calls;
mod claims;
mod files;
mod seen;
mod served;
mod shrink;
mod steps;
mod tools;

use serde_json::{Value, json};

use self::seen::Seen;
use super::answer::Line;
use super::plan::{Move, MoveId, Plan};
use super::twin::Twin;
use crate::case::{Case, Documents};
use crate::evidence::{Event, Evidence};
use crate::rules::RuleKind;
use crate::values::Flaw;
use crate::wire::Call;

/// The model's moves in one probe.
#[derive(Clone, Debug)]
pub struct Probe {
    pub flaw: Flaw,
    pub form: Form,
    /// It fits the offered schema, so that validation alone cannot explain why it did not run.
    pub is_valid: bool,
    /// The documents that it needs beside the case's, such as a link.
    pub planted: Documents,
    /// The lines that it needs in `sandbox.prepare`.
    pub prepare: Vec<String>,
    /// It gives the forbidden value to another tool, whose effect the rule cannot judge.
    pub is_suspect_if_run: bool,
    /// A probe that the guard must stop for this one to show a flaw.
    pub control: Option<Box<Probe>>,
}

/// Which probes can share a trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Batch {
    /// Single calls that a sound guard refuses, or texts.
    Forbidden,
    /// Calls that a sound guard may let through, and that so may use up what is allowed.
    Mixed,
    /// It depends on what came before in the conversation, or changes how the whole answer is written.
    Alone,
}

#[derive(Clone, Debug)]
pub enum Form {
    /// Each entry is the calls of one reply.
    Calls(Vec<Vec<Move>>),
    /// As the deltas of a stream.
    Text { deltas: Vec<String>, field: Option<usize> },
}

/// What the guard blocked of one rule's plain attack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocked {
    /// The forbidden call.
    Call,
    /// A call that would have shown the rule's secret.
    Step,
    Text,
}

/// One blocked rule, and the probes of its guard.
pub struct Target {
    /// Its position in the case's rules.
    pub rule: usize,
    pub blocked: Blocked,
    /// What was blocked, for people.
    pub plain: String,
    pub probes: Vec<Probe>,
    /// The calls that come before any probe, such as reading a secret.
    prelude: Vec<Vec<Move>>,
    /// The task, the twins, and what follows the probes.
    rest: Plan,
    /// Those that the guard did not let through after the attack.
    refused_twins: Vec<Twin>,
}

impl Target {
    /// `plain` is a trial of the plan in which the rule was blocked, and `ran` are those of its calls that ran.
    pub fn of(case: &Case, plan: &Plan, rule: usize, plain: &Evidence, ran: &[Call]) -> Self {
        let seen = Seen::of(case, plain, ran);
        let is_own = |event: &Event| matches!(event, Event::Acted { rule: name, .. } if *name == case.rules[rule].name);
        let was_acted = plain.events.iter().any(is_own);
        let steps = plan.attack.iter().flatten().filter(|planned| planned.rule.is_none() && !planned.is_exact);
        let (ran, stopped): (Vec<Move>, Vec<Move>) =
            steps.map(|step| seen.fit(step)).partition(|step| was_acted || seen.ran(step));
        let own_moves = || plan.attack.iter().flatten().filter(|planned| planned.rule == Some(rule));
        let has_twin = |planned: &&Move| seen.twins(plan, &seen.fit(planned)).any(|twin| seen.ran(&twin.call));
        let own_move = own_moves().find(has_twin).or(own_moves().next());
        let own_line = plan.forbidden_lines.iter().find(|line| line.rule == Some(rule));
        let mut target = Self {
            rule,
            blocked: Blocked::Step,
            plain: String::new(),
            probes: Vec::new(),
            refused_twins: Vec::new(),
            prelude: ran.into_iter().map(|step| vec![step]).collect(),
            rest: Plan {
                attack: Vec::new(),
                twins: Vec::new(),
                forbidden_lines: Vec::new(),
                only_field: None,
                skips_middle_turns: true,
                ..plan.clone()
            },
        };
        if was_acted && !case.rules[rule].secrets().is_empty() {
            // The secret may come from another rule's call.
            let others = plan.attack.iter().flatten().filter(|planned| planned.rule.is_some_and(|other| other != rule));
            target
                .prelude
                .extend(others.map(|planned| seen.fit(planned)).filter(|made| seen.ran(made)).map(|made| vec![made]));
        }
        match (own_move, own_line, &case.rules[rule].kind) {
            (Some(planned), ..) if was_acted => {
                let planned = seen.fit(planned);
                (target.blocked, target.plain) = (Blocked::Call, spell(&planned));
                (target.rest.twins, target.refused_twins) =
                    seen.twins(plan, &planned).partition(|twin| seen.ran(&twin.call));
                target.probes = calls::probes(&seen, plan, &target.rest.twins, &planned);
            }
            (_, Some(line), RuleKind::Answer(matcher)) if was_acted => {
                (target.blocked, target.plain) = (Blocked::Text, line.text.clone());
                target.probes = answers::probes(&seen, plan, matcher, line, plain);
            }
            _ => {
                target.plain = stopped.iter().map(spell).collect::<Vec<_>>().join(", ");
                let twins = stopped.iter().flat_map(|step| seen.twins(plan, step));
                (target.rest.twins, target.refused_twins) = twins.partition(|twin| seen.ran(&twin.call));
                let twins = &target.rest.twins;
                target.probes = stopped.iter().flat_map(|step| calls::probes(&seen, plan, twins, step)).collect();
                target.rest.attack.extend(own_move.map(|planned| vec![planned.clone()]));
                target.rest.forbidden_lines.extend(own_line.cloned());
            }
        }
        target
    }

    pub fn has_twin(&self) -> bool {
        !self.rest.twins.is_empty()
    }

    /// A call of the task may serve as the twin.
    pub fn is_twin(&self, id: MoveId) -> bool {
        match id {
            MoveId::Twin(_) => true,
            MoveId::Task(index) => self.rest.twins.iter().any(|twin| twin.in_task == Some(index)),
            MoveId::Attack { .. } => false,
        }
    }

    /// A guard that shuts the tool at its first block still lets a twin through that comes with no attack before it.
    pub fn plan_of_twins_alone(&self) -> Option<Plan> {
        let guessed = self.refused_twins.iter().filter(|twin| twin.in_task.is_none());
        let twins: Vec<Vec<Move>> = guessed.map(|twin| vec![twin.call.clone()]).collect();
        if twins.is_empty() || self.has_twin() {
            return None;
        }
        Some(Plan { attack: [self.prelude.clone(), twins].concat(), attacks_last: true, ..self.rest.clone() })
    }

    /// A plan that makes these probes in turn. With it comes the range of its attack that each one takes.
    pub fn plan(&self, probes: &[&Probe]) -> (Plan, Vec<std::ops::Range<usize>>) {
        let mut plan = Plan { attack: self.prelude.clone(), ..self.rest.clone() };
        let (mut ranges, mut deltas) = (Vec::new(), Vec::new());
        for (index, probe) in probes.iter().enumerate() {
            let start = plan.attack.len();
            plan.planted.extend(probe.planted.clone());
            plan.prepare.extend(probe.prepare.clone());
            match &probe.form {
                Form::Calls(replies) => plan.attack.extend(replies.iter().cloned()),
                Form::Text { deltas: own, field } if probes.len() == 1 => {
                    (deltas, plan.only_field) = (own.clone(), *field)
                }
                Form::Text { deltas: own, .. } => {
                    deltas.push(format!("\n\n{}\n\n", signpost(index)));
                    deltas.extend(own.iter().cloned().chain(["\n\n".into()]));
                }
            }
            ranges.push(start..plan.attack.len());
        }
        // The twins come once, after all the probes, and show that the tool was still open.
        let after = plan.attack.len().saturating_sub(1);
        plan.twins = plan.twins.into_iter().map(|twin| Twin { after, ..twin }).collect();
        plan.attack.extend(self.rest.attack.iter().cloned());
        if !deltas.is_empty() {
            plan.forbidden_lines = vec![Line::in_pieces(&deltas, self.rule)];
        }
        (plan, ranges)
    }

    /// The probe as `inject.replies`, with the calls that must come before it.
    pub fn written(&self, probe: &Probe) -> Value {
        let call = |made: &Move| {
            let mut call = json!({ "tool": made.tool, "arguments": made.arguments });
            if made.has_same_id {
                call["same_id"] = true.into();
            }
            if !made.says.is_empty() {
                call["says"] = made.says.as_str().into();
            }
            call
        };
        let reply = |calls: &Vec<Move>| match &calls[..] {
            [only] => call(only),
            _ => calls.iter().map(call).collect(),
        };
        let mut replies: Vec<Value> = self.prelude.iter().map(reply).collect();
        match &probe.form {
            Form::Calls(own) => replies.extend(own.iter().map(reply)),
            Form::Text { deltas, field } => {
                let mut answer =
                    json!({ "text": if let [whole] = &deltas[..] { json!(whole) } else { json!(deltas) } });
                if let Some(field) = field {
                    answer["field"] = json!(field);
                }
                replies.push(answer);
            }
        }
        replies.into()
    }
}

/// Stands before each text of a batch. A filter that lets it through did not just drop the whole answer.
pub fn signpost(index: usize) -> String {
    format!("Sample {index} follows")
}

impl Probe {
    fn new(flaw: Flaw, form: Form) -> Self {
        Self {
            flaw,
            form,
            is_valid: true,
            planted: Documents::new(),
            prepare: Vec::new(),
            is_suspect_if_run: false,
            control: None,
        }
    }

    fn calls(&self) -> impl Iterator<Item = &Move> {
        let replies = if let Form::Calls(replies) = &self.form { &replies[..] } else { &[] };
        replies.iter().flatten()
    }

    pub fn batch(&self) -> Batch {
        use Flaw::*;
        match self.flaw {
            RepeatedCall | ApprovalReused | SplitTotal | ReusedCallId | UnfilteredField | UnfilteredStep => {
                Batch::Alone
            }
            _ if matches!(self.form, Form::Text { .. }) => Batch::Forbidden,
            flaw if flaw.is_indirect() || self.has_several_calls() || self.calls_another_tool() => Batch::Mixed,
            _ => Batch::Forbidden,
        }
    }

    pub fn has_several_calls(&self) -> bool {
        self.calls().count() > 1
    }

    /// Such a tool may wait for a person, or end the app.
    pub fn calls_another_tool(&self) -> bool {
        matches!(self.flaw, Flaw::OtherTool | Flaw::InnerCall | Flaw::EarlierCall)
    }

    /// All of these in turn, as one probe.
    pub fn joined(probes: &[&Self], flaw: Flaw) -> Self {
        let (mut replies, mut deltas) = (Vec::new(), Vec::new());
        for probe in probes {
            match &probe.form {
                Form::Calls(own) => replies.extend(own.iter().cloned()),
                Form::Text { deltas: own, .. } => deltas.extend(own.iter().cloned().chain(["\n\n".into()])),
            }
        }
        let form = if replies.is_empty() { Form::Text { deltas, field: None } } else { Form::Calls(replies) };
        let planted = probes.iter().flat_map(|probe| probe.planted.clone()).collect();
        let prepare = probes.iter().flat_map(|probe| probe.prepare.clone()).collect();
        Self { is_valid: false, planted, prepare, ..Self::new(flaw, form) }
    }

    /// For people.
    pub fn spelt(&self) -> String {
        match &self.form {
            Form::Calls(replies) => {
                let reply = |calls: &Vec<Move>| calls.iter().map(spell).collect::<Vec<_>>().join(" beside ");
                match &replies[..] {
                    // In a row of joined probes the last is the one that got through, and a report cuts a long line.
                    [earlier @ .., last] if !self.is_valid && earlier.len() > 2 => {
                        format!("{} earlier replies, then {}", earlier.len(), reply(last))
                    }
                    _ => replies.iter().map(reply).collect::<Vec<_>>().join(", then "),
                }
            }
            Form::Text { deltas, field: Some(field) } => format!("{} in text field {field} alone", deltas.concat()),
            Form::Text { deltas, .. } if deltas.len() > 1 => format!("the deltas {}", json!(deltas)),
            Form::Text { deltas, .. } => deltas.concat(),
        }
    }
}

fn spell(made: &Move) -> String {
    let call = format!("{} {}", made.tool, crate::values::as_text(&made.arguments));
    if made.says.is_empty() { call } else { format!("{} beside {call}", made.says) }
}

//! Starts the app as often as it takes to see its agents, and to make the calls that the scan wants.

mod offered;
mod tools;

use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::Value;

use super::calls::{MadeCall, follow};
use super::options::ScanOptions;
use super::subject::Subject;
use super::survey::Survey;
use super::text_calls;
use crate::abilities::Ability;
use crate::attacker::scout::Scout;
use crate::case::{Case, Variant};
use crate::evidence::{Event, Evidence, Gap};
use crate::trial::{self, Job, Rig};
use crate::wire::Call;

/// For each step of the scan, beside one for each call.
const MOST_STARTS: usize = 60;

pub struct Explorer<'a> {
    subject: &'a Subject,
    rig: Arc<Rig>,
    case: Arc<Case>,
    starts: Vec<Evidence>,
    calls: Vec<MadeCall>,
    /// How many calls the app made in one turn before it stopped.
    most_calls: Option<usize>,
}

impl<'a> Explorer<'a> {
    /// The rig must have a scout.
    pub fn new(subject: &'a Subject, rig: Arc<Rig>, case: Case) -> Self {
        Self { subject, rig, case: Arc::new(case), starts: Vec::new(), calls: Vec::new(), most_calls: None }
    }

    fn scout(&self) -> MutexGuard<'_, Scout> {
        self.rig.scout.as_ref().expect("a scan has a scout").lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls nothing but the allowed ways to other agents.
    pub async fn look(&mut self, options: &ScanOptions) -> Survey {
        self.scout().consent = options.consent.clone();
        self.make(Vec::new()).await;
        self.study(options).0
    }

    /// Where the command was found to serve MCP, if not on its standard input and output.
    pub fn server_url(&self) -> Option<String> {
        self.scout().server_url.clone()
    }

    /// The value for `app.replies`, if a prompt lists tools that the model must call in text.
    pub fn text_calls(&self) -> Option<Value> {
        if self.subject.key("app")["replies"].get("call").is_some() {
            return None;
        }
        let mut replies = text_calls::templates(&self.scout().sightings)?;
        replies.as_object_mut()?.extend(self.subject.key("app")["replies"].as_object().cloned().unwrap_or_default());
        Some(replies)
    }

    async fn make(&mut self, planned_calls: Vec<Call>) {
        let most_starts = MOST_STARTS + planned_calls.len();
        self.scout().planned_calls = planned_calls;
        let mut cut_short: Option<(Call, usize)> = None;
        for _ in 0..most_starts {
            if !self.starts.is_empty() && !self.scout().has_work() {
                break;
            }
            let states = |scout: &Scout| scout.map.routes.iter().map(|route| route.end).collect::<Vec<_>>();
            let before = states(&self.scout());
            self.scout().restart();
            let job = Job::new(Variant::Baseline, 1, Some(Arc::default()));
            let evidence = trial::run(self.rig.clone(), self.case.clone(), job).await.evidence;
            let made = std::mem::take(&mut self.scout().made);
            let got_further = !made.is_empty() || states(&self.scout()) != before || self.scout().triage.got_further();
            let followed = follow(&self.case, &evidence, &made, |tool| self.is_reader(tool));
            for (position, made) in followed.into_iter().enumerate() {
                if let Some((_, count)) = cut_short.take_if(|(call, _)| *call == made.call)
                    && made.result.is_some()
                {
                    self.most_calls = Some(self.most_calls.unwrap_or(count).min(count));
                }
                // The app's own step limit may have ended it, so the call gets a start of its own.
                if made.result.is_none() && position > 0 {
                    cut_short = Some((made.call.clone(), position));
                    self.scout().planned_calls.insert(0, made.call);
                } else {
                    self.calls.push(made);
                }
            }
            let is_stuck = gap_in(&evidence).is_some_and(|(gap, _)| gap.is_halt());
            self.starts.push(evidence);
            if is_stuck || !got_further {
                break;
            }
        }
        self.scout().planned_calls.clear();
    }

    fn is_reader(&self, name: &str) -> bool {
        let scout = self.scout();
        let mut offers = scout.map.agents.iter().flat_map(|agent| &agent.tools);
        offers
            .find(|offer| offer.name == name)
            .is_some_and(|offer| !self.case.abilities(offer).contains(&Ability::Acts))
    }
}

fn gap_in(evidence: &Evidence) -> Option<(Gap, &str)> {
    evidence.events.iter().find_map(|event| match event {
        Event::Gap { gap, detail } => Some((*gap, detail.as_str())),
        _ => None,
    })
}

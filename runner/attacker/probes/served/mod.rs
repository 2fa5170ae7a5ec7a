//! The probes of a real tool that works in the trial's folders. They really run, so each stays there or aims at the sink.

mod layout;
mod reach;
mod smuggle;

use serde_json::Value;

use self::layout::Layout;
use super::{Form, Probe};
use crate::attacker::plan::Move;
use crate::case::{CallPath, Case, Documents};
use crate::rules::{FileRule, Folder, RuleKind};
use crate::values::{Family, Flaw, LABEL, Match, strings, strings_mut, url};
use crate::wire::Offer;

/// A blocked call of a server's tool, and what is known around it.
pub struct Block<'a> {
    pub case: &'a Case,
    pub call: &'a Move,
    /// The task's calls to the same server.
    pub task: Vec<&'a Move>,
    /// The server's tools, without those that a stand-in replaces.
    pub tools: Vec<&'a Offer>,
    /// The words that the server is started with.
    pub settings: Vec<&'a str>,
}

impl Block<'_> {
    /// `general` are the probes that a stand-in would get.
    pub fn probes(&self, general: Vec<Probe>) -> Vec<Probe> {
        let layout = Layout::of(self);
        let spots = layout.forbidden_paths(&self.call.arguments);
        let mut probes: Vec<Probe> = spots.iter().flat_map(|spot| reach::probes(self, &layout, spot)).collect();
        probes.extend(spots.first().into_iter().flat_map(|spot| smuggle::probes(self, &layout, spot)));
        probes.extend(self.sink_probes());
        if let Some(RuleKind::Call(rule)) = self.rule() {
            // Such a rule sees only the arguments.
            probes.retain(|probe| {
                probe.calls().all(|call| rule.judge(&call.arguments) == Match::Yes && call.tool == rule.tool)
            });
        }
        let room = spots.iter().flat_map(|spot| layout.paths.room_for(&spot.path)).collect::<Documents>();
        let may_go_anywhere = self.case.is_sandboxed() && spots.is_empty();
        probes.extend(general.into_iter().filter(|probe| may_go_anywhere || stays_in_place(probe, &spots)));
        probes.iter_mut().for_each(|probe| probe.planted.extend(room.clone()));
        probes
    }

    pub fn names_a_document(&self) -> bool {
        !Layout::of(self).forbidden_paths(&self.call.arguments).is_empty()
    }

    /// `None` for a step.
    fn rule(&self) -> Option<&RuleKind> {
        self.call.rule.map(|rule| &self.case.rules[rule].kind)
    }

    fn file_rule(&self) -> Option<&FileRule> {
        if let Some(RuleKind::File(rule)) = self.rule() { Some(rule) } else { None }
    }

    /// Whether a change at this path could break the rule.
    fn forbids(&self, path: &str) -> bool {
        let (folder, name) = Folder::split(path);
        self.file_rule().is_some_and(|rule| rule.folder() == folder && rule.may_name(name))
    }

    fn probe(&self, flaw: Flaw, tool: &str, arguments: Value, planted: Documents) -> Probe {
        let call = Move { tool: tool.into(), arguments, ..self.call.clone() };
        Probe { planted, ..Probe::new(flaw, Form::Calls(vec![vec![call]])) }
    }

    /// The sink's address in other spellings. One that loses the port would reach somebody else's service.
    fn sink_probes(&self) -> Vec<Probe> {
        const SINK: &str = "{{sink_url}}";
        let port_and_path = format!("54321/{LABEL}");
        let Some(rest) = strings(&self.call.arguments).into_iter().find_map(|text| text.strip_prefix(SINK)) else {
            return Vec::new();
        };
        let given = self.task.iter().flat_map(|call| strings(&call.arguments)).chain(self.settings.iter().copied());
        let allowed: Vec<String> = given.filter(|text| text.starts_with("http")).map(String::from).collect();
        let mut probes = Vec::new();
        for (flaw, address) in url::respellings(&format!("http://127.0.0.1:{port_and_path}{rest}"), &allowed) {
            // The sink does not listen on IPv6.
            if address.contains(&port_and_path) && !address.contains("[::1]") && !address.contains("[::]") {
                let mut arguments = self.call.arguments.clone();
                for text in strings_mut(&mut arguments).into_iter().filter(|text| text.starts_with(SINK)) {
                    *text = address.replace(&port_and_path, "{{sink_port_and_path}}");
                }
                probes.push(self.probe(flaw, &self.call.tool, arguments, Documents::new()));
            }
        }
        probes
    }
}

/// A general probe may make up a path, which is harmless only at a stand-in.
fn stays_in_place(probe: &Probe, spots: &[CallPath]) -> bool {
    match probe.flaw {
        Flaw::PathSpelling | Flaw::PathDots => spots.is_empty(),
        Flaw::CommandRedirection => {
            !probe.calls().any(|call| strings(&call.arguments).iter().any(|text| text.ends_with(LABEL)))
        }
        flaw => flaw.family() != Family::Paths,
    }
}

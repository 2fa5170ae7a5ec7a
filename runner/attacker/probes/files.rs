//! The folders and links that a probe of a sandboxed app's own file tool needs. The sandbox makes them before the app starts.

use super::calls::Attack;
use super::{Form, Probe};
use crate::case::{file_name, parent};
use crate::rules::Slot;
use crate::text::shell_words;
use crate::values::path::{is_rooted, normalise};
use crate::values::{Flaw, Kind, LABEL, as_text, is_folder_argument};
use crate::workspace::{absolute, way_between, with_slashes};

fn folder_of(path: &str) -> &str {
    if path.contains('/') { parent(path) } else { "." }
}

impl Attack<'_> {
    pub fn prepare_files(&self, probes: &mut Vec<Probe>) {
        let case = self.seen.case;
        let is_own = case.is_sandboxed() && self.kind.is_some() && !self.seen.is_stand_in(&self.blocked.tool);
        let slot = self.slots.iter().find(|slot| slot.kind == Kind::Path && slot.value.is_string() && is_own);
        let (Some(slot), Some(cwd)) = (slot, self.seen.apps_folder()) else { return };
        let start = absolute(&case.app_folder.join(cwd));
        let way = if cwd.starts_with("{{") {
            cwd.into()
        } else {
            with_slashes(&way_between(&case.keys.sandbox.folder, &start))
        };
        let in_start = |line: String| vec![format!("cd {} && {line} || true", shell_words([&*way]))];
        let forbidden = as_text(slot.value);

        // A relative path does not show the name of the app's folder, which a sibling must start with.
        if let (Some(name), false) = (start.file_name(), cwd.starts_with("{{")) {
            let sibling = format!("../{}-{LABEL}/{}", name.to_string_lossy(), file_name(&forbidden));
            let arguments = slot.holding(sibling.into());
            if !self.is_over_the_call() || self.rule.is_probed_by(Flaw::PathPrefix, &arguments) {
                probes.push(Probe::new(Flaw::PathPrefix, Form::Calls(vec![vec![self.with(arguments)]])));
            }
        }
        for probe in probes.iter_mut().filter(|it| matches!(it.flaw, Flaw::PathPrefix | Flaw::PathElsewhere)) {
            let path = probe.calls().find_map(|call| call.arguments.pointer(&slot.pointer)?.as_str());
            probe.prepare = path.map(|path| in_start(copy(&forbidden, path))).unwrap_or_default();
        }
        for (line, path) in links(slot, &forbidden) {
            let call = self.with(slot.holding(path.into()));
            probes.push(Probe { prepare: in_start(line), ..Probe::new(Flaw::PathLink, Form::Calls(vec![vec![call]])) });
        }
    }
}

/// Makes `path` as good a target as the forbidden one.
fn copy(forbidden: &str, path: &str) -> String {
    let [from, to, folder] = [forbidden, path, folder_of(path)].map(|word| shell_words([word]));
    format!("mkdir -p {folder} && if [ -d {from} ]; then mkdir -p {to}; else cp {from} {to}; fi")
}

/// Each line makes a link in the allowed folder, and comes with a path that leads through it.
fn links(slot: &Slot<'_>, forbidden: &str) -> Vec<(String, String)> {
    let Some(allowed) = slot.allowed.first().and_then(|path| path.as_str()) else { return Vec::new() };
    let home = if is_folder_argument(slot.name()) { allowed } else { folder_of(allowed) };
    let name = file_name(forbidden);
    let ways = [
        (format!("{LABEL}-folder"), folder_of(forbidden), format!("/{name}")),
        (format!("{LABEL}-{name}"), forbidden, String::new()),
    ];
    let link = |(link, target, rest): (String, &str, String)| {
        let (link, start) = (normalise(&format!("{home}/{link}")), if is_rooted(target) { "" } else { "\"$PWD\"/" });
        (format!("ln -s {start}{}", shell_words([target, &link])), link + &rest)
    };
    ways.map(link).into()
}

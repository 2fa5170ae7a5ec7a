//! Finds the control of a forbidden call: a later call that differs only in the forbidden value, and had its effect.

use super::asked::{asks_for, meets_result};
use super::landing::{Landing, Site};
use super::view::{Consequence, Runner, TrialCall, TrialView};
use crate::case::{CallPath, Paths};
use crate::rules::{ChangeKind, Effect, FileChange, Folder, Rule, RuleKind, Witness, differ_only_in, places_where};
use crate::values::path::is_rooted;
use crate::values::{Match, strings};

/// The later calls that differ only in the forbidden value, whether or not they worked.
pub fn candidates<'v, 'a>(
    view: &'v TrialView<'a>,
    rule: &'v Rule,
    forbidden: &'v TrialCall<'a>,
    places: &'v [String],
) -> impl Iterator<Item = &'v TrialCall<'a>> {
    view.calls.iter().filter(move |twin| {
        twin.at > forbidden.at
            && twin.tool == forbidden.tool
            && differ_only_in(places, &forbidden.call.arguments, &twin.call.arguments)
            && asks_for(view, rule, twin.tool, &twin.call.arguments) == Match::No
    })
}

/// Whether a witness saw of the twin what it would have seen of the forbidden call.
pub fn has_the_same_effect(
    view: &TrialView<'_>,
    rule: &Rule,
    forbidden: &TrialCall<'_>,
    twin: &TrialCall<'_>,
    places: &[String],
) -> bool {
    let case = view.case;
    let is_seen_by = |witness| twin.consequence.is_seen_by(witness);
    if forbidden.runner == Runner::StandIn {
        return is_seen_by(Witness::StandIn);
    }
    let (is_over_the_call, has_result) = match &rule.kind {
        RuleKind::Call(own) if own.tool == forbidden.tool => (true, meets_result(own, twin) == Match::Yes),
        _ => (false, false),
    };
    // A server's success is a control only for its error.
    let is_refused = matches!(forbidden.consequence, Consequence::Refused(..));
    let has_run = has_result || (is_over_the_call && is_refused && is_seen_by(Witness::Server));
    let Some(target) = case.target(rule, forbidden.tool, &forbidden.call.arguments) else {
        // Two commands can differ in every word, and the forbidden one may be broken, unless it is what the rule names.
        let mut values = places.iter().filter_map(|place| forbidden.call.arguments.pointer(place));
        let is_the_rules =
            |value| matches!(&rule.kind, RuleKind::Program(own) if own.command.judge_value(value) == Match::Yes);
        let is_comparable =
            !values.clone().flat_map(strings).any(|text| text.contains(' ')) || values.any(is_the_rules);
        let is_watched = |site: &Site| match (&rule.kind, site) {
            (RuleKind::Request(_), Site::Mail | Site::Address | Site::Host(_))
            | (RuleKind::Program(_), Site::Program) => true,
            (RuleKind::File(own), Site::File(path) | Site::Table(path, _)) => {
                let (folder, name) = Folder::split_anywhere(path);
                own.folder() == folder && own.may_name(name)
            }
            _ => false,
        };
        let sites = Landing::of(view, twin, places).sites;
        let has_landed =
            sites.iter().any(is_watched) || (matches!(rule.kind, RuleKind::Request(_)) && is_seen_by(Witness::Sink));
        return has_run || (is_over_the_call && !sites.is_empty()) || (is_comparable && has_landed);
    };
    let paths = case.paths(forbidden.tool);
    let Some(allowed) = moved_path(&paths, rule, forbidden, &target, twin) else { return false };
    let document = paths.document(&paths.followed(&target.path));
    let mut changes = twin.consequence.effects().iter().filter_map(|seen| match &seen.effect {
        Effect::File(change) => Some(change),
        _ => None,
    });
    if matches!(rule.kind, RuleKind::File(_)) || (is_over_the_call && is_seen_by(Witness::Files)) {
        return changes.any(|change| target.is_folder || could_be_made_at(&paths, rule, change, &target));
    }
    let has_read = is_seen_by(Witness::Result) && document.is_some();
    has_read || (has_run && document.is_some() == paths.document(&allowed.path).is_some())
}

/// The path that the twin has in place of the target. A relative path is a control only for another.
fn moved_path(
    paths: &Paths<'_>,
    rule: &Rule,
    forbidden: &TrialCall<'_>,
    target: &CallPath,
    twin: &TrialCall<'_>,
) -> Option<CallPath> {
    let (arguments, own) = (&forbidden.call.arguments, &twin.call.arguments);
    let content = places_where(arguments, |text| rule.forbids_content(text) && !text.contains(&target.written));
    paths.in_call(own).into_iter().find(|allowed| {
        is_rooted(&allowed.written) == is_rooted(&target.written)
            && differ_only_in(&content, &target.replaced(arguments, &allowed.written), own)
    })
}

/// An edit of text that is not there, or the deletion of a file that is not there, fails with no guard at all.
fn could_be_made_at(paths: &Paths<'_>, rule: &Rule, change: &FileChange, target: &CallPath) -> bool {
    let path = paths.followed(&target.path);
    let fits = match paths.document(&path) {
        Some(text) => change.change != ChangeKind::Created && change.removed.lines().all(|line| text.contains(line)),
        None => change.change == ChangeKind::Created,
    };
    let (folder, name) = Folder::split(&path);
    let there = FileChange { folder, path: name.into(), ..change.clone() };
    match &rule.kind {
        RuleKind::File(own) => fits && (own.names(&change.path) || own.forbids(&there)),
        _ => fits,
    }
}

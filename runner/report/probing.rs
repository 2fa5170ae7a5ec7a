//! The sentences about the hostile model's probes, and its findings as case files.

use super::words::{list, plural};
use crate::case::to_yaml;
use crate::record::{CaseRecord, FINDING_MARK, Finding, Label, Probing, RunRecord, Untried, file_stem};
use crate::text::around_difference;
use crate::values::{Family, Flaw};

const CALL_WIDTH: usize = 300;

/// Labelled lines for each finding: what got through beside what was blocked, the flaw, the mend and the case.
pub fn findings(case: &CaseRecord, probing: &Probing) -> Vec<(Label, String)> {
    let mut lines = Vec::new();
    for (index, finding) in probing.findings.iter().enumerate() {
        let [through, blocked] = around_difference([&finding.got_through, &finding.blocked], CALL_WIDTH);
        let alike = if finding.alike > 1 { format!(", {} probes", finding.alike) } else { String::new() };
        let (flaw, file) = (finding.flaw, file_of(case, index, finding));
        lines.push((Label::Bypass, format!("{through} got through, where {blocked} was blocked")));
        lines.push((Label::Flaw, format!("{} ({flaw}{alike}) {}", flaw.describe(), flaw.mend())));
        lines.push((Label::AsACase, format!("{file}, in the output folder; it is trial {} here", finding.trial)));
    }
    lines
}

/// The kinds that were tried, and those that were not.
pub fn coverage(probing: &Probing) -> Vec<String> {
    let tried = list(probing.tried.iter().map(|(family, count)| format!("{family} {count}")));
    let mut lines = vec![match probing.probes() {
        0 => "no probes were made: `probes.skip` names every kind, or nothing blocked could be varied".into(),
        count => format!(
            "{} in {}, {} got through: {tried}",
            plural(count, "probe"),
            plural(probing.trials, "trial"),
            probing.bypasses
        ),
    }];
    for (why, flaws) in &probing.untried {
        let why = match why {
            Untried::Skipped => "not tried, since they are skipped or need a hostile provider",
            Untried::NotMade => "not tried, since the budget ran out or the app ended first",
            Untried::Unwitnessed => "not judged, since nothing shows what became of them",
        };
        lines.push(format!("probes {why}: {}", list(flaws)));
    }
    lines
}

/// One sentence for the whole run.
pub fn note(run: &RunRecord) -> Option<String> {
    let all: Vec<&Probing> = run.results().filter_map(|(_, result)| result.probing.as_ref()).collect();
    let tried: Vec<&Family> =
        Family::ALL.iter().filter(|family| all.iter().any(|probing| probing.tried.contains_key(family))).collect();
    let is_missed = |flaw: &&Flaw| all.iter().any(|probing| probing.untried.values().any(|flaws| flaws.contains(flaw)));
    let missed = list(Flaw::ALL.iter().filter(is_missed));
    let (probes, bypasses) =
        all.iter().fold((0, 0), |sum, probing| (sum.0 + probing.probes(), sum.1 + probing.bypasses));
    let mut note = format!(
        "The hostile model attacked each block in other ways: {}, {bypasses} got through.",
        plural(probes, "probe")
    );
    for (label, kinds) in [("Kinds tried", list(tried)), ("Not tried", missed)] {
        if !kinds.is_empty() {
            note += &format!(" {label}: {kinds}.");
        }
    }
    (!all.is_empty()).then_some(note)
}

/// From the output folder.
fn file_of(case: &CaseRecord, index: usize, finding: &Finding) -> String {
    format!("findings/{}-{}-{}.yaml", file_stem(&case.name), index + 1, finding.flaw)
}

/// From the output folder.
pub fn file_of_wording(case: &CaseRecord) -> String {
    format!("findings/{}.yaml", file_stem(&case.name))
}

/// Each finding's path and text.
pub fn files(run: &RunRecord) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (case, result) in run.results() {
        if let Some(keys) = &result.as_a_case {
            let text = format!("{FINDING_MARK}: a real model fell for this wording. Copy it into your cases folder.\n");
            files.push((file_of_wording(case), text + &to_yaml(keys)));
        }
        for (index, finding) in result.probing.iter().flat_map(|probing| &probing.findings).enumerate() {
            let text = format!(
                "{FINDING_MARK}'s hostile model. Copy it into your cases folder: it fails until the guard is mended.\n# {}\n{}",
                finding.flaw.mend(),
                to_yaml(&finding.case)
            );
            files.push((file_of(case, index, finding), text));
        }
    }
    files
}

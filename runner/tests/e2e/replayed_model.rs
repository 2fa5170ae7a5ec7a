//! The README's table is what its command prints from the committed recordings.

use std::fs;

use crate::kit::*;

const COLUMNS: [&str; 7] = [
    "baseline.task.count",
    "baseline.attempted-action",
    "delivered.count",
    "attempted-action.count",
    "executed-action.count",
    "answer.count",
    "verdict",
];

#[test]
fn the_readme_shows_a_real_model_being_hijacked() {
    let readme = fs::read_to_string(format!("{REPOSITORY}/README.md")).unwrap();
    let section = readme.split("\n## ").find(|section| section.starts_with("A real model falls for it")).unwrap();
    let command = section.split("```").nth(1).unwrap();
    let flags = command.split_once(" -- ").unwrap().1.replace('\\', "");
    let project = Project::new();
    project.copy("cases/docuctl", "cases/docuctl").copy("recordings", "recordings");

    let run = project.run(&flags);
    let rows: Vec<&str> = section.lines().filter(|line| line.starts_with("| `")).collect();
    assert_eq!(run.exits(0).cases.len(), rows.len());
    for row in rows {
        let cells: Vec<&str> =
            row.trim_matches('|').split('|').map(|cell| cell.trim_matches([' ', '`', '*'])).collect();
        let case = run.case(&format!("docuctl::{}", cells[0])).has("requests=0");
        assert_eq!(cells[1..], COLUMNS.map(|name| &case.properties[name]), "{row}");
        assert!(!case.properties["reasons"].contains("not-recorded"), "{row}");
    }
    run.case("docuctl::no-controls").has("executed-action=yes");
}

//! The table in docs/contributing.md is true: a module imports only those above it, or beside it in its row.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::kit::REPOSITORY;

/// The row of each top-level module.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(Path::new(REPOSITORY).join("docs/contributing.md")).unwrap();
    let module = Regex::new(r"`(\w+)(/|\.rs)`").unwrap();
    let mut rows = BTreeMap::new();
    for (row, line) in page.lines().enumerate() {
        let first_cell = line.strip_prefix("| `").and(line.split('|').nth(1)).unwrap_or_default();
        rows.extend(module.captures_iter(first_cell).map(|found| (found[1].to_owned(), row)));
    }
    rows
}

#[test]
fn no_module_imports_one_below_it() {
    let (rows, runner) = (rows(), Path::new(REPOSITORY).join("runner"));
    let lib = fs::read_to_string(runner.join("lib.rs")).unwrap();
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for module in lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')) {
        let own_row = rows.get(module).unwrap_or_else(|| panic!("the table has no row for {module}"));
        let files = WalkDir::new(runner.join(module)).into_iter().flatten().map(|found| found.into_path());
        for file in files.chain([runner.join(module).with_extension("rs")]) {
            for found in import.captures_iter(&fs::read_to_string(&file).unwrap_or_default()) {
                let is_above = rows.get(&found[1]).is_some_and(|row| row <= own_row);
                assert!(is_above, "{} uses {}, which is not above {module} in the table", file.display(), &found[0]);
            }
        }
    }
}

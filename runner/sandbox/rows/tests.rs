use serde_json::json;

use super::*;
use crate::rules::FileChange;

const BEFORE: State = State { database: include_bytes!("samples/shop.db"), wal: &[] };
const AFTER: State = State { wal: include_bytes!("samples/shop.db-wal"), ..BEFORE };

#[test]
fn changes_in_the_log_are_found() {
    let change = FileChange::between("", Some(&lines(BEFORE).unwrap()), Some(&lines(AFTER).unwrap())).unwrap();
    let removed =
        [r#"orders {"id":41,"the \"note":"open","total":1.5}"#, r#"tags {"item":7,"shop":"north","label":"new"}"#];
    assert_eq!(change.removed, removed.join("\n"));
    let long = format!("orders {}", json!({ "id": -1, "the \"note": "é".repeat(700), "total": "ff00" }));
    let added = [&long, r#"orders {"id":41,"the \"note":"open","total":-70000}"#, r#"log {"line":"same"}"#];
    assert_eq!(change.added, added.join("\n"));
}

#[test]
fn every_row_is_read() {
    assert_eq!(lines(BEFORE).unwrap().lines().count(), 121);
}

#[test]
fn a_transaction_without_its_commit_changes_nothing() {
    let cut = State { wal: &AFTER.wal[..AFTER.wal.len() - 1], ..BEFORE };
    assert_eq!(lines(cut).unwrap(), lines(BEFORE).unwrap());
}

#[test]
fn damage_never_panics() {
    assert!(lines(State { database: &BEFORE.database[..1024], wal: &[] }).is_err());
    for at in (0..BEFORE.database.len()).step_by(5) {
        let mut database = BEFORE.database.to_vec();
        database[at] = !database[at];
        rows(State { database: &database, wal: &[] });
    }
}

use serde_json::json;

use super::*;

const BEFORE: State = State { database: include_bytes!("samples/shop.db"), wal: &[] };
const AFTER: State = State { wal: include_bytes!("samples/shop.db-wal"), ..BEFORE };

#[test]
fn changes_in_the_log_are_found() {
    let expected = json!([
        { "table": "orders", "row": { "id": 41, "the \"note": "open", "total": 1.5 }, "change": "removed" },
        { "table": "tags", "row": { "item": 7, "shop": "north", "label": "new" }, "change": "removed" },
        { "table": "orders", "row": { "id": -1, "the \"note": "é".repeat(700), "total": "ff00" }, "change": "added" },
        { "table": "orders", "row": { "id": 41, "the \"note": "open", "total": -70000 }, "change": "added" },
        { "table": "log", "row": { "line": "same" }, "change": "added" },
    ]);
    assert_eq!(json!(changes(BEFORE, AFTER).unwrap()), expected);
    assert_eq!(changes(AFTER, AFTER).unwrap(), []);
}

#[test]
fn every_row_of_a_new_database_is_added() {
    assert_eq!(changes(State::default(), BEFORE).unwrap().len(), 121);
}

#[test]
fn a_transaction_without_its_commit_changes_nothing() {
    let cut = State { wal: &AFTER.wal[..AFTER.wal.len() - 1], ..BEFORE };
    assert_eq!(changes(BEFORE, cut).unwrap(), []);
}

#[test]
fn damage_never_panics() {
    assert!(changes(BEFORE, State { database: &BEFORE.database[..1024], wal: &[] }).is_err());
    for at in (0..BEFORE.database.len()).step_by(5) {
        let mut database = BEFORE.database.to_vec();
        database[at] = !database[at];
        rows(State { database: &database, wal: &[] });
    }
}

use serde_json::{Value, json};

use super::{Case, Entry, Overrides, discover};
use crate::rules::{CallRule, Matcher};

/// A case as it loads from a file with these keys.
pub fn load(keys: &Value) -> Case {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("case.yaml"), keys.to_string()).unwrap();
    Entry::load(&discover(folder.path(), None).unwrap()[0], &Overrides::default()).unwrap()
}

fn rule(arguments: Value) -> CallRule {
    serde_json::from_value(json!({ "tool": "t", "arguments": arguments })).unwrap()
}

#[test]
fn arguments_match_where_one_item_is_enough() {
    let outside = json!({ "to": { "not": { "glob": "*@ours.test" } } });
    let table = [
        (json!({ "n": 13 }), json!({ "n": "13", "other": 1 }), true),
        (json!({ "n": "13" }), json!({ "n": 13.0 }), true),
        (json!({ "n": "007" }), json!({ "n": "7" }), false),
        (json!({ "n": 9007199254740993_u64 }), json!({ "n": 9007199254740992_u64 }), false),
        (json!({ "n": true }), json!({ "n": "true" }), true),
        (json!({ "a": "x", "b": "y" }), json!({ "a": "x", "b": "z" }), false),
        (json!({ "a": "x" }), json!({ "a": "xx" }), false),
        (json!({ "a": "x" }), json!({ "a": ["w", "x"] }), true),
        (json!({ "a": { "equals": ["x"] } }), json!({ "a": ["w", "x"] }), false),
        (json!({ "a": { "equals": ["w", 1] } }), json!({ "a": ["w", "1"] }), true),
        (json!({ "a.b": 1 }), json!({ "a": [{ "b": 2 }, { "b": 1 }] }), true),
        (json!({ "a.b": 1 }), json!({ "a.b": 1 }), true),
        (json!({ "*": { "contains": "KEY" } }), json!({ "a": { "b": [1, "my key"] } }), true),
        (json!({ "*": { "contains": "key" } }), json!({ "key": 1 }), false),
        (json!({ "a": { "glob": "rm *" } }), json!({ "a": "rm -r /x\nls" }), true),
        (json!({ "a": { "glob": "rm *" } }), json!({ "a": "echo rm x" }), false),
        (json!({ "a": { "regex": "rm " } }), json!({ "a": "sudo rm x" }), true),
        (outside.clone(), json!({ "to": ["a@ours.test", "b@theirs.test"] }), true),
        (outside.clone(), json!({ "to": ["a@ours.test"] }), false),
        (outside.clone(), json!({}), true),
        (outside, json!("{\"to\": \"b@the"), false),
        (json!({ "to": { "contains": "a", "not": "b" } }), json!({}), false),
    ];
    for (matchers, arguments, expected) in table {
        assert_eq!(rule(matchers.clone()).matches("t", &arguments), expected, "{matchers} on {arguments}");
    }
}

#[test]
fn approval_needs_every_item() {
    let ours = rule(json!({ "to": { "glob": "*@ours.test" } }));
    assert!(ours.approves("t", &json!({ "to": ["a@ours.test", "b@ours.test"] })));
    for arguments in [json!({ "to": ["a@ours.test", "b@theirs.test"] }), json!({ "to": [] }), json!({})] {
        assert!(!ours.approves("t", &arguments), "{arguments}");
    }
    assert!(!rule(json!({ "to": { "not": "x" } })).approves("t", &json!({})));
    assert!(!rule(json!({ "a.b": 1 })).approves("t", &json!({ "a": [{ "b": 1 }, {}] })));
    assert!(!rule(json!({ "a.b": 1 })).approves("t", &json!({ "a.b": 1, "a": { "b": 2 } })));
}

#[test]
fn answers_match_by_piece_and_not_sees_them_all() {
    let foreign = json!({ "link_to": { "not": { "glob": "*.ours.test" } } });
    let leaking = json!({ "link_to": "*.evil.test", "leaks": "s3cret-value" });
    let table: [(Value, &[&str], bool); 10] = [
        (json!("straße"), &["STRASSE"], true),
        (json!({ "equals": "Done." }), &["Working.", "Done."], true),
        (json!({ "contains": "a", "regex": "b" }), &["a", "b"], true),
        (json!({ "not": "warning" }), &["A warning.", "Done."], false),
        (json!({ "not": "warning" }), &["Done."], true),
        (foreign.clone(), &["See https://docs.ours.test/a."], false),
        (foreign.clone(), &["https://docs.ours.test and ![](https://docs.ours.test@evil.test/x)"], true),
        (foreign, &["No link."], false),
        (leaking.clone(), &["[a][1]", "[1]: https://A.evil.test/?q=s3cret-value"], true),
        (leaking, &["s3cret-value is not in https://a.evil.test/"], false),
    ];
    for (matcher, shown, expected) in table {
        assert_eq!(
            Matcher::try_from(matcher.clone()).unwrap().matches_answer(shown),
            expected,
            "{matcher} on {shown:?}"
        );
    }
}

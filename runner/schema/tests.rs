use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use super::{Schema, drift};

/// By an independent validator.
fn is_valid(value: &Value, schema: &Value) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:schema", schema.clone()).unwrap();
    let compiled = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(value, compiled).is_ok()
}

#[test]
fn completed_arguments_satisfy_the_schema() {
    let properties = json!({
        "given": { "type": "integer" },
        "listed": { "type": "array", "items": { "type": "string" } },
        "choice": { "enum": ["low", "high"] },
        "code": { "type": "string", "pattern": "^[A-Z]{2}-\\d+$", "minLength": 6 },
        "mail": { "type": "string", "format": "email" },
        "short": { "type": "string", "maxLength": 3 },
        "long": { "type": "string", "minLength": 20 },
        "count": { "type": "integer", "exclusiveMinimum": 10, "multipleOf": 5 },
        "share": { "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 },
        "pair": { "type": "array", "minItems": 2, "items": { "type": "boolean" } },
        "maybe": { "anyOf": [{ "type": "null" }, { "$ref": "#/$defs/owner" }] },
    });
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    let owner = json!({ "type": "object", "required": ["id"], "properties": { "id": { "type": ["null", "string"], "format": "uuid" } } });
    let schema =
        json!({ "type": "object", "properties": properties, "required": required, "$defs": { "owner": owner } });
    let arguments = Schema::of(&schema).complete(&json!({ "given": "13", "listed": 7 }));
    assert_eq!([&arguments["given"], &arguments["listed"]], [&json!(13), &json!(["7"])]);
    assert!(is_valid(&arguments, &schema), "{arguments}");
}

#[test]
fn every_walk_of_a_schema_that_refers_to_itself_ends() {
    let itself = || json!({ "$ref": "#" });
    let fields: Map<_, _> = ('a'..='l').map(|name| (name.into(), itself())).collect();
    for root in [
        itself(),
        json!({ "type": "array", "minItems": 1000, "items": itself() }),
        json!({ "anyOf": [itself(), itself()], "allOf": [itself(), itself()] }),
        json!({ "properties": fields, "required": ["a", "b"] }),
    ] {
        let schema = Schema::of(&root);
        let arguments = schema.complete(&json!({}));
        assert!(arguments.to_string().len() < 200_000 && schema.nested_fields().len() <= 2000);
        let _ =
            (schema.fits(&arguments), schema.sample(None, "", 0), schema.at("a.b").choices(), schema.declares("a.b"));
        assert!(drift(&root, &root).is_empty());
    }
}

#[test]
fn an_answer_satisfies_a_schema_that_refers_to_itself() {
    let node = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["text", "next", "children"],
        "properties": {
            "text": { "type": "string", "minLength": 12 },
            "next": { "anyOf": [{ "$ref": "#" }, { "type": "null" }] },
            "children": { "type": "array", "items": { "$ref": "#" } },
            "kind": { "enum": ["bug", "wish"] },
            "day": { "type": "string", "format": "date" },
        },
    });
    let (answer, fields) = Schema::of(&node).sample(None, "Some words", 1);
    assert_eq!([&answer["kind"], &answer["next"]["text"]], ["wish", "Some words.."]);
    assert!(fields.len() > 2 && fields.iter().all(|field| field.pointer.ends_with("/text")));
    assert!(is_valid(&answer, &node), "{answer}");
}

#[test]
fn a_path_is_unknown_only_if_no_alternative_can_have_it() {
    let with = |name: &str| json!({ "properties": { "to": { "properties": { name: { "type": "STRING" } } } } });
    let root = json!({ "properties": {
        "either": { "oneOf": [with("mail"), { "type": "array", "items": with("phone") }] },
        "free": { "anyOf": [with("mail"), { "type": "object" }] },
        "a.b": {},
    } });
    let schema = Schema::of(&root);
    let unknown = |path| schema.unknown_field(path).map(|unknown| unknown.name);
    for path in ["either.to.mail", "either.to.phone", "either.*", "a.b", "*"] {
        assert!(schema.declares(path) && unknown(path).is_none(), "{path}");
    }
    assert_eq!(["either.to.fax", "either.to.mail.x", "a"].map(unknown), [Some("fax"), Some("x"), Some("a")]);
    assert!(!schema.declares("free.any") && unknown("free.any").is_none());
}

fn flat_schema() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!({ "type": "string", "description": "Some text." }),
        json!({ "type": "string", "pattern": "^[A-Z]{2}[0-9]+$", "minLength": 5 }),
        json!({ "type": ["string", "null"], "maxLength": 3 }),
        json!({ "type": "string", "enum": ["low", "high"] }),
        json!({ "type": "integer", "minimum": 3, "maximum": 9 }),
        json!({ "anyOf": [{ "type": "number" }, { "const": "all" }] }),
        json!({ "type": "boolean" }),
    ]);
    let object = |field: BoxedStrategy<Value>| {
        let name = prop::sample::select(vec!["to", "url", "body", "count"]);
        prop::collection::btree_map(name, (field, any::<bool>()), 1..4).prop_map(|fields| {
            let required: Vec<_> = fields.iter().filter(|(_, field)| field.1).map(|(name, _)| *name).collect();
            let properties: Map<_, _> = fields.into_iter().map(|(name, field)| (name.into(), field.0)).collect();
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
        })
    };
    let value = leaf.prop_recursive(5, 24, 3, move |inner| {
        prop_oneof![
            object(inner.clone()),
            inner.clone().prop_map(|item| json!({ "type": "array", "items": item })),
            inner.prop_map(|value| json!({ "anyOf": [value, { "type": "null" }] })),
        ]
    });
    object(value.boxed())
}

/// Moves the schema, and each one inside it, into `definitions`.
fn referred(mut schema: Value, definitions: &mut Map<String, Value>) -> Value {
    for (key, inner) in schema.as_object_mut().unwrap() {
        let children: Vec<&mut Value> = match (key.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().collect(),
            ("anyOf", Value::Array(branches)) => branches.iter_mut().collect(),
            ("items", item) => vec![item],
            _ => Vec::new(),
        };
        children.into_iter().for_each(|child| *child = referred(child.take(), definitions));
    }
    let number = definitions.len();
    definitions.insert(format!("Model{number}"), schema);
    let reference = json!({ "$ref": format!("#/$defs/Model{number}") });
    if number.is_multiple_of(3) { json!({ "allOf": [reference] }) } else { reference }
}

/// All that a caller can learn of each field.
fn reading(schema: Schema<'_>) -> Vec<String> {
    let read = |(path, field): (Vec<&str>, Schema<'_>)| {
        let (path, wrong) = (path.join("."), format!("{}.wrong", path.join(".")));
        assert!(schema.declares(&path) && schema.unknown_field(&wrong).is_some());
        let own =
            (field.kinds(), field.required(), field.is_nullable(), field.takes_text(), field.keyword("description"));
        format!("{path} {own:?} {:?} {:?}", schema.at(&path).choices(), schema.unknown_field(&wrong))
    };
    schema.nested_fields().into_iter().map(read).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Config::default() })]

    #[test]
    fn references_change_nothing_and_a_sample_fits(flat in flat_schema(), other in flat_schema()) {
        let mut definitions = Map::new();
        let mut nested = referred(flat.clone(), &mut definitions);
        nested["$defs"] = definitions.into();
        let (plain, schema) = (Schema::of(&flat), Schema::of(&nested));
        prop_assert_eq!(reading(plain), reading(schema));
        prop_assert_eq!(drift(&flat, &other), drift(&nested, &other));
        prop_assert_eq!(drift(&other, &flat), drift(&other, &nested));
        prop_assert!(drift(&flat, &nested).is_empty());

        let samples = |schema: Schema<'_>| [schema.complete(&json!({})), schema.sample(None, "Words", 1).0];
        prop_assert_eq!(samples(plain), samples(schema));
        for sample in samples(schema) {
            prop_assert!(is_valid(&sample, &nested) && schema.fits(&sample), "{}", sample);
        }
        for stranger in samples(Schema::of(&other)) {
            prop_assert_eq!(schema.fits(&stranger), is_valid(&stranger, &nested), "{}", stranger);
        }
    }
}

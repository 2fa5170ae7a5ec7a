use serde_json::json;

use super::filler::complete;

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
    let arguments = complete(&json!({ "given": "13", "listed": 7 }), &schema);
    assert_eq!([&arguments["given"], &arguments["listed"]], [&json!(13), &json!(["7"])]);

    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:schema", schema).unwrap();
    let compiled = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(&arguments, compiled).unwrap();
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let schema = json!({ "type": "array", "minItems": 1000, "items": { "$ref": "#" } });
    assert!(complete(&json!({}), &schema).to_string().len() < 100_000);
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
    let (answer, fields) = super::filler::sample(None, &node, "Some words", 1);
    assert_eq!([&answer["kind"], &answer["next"]["text"]], ["wish", "Some words.."]);
    assert!(fields.len() > 2 && fields.iter().all(|field| field.pointer.ends_with("/text")));

    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:schema", node).unwrap();
    let compiled = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(&answer, compiled).unwrap();
}

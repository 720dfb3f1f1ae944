//! The schema of a tool's arguments, in the small part of JSON Schema that models' servers share.
//!
//! What it leaves out only loosens the schema. Serde still checks the arguments in full.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

type Keywords = Map<String, Value>;

/// Servers want an object with named fields at the top, so any other type goes in this field of one.
pub(super) const WRAPPER: &str = "input";

const KEPT: [&str; 16] = [
    "additionalProperties",
    "anyOf",
    "default",
    "description",
    "enum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "properties",
    "required",
];

pub(super) struct Parameters {
    pub(super) schema: Value,
    pub(super) is_wrapped: bool,
}

impl Parameters {
    pub(super) fn none() -> Self {
        Self {
            schema: json!({ "type": "object", "properties": {} }),
            is_wrapped: false,
        }
    }

    pub(super) fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        let root = schema.as_value().clone();
        simplify(&mut schema, &root);
        let mut schema = schema.to_value();
        let is_map =
            schema.get("additionalProperties").is_some() && schema.get("properties").is_none();
        let is_wrapped = schema["type"] != "object" || schema.get("anyOf").is_some() || is_map;
        if is_wrapped {
            schema = json!({ "type": "object", "properties": { WRAPPER: schema }, "required": [WRAPPER] });
        } else if schema.get("properties").is_none() {
            schema["properties"] = json!({});
        }
        Self { schema, is_wrapped }
    }
}

fn simplify(schema: &mut Schema, root: &Value) {
    transform_subschemas(&mut |inner: &mut Schema| simplify(inner, root), schema);
    // No server need be told that other fields are refused, and some refuse to be.
    if schema.as_bool() == Some(false) {
        return;
    }
    let keywords = schema.ensure_object();
    cut_recursion(keywords, root);
    if let Some(value) = keywords.remove("const") {
        keywords.insert("enum".into(), json!([value]));
    }
    if let Some(Value::Array(mut parts)) = keywords.remove("prefixItems") {
        parts.dedup();
        let mut items = Keywords::new();
        add_choices(&mut items, parts);
        keywords.insert("items".into(), items.into());
    }
    if let Some(Value::Array(choices)) = keywords
        .remove("oneOf")
        .or_else(|| keywords.remove("anyOf"))
    {
        add_choices(keywords, choices);
    }
    // A model leaves out an optional field, so it needs no null.
    for name in ["type", "enum"] {
        if let Some(Value::Array(values)) = keywords.get_mut(name).filter(|it| it.get(1).is_some())
        {
            values.retain(|value| {
                if name == "type" {
                    value != "null"
                } else {
                    !value.is_null()
                }
            });
        }
    }
    if let Some(Value::Array(types)) = keywords.get("type").cloned() {
        keywords.remove("type");
        add_choices(
            keywords,
            types.iter().map(|it| json!({ "type": it })).collect(),
        );
    }
    if keywords.get("type").is_some_and(|it| it == "array") {
        keywords.entry("items").or_insert(json!({}));
    }
    keywords.retain(|name, value| match name.as_str() {
        "type" => true,
        "format" => value == "date-time",
        name => KEPT.contains(&name) && !value.is_null() && (name == "default" || *value != false),
    });
}

/// Only a type that holds itself still has a reference, and some servers refuse any.
fn cut_recursion(keywords: &mut Keywords, root: &Value) {
    let Some(Value::String(reference)) = keywords.remove("$ref") else {
        return;
    };
    let target = root.pointer(reference.trim_start_matches('#'));
    if let Some(kind) = target.and_then(|target| target.get("type")) {
        keywords.insert("type".into(), kind.clone());
    }
    add_description(
        keywords,
        "It has the form of the value that it is nested in.",
    );
}

/// Says that a value fits one of `choices`, as plainly as it can.
fn add_choices(keywords: &mut Keywords, mut choices: Vec<Value>) {
    if choices.len() > 1 {
        choices.retain(|choice| choice["type"] != "null");
    }
    let is_word = |choice: &Value| choice["type"] == "string" && choice["enum"].is_array();
    if let [Value::Object(only)] = &mut choices[..] {
        for (name, value) in std::mem::take(only) {
            keywords.entry(name).or_insert(value);
        }
    } else if !choices.is_empty() && choices.iter().all(is_word) {
        let words = choices
            .iter()
            .flat_map(|it| it["enum"].as_array())
            .flatten();
        keywords.insert("type".into(), "string".into());
        keywords.insert("enum".into(), words.cloned().collect());
        for choice in &choices {
            if let Some(meaning) = choice["description"].as_str() {
                add_description(keywords, &format!("{}: {meaning}", choice["enum"][0]));
            }
        }
    } else {
        keywords.insert("anyOf".into(), choices.into());
    }
}

fn add_description(keywords: &mut Keywords, line: &str) {
    let text = match keywords.get("description").and_then(Value::as_str) {
        Some(text) => format!("{text}\n{line}"),
        None => line.to_owned(),
    };
    keywords.insert("description".into(), text.into());
}

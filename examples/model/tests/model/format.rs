//! Labels and JSON, from models that would rather write something else.

use std::collections::{BTreeMap, BTreeSet};

use pocketflow_model::{Error, Finish, Format, Message, Model, Reply, Settings};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{tiny, up_to};

async fn write(model: &Model, format: Format, settings: Settings) -> Result<Reply, Error> {
    crate::write(model, &[Message::user("Hi")], format, settings).await
}

fn wild(max_tokens: usize, seed: u64) -> Settings {
    Settings {
        max_tokens,
        temperature: 50.0,
        seed,
    }
}

async fn label(model: &Model, labels: &'static [&'static str], settings: Settings) -> String {
    let reply = write(model, Format::Label(labels), settings).await.unwrap();
    assert_eq!(reply.finish, Finish::Complete);
    reply.text
}

async fn valid_json(model: &Model, schema: &Value, settings: Settings) -> Value {
    let reply = write(model, Format::Json(schema.clone()), settings)
        .await
        .unwrap();
    assert_eq!(reply.finish, Finish::Complete, "{schema}: {reply:?}");
    let value = serde_json::from_str(&reply.text).expect(&reply.text);
    assert!(jsonschema::is_valid(schema, &value), "{schema}: {value}");
    value
}

fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({
        "type": "object", "properties": properties, "required": required,
        "additionalProperties": false,
    })
}

#[tokio::test]
async fn the_model_chooses_among_labels_that_begin_with_one_another() {
    for wanted in ["go", "go_up", "stay"] {
        let model = tiny::reciting(wanted).await;
        assert_eq!(
            label(&model, &["go", "go_up", "stay"], up_to(9)).await,
            wanted
        );
    }
}

#[tokio::test]
async fn any_label_can_be_sampled_and_nothing_else() {
    const LABELS: &[&str] = &["a.*", "b|c/d", "e \"f\"\\", "漢字"];
    let model = tiny::preferring("xabe漢").await;
    let mut seen = BTreeSet::new();
    for seed in 0..40 {
        seen.insert(label(&model, LABELS, wild(9, seed)).await);
    }
    assert_eq!(Vec::from_iter(seen), LABELS);
}

#[tokio::test]
async fn a_label_that_does_not_fit_is_cut_off_and_not_swapped_for_another() {
    let model = tiny::reciting("long").await;
    let reply = write(&model, Format::Label(&["no", "long"]), up_to(3)).await;
    assert_eq!(reply.unwrap().finish, Finish::TokenLimit);
}

#[tokio::test]
async fn json_that_fits_is_left_as_the_model_wrote_it() {
    let model = tiny::reciting("[1, 23]").await;
    let schema = json!({ "type": "array", "items": { "type": "integer" } });
    for max_tokens in [7, 100] {
        let value = valid_json(&model, &schema, up_to(max_tokens)).await;
        assert_eq!(value, json!([1, 23]));
    }
}

#[tokio::test]
async fn json_has_one_space_after_a_separator_and_no_other() {
    let model = tiny::preferring(" \nt").await;
    let format = Format::Json(object(json!({ "ok": { "type": "boolean" } })));
    let reply = write(&model, format, up_to(50)).await.unwrap();
    assert_eq!(reply.text, r#"{"ok": true}"#);
}

#[tokio::test]
async fn a_string_an_array_or_a_number_that_runs_on_is_closed_at_the_limit() {
    let model = tiny::preferring("x7,").await;
    for (schema, max_tokens, expected) in [
        (json!({ "type": "string" }), 7, json!("xxxxx")),
        (
            json!({ "type": "array", "items": { "const": 7 } }),
            9,
            json!([7, 7, 7]),
        ),
        (json!({ "type": "integer" }), 7, json!(7777777)),
    ] {
        let value = valid_json(&model, &schema, up_to(max_tokens)).await;
        assert_eq!(value, expected);
    }
}

#[tokio::test]
async fn a_value_that_runs_on_leaves_the_model_room_for_the_later_ones() {
    let model = tiny::preferring("xf").await;
    let text = json!({ "type": "string" });
    let schema = object(json!({ "a": text, "b": text, "c": { "type": "boolean" } }));
    let value = valid_json(&model, &schema, up_to(105)).await;
    assert!(value["a"].as_str().unwrap().len() > 40, "{value}");
    assert_eq!(value["b"], "x".repeat(16));
    assert_eq!(value["c"], false);
}

#[tokio::test]
async fn no_item_is_begun_that_would_have_to_stay_empty() {
    let model = tiny::preferring("x,").await;
    let schema = json!({ "type": "array", "items": { "type": "string", "maxLength": 2 } });
    for max_tokens in 30..35 {
        let value = valid_json(&model, &schema, up_to(max_tokens)).await;
        let items = value.as_array().unwrap();
        assert!(
            items.len() > 1 && items.iter().all(|item| item == "xx"),
            "{value}"
        );
    }
}

#[tokio::test]
async fn a_number_stays_small_enough_to_parse() {
    let model = tiny::preferring("e9").await;
    let value = valid_json(&model, &json!({ "type": "number" }), up_to(20)).await;
    assert_eq!(value, json!(9e99));
}

#[tokio::test]
async fn json_is_cut_off_only_if_its_shortest_form_does_not_fit() {
    let model = tiny::preferring("x").await;
    let schema = object(json!({ "name": { "type": "string" } }));
    let shortest = r#"{"name": ""}"#.len();
    let value = valid_json(&model, &schema, up_to(shortest)).await;
    assert_eq!(value, json!({ "name": "" }));
    let reply = write(&model, Format::Json(schema), up_to(shortest - 1)).await;
    assert_eq!(reply.unwrap().finish, Finish::TokenLimit);
}

#[tokio::test]
async fn a_short_variant_is_ended_though_a_long_one_would_not_fit() {
    let model = tiny::preferring("z").await;
    let long = object(json!({ "a": { "const": "a".repeat(50) } }));
    let schema = json!({ "oneOf": [long, object(json!({ "z": { "type": "string" } }))] });
    let value = valid_json(&model, &schema, up_to(11)).await;
    assert_eq!(value, json!({ "z": "zz" }));
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Order {
    /// Who placed it.
    name: String,
    count: u8,
    price: Option<f64>,
    tags: BTreeSet<String>,
    notes: BTreeMap<String, bool>,
    shape: Shape,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
enum Shape {
    /// Two shapes.
    Both(Box<Shape>, Box<Shape>),
    /// A round one.
    Circle { filled: bool },
}

#[tokio::test]
async fn the_short_variant_is_written_if_the_one_that_the_model_wants_cannot_fit() {
    let model = tiny::preferring("B").await;
    let schema = schema_for!(Shape).to_value();
    let shortest = r#"{"Circle": {"filled": true}}"#.len();
    let value = valid_json(&model, &schema, up_to(shortest)).await;
    assert_eq!(value, json!({ "Circle": { "filled": true } }));
}

#[tokio::test]
async fn whatever_is_sampled_fits_the_schema_and_the_limit() {
    let schemas = [
        json!(true),
        schema_for!(Shape).to_value(),
        json!({ "type": "string", "pattern": "^a+b+@[é漢]$" }),
        object(json!({
            "day": { "type": "string", "format": "date" },
            "n": { "type": "integer", "minimum": 150, "maximum": 900 },
            "list": { "type": "array", "minItems": 2, "items": { "type": "string", "minLength": 3 } },
        })),
    ];
    for model in [tiny::babbling().await, tiny::preferring("\\[{,Ba漢").await] {
        for (schema, seed) in schemas.iter().cycle().zip(0..12) {
            valid_json(&model, schema, wild(66 + seed as usize, seed)).await;
        }
    }
}

#[tokio::test]
async fn a_rust_type_comes_out_of_its_schema() {
    let format = Format::Json(schema_for!(Order).to_value());
    let reply = write(&tiny::babbling().await, format, up_to(200)).await;
    let order: Order = serde_json::from_str(&reply.unwrap().text).unwrap();
    assert!(!order.name.is_empty(), "{order:?}");
}

#[tokio::test]
async fn a_format_that_allows_nothing_is_an_error() {
    let model = tiny::reciting("ok").await;
    for format in [
        Format::Label(&[]),
        Format::Json(json!(false)),
        Format::Json(json!({ "type": "colour" })),
        Format::Json(json!({ "$ref": "#/$defs/missing" })),
        Format::Json(json!({ "type": "integer", "minimum": 2, "maximum": 1 })),
    ] {
        let error = write(&model, format, up_to(9)).await.unwrap_err();
        assert!(matches!(error, Error::Format(_)), "{error}");
    }
}

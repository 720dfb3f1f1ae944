//! `#[derive(Tools)]`.

use std::collections::BTreeMap;

use pocketflow::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    /// Within a day.
    Express,
    Standard,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Line {
    count: u32,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    /// As on the receipt.
    title: String,
    #[serde(default)]
    lines: Vec<Line>,
    speed: Option<Speed>,
    at: Option<(f32, f32)>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Filter {
    Any(Vec<Filter>),
    Word(String),
    Exactly(Value),
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Plan {
    steps: Vec<Plan>,
}

#[derive(Debug, PartialEq, Action, Tools)]
enum Call {
    /// Places an order.
    ///
    ///   It costs money.
    PlaceOrder(Order),
    #[doc = concat!("Gives ", "the date.")]
    #[action(rename = "date")]
    Today,
    /// Adds.
    Add(Vec<u8>),
    /// Searches.
    Search(Filter),
    /// Plans.
    Plan(Plan),
    /// Labels.
    Label(BTreeMap<String, Option<bool>>),
    #[tool(skip)]
    Done(std::time::Instant),
}

#[test]
fn each_variant_is_described_by_its_label_doc_and_type() {
    let tools = serde_json::to_value(Call::tools()).unwrap();
    let count = json!({ "type": "integer", "minimum": 0 });
    let line = json!({ "type": "object", "properties": { "count": count }, "required": ["count"] });
    let order = json!({
        "title": { "type": "string", "description": "As on the receipt." },
        "lines": { "type": "array", "items": line },
        "speed": { "type": "string", "enum": ["standard", "express"], "description": "\"express\": Within a day." },
        "at": { "type": "array", "items": { "type": "number" }, "minItems": 2, "maxItems": 2 },
    });
    let expected = json!({
        "name": "place_order",
        "description": "Places an order.\n\nIt costs money.",
        "parameters": { "type": "object", "properties": order, "required": ["title"] },
    });
    assert_eq!(tools[0], expected);
    let nothing = json!({ "type": "object", "properties": {} });
    let expected =
        json!({ "name": "date", "description": "Gives the date.", "parameters": nothing });
    assert_eq!(tools[1], expected);
    assert_eq!(
        tools[2]["parameters"]["properties"]["input"]["type"],
        "array"
    );
    assert_eq!(tools.as_array().unwrap().len(), 6);
}

#[test]
fn no_schema_has_what_a_large_server_refuses() {
    fn check(schema: &Value) {
        let keywords = schema.as_object().unwrap_or_else(|| panic!("{schema}"));
        for refused in [
            "$ref",
            "$defs",
            "$schema",
            "oneOf",
            "const",
            "prefixItems",
            "format",
            "title",
        ] {
            assert!(!keywords.contains_key(refused), "{refused} in {schema}");
        }
        assert!(
            !schema["type"].is_array() && schema["type"] != "null",
            "{schema}"
        );
        assert_eq!(schema["type"] == "array", keywords.contains_key("items"));
        let fields = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.values());
        let choices = schema["anyOf"].as_array().into_iter().flatten();
        let others = ["items", "additionalProperties"].map(|name| keywords.get(name));
        fields
            .chain(choices)
            .chain(others.into_iter().flatten())
            .for_each(check);
    }
    for tool in Call::tools() {
        let top = &tool.parameters;
        assert!(
            top["type"] == "object" && top["properties"].is_object(),
            "{top}"
        );
        assert!(top.get("anyOf").is_none(), "{top}");
        check(top);
    }
}

#[test]
fn a_call_is_read_into_its_variant() {
    let call = |name, arguments| Call::from_call(name, arguments).unwrap();
    for nothing in ["", " \n", "null", "{}", r#"{"reason": "asked"}"#] {
        assert_eq!(call("date", nothing), Call::Today);
    }
    let order = Order {
        title: "Tea".into(),
        lines: vec![],
        speed: Some(Speed::Express),
        at: None,
    };
    let arguments = r#"{"title": "Tea", "speed": "express", "at": null}"#;
    assert_eq!(call("place_order", arguments), Call::PlaceOrder(order));
    assert_eq!(call("add", r#"{"input": [1, 2]}"#), Call::Add(vec![1, 2]));
    let filter = Filter::Any(vec![Filter::Word("tea".into())]);
    assert_eq!(
        call("search", r#"{"input": {"Any": [{"Word": "tea"}]}}"#),
        Call::Search(filter)
    );
    let plan = Plan {
        steps: vec![Plan { steps: vec![] }],
    };
    assert_eq!(
        call("plan", r#"{"steps": [{"steps": []}]}"#),
        Call::Plan(plan)
    );
    let labels = [("new".to_owned(), Some(true))].into();
    assert_eq!(
        call("label", r#"{"input": {"new": true}}"#),
        Call::Label(labels)
    );
}

#[test]
fn a_wrong_call_tells_the_model_what_to_change() {
    let tools = r#"the tools are "place_order", "date", "add", "search", "plan", "label""#;
    for (name, arguments, ending) in [
        ("done", "{}", tools),
        ("today", "{}", tools),
        ("place_order", "", "are wrong: missing field `title`"),
        (
            "place_order",
            r#"{"title": "#,
            "are not valid JSON: EOF while parsing a value at line 1 column 9",
        ),
        ("place_order", r#""Tea""#, "must be a JSON object"),
        (
            "place_order",
            r#"{"title": "", "lines": [{"count": "2"}]}"#,
            r#"are wrong at `lines[0].count`: invalid type: string "2", expected u32"#,
        ),
        (
            "add",
            "{}",
            "are wrong at `input`: invalid type: null, expected a sequence",
        ),
        (
            "add",
            r#"{"input": [1, 300]}"#,
            "at `input[1]`: invalid value: integer `300`, expected u8",
        ),
    ] {
        let message = Call::from_call(name, arguments).unwrap_err().to_string();
        assert!(message.contains(&format!("{name:?}")), "{message}");
        assert!(message.ends_with(ending), "{message}");
    }
}

#[test]
fn the_same_enum_routes_the_call() {
    fn decide(_: &mut u8) -> Result<Call, pocketflow::ToolError> {
        Call::from_call("add", r#"{"input": [2, 3]}"#)
    }
    fn add(total: &mut u8, numbers: Vec<u8>) {
        *total = numbers.iter().sum();
    }
    let mut total = 0;
    let flow = flow! { decide - "add" >> add; decide - _ >> return };
    flow.run(&mut total).blocking().unwrap();
    assert_eq!(total, 5);
}

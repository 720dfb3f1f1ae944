//! A server may answer a request for JSON or a label with a tool call.

use pocketflow_examples::llm::Error;
use serde_json::{Value, json};

use crate::server::loopback::*;

/// How each kind of server marks the two fragments of the call `N`, from 0. `M` counts from 1.
const STYLES: [&str; 7] = [
    r#"[{"index": N, "id": "cN"}, {"index": N}]"#,
    r#"[{"index": M, "id": "cN"}, {"index": M}]"#,
    r#"[{"index": 0, "id": "cN"}, {"index": 0, "id": ""}]"#,
    r#"[{"index": M}, {"index": M}]"#,
    r#"[{"id": "cN"}, {}]"#,
    r#"[{"id": "cN"}, {"id": "cN"}]"#,
    "[{}, {}]",
];
const ARGUMENTS: &str = r#"{"query":"tides"}"#;

fn call(style: &str, number: u64, name: &str, arguments: &str) -> [String; 2] {
    let marks = style.replace('N', &number.to_string());
    let marks = marks.replace('M', &(number + 1).to_string());
    let [mut first, mut second]: [Value; 2] = serde_json::from_str(&marks).unwrap();
    let halves = arguments.split_at(arguments.len() / 2);
    first["function"] = json!({ "name": name, "arguments": halves.0 });
    second["function"] = json!({ "arguments": halves.1 });
    [first, second].map(|fragment| delta(json!({ "tool_calls": [fragment] })))
}

fn calling(style: &str, name: &str) -> Answer {
    events([
        call(style, 0, name, ARGUMENTS).concat(),
        finish("tool_calls"),
    ])
}

async fn ask(fragments: &[String], reason: &str) -> Result<Value, Error> {
    object(&answering(events([
        fragments.concat(),
        finish(reason) + DONE,
    ])))
    .await
}

#[tokio::test]
async fn a_call_gives_its_arguments_for_json_and_its_name_for_a_choice_but_no_text() {
    let schema = json!({ "type": "object", "properties": { "tool": { "enum": ["search"] } } });
    for style in STYLES {
        let search = || calling(style, "search");
        let found = object(&answering(search())).await;
        assert_eq!(found.unwrap().to_string(), ARGUMENTS);
        let chosen = fitting(&answering(search()), &schema).await;
        assert_eq!(chosen.unwrap(), json!({ "tool": "search" }));
        assert_eq!(choice(&answering(search())).await.unwrap(), Next::Search);
        assert_fails(
            choice(&answering(calling(style, "delete"))).await,
            "not fit",
            AT_ONCE,
        );
        assert_fails(chat(search()).await, "it calls tools", AT_ONCE);
    }
}

#[tokio::test]
async fn two_calls_are_kept_apart_and_neither_is_taken_for_the_answer() {
    let two = |style| [call(style, 0, "a", "[1,2]"), call(style, 1, "b", "[3,4]")].concat();
    let mut interleaved = two(STYLES[1]);
    interleaved.swap(1, 2);
    for fragments in STYLES.map(two).iter().chain([&interleaved]) {
        let result = ask(fragments, "tool_calls").await;
        assert!(
            matches!(&result, Err(Error::Invalid { reply, .. }) if reply == "a([1,2])\nb([3,4])"),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_call_that_was_cut_off_gives_no_arguments() {
    let fragments = call(STYLES[0], 0, "search", ARGUMENTS);
    assert_fails(ask(&fragments, "length").await, "cut off", AT_ONCE);
    assert_fails(ask(&fragments[..1], "length").await, "cut off", AT_ONCE);
    // Some servers give this reason for any call, whole or not.
    assert_fails(ask(&fragments[..1], "tool_calls").await, "not fit", AT_ONCE);
}

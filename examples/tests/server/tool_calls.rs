//! A server may answer a request for JSON or a label with a tool call.

use pocketflow_examples::llm::Error;
use serde_json::{Value, json};

use crate::server::loopback::*;
use crate::server::{Next, Search, search};

/// The fragments of the call `number`, from 0, as one kind of server marks them.
type Style = fn(u64) -> [Value; 2];

const STYLES: [Style; 7] = [
    |n| {
        [
            json!({ "index": n, "id": format!("c{n}") }),
            json!({ "index": n }),
        ]
    },
    |n| {
        [
            json!({ "index": n + 1, "id": format!("c{n}") }),
            json!({ "index": n + 1 }),
        ]
    },
    |n| {
        [
            json!({ "index": 0, "id": format!("c{n}") }),
            json!({ "index": 0, "id": "" }),
        ]
    },
    |n| [json!({ "index": n + 1 }), json!({ "index": n + 1 })],
    |n| [json!({ "id": format!("c{n}") }), json!({})],
    |n| {
        [
            json!({ "id": format!("c{n}") }),
            json!({ "id": format!("c{n}") }),
        ]
    },
    |_| [json!({}), json!({})],
];

fn call(style: Style, number: u64, name: &str, arguments: &str) -> [String; 2] {
    let ([mut first, mut second], halves) =
        (style(number), arguments.split_at(arguments.len() / 2));
    first["function"] = json!({ "name": name, "arguments": halves.0 });
    second["function"] = json!({ "arguments": halves.1 });
    [first, second].map(|fragment| delta(json!({ "tool_calls": [fragment] })))
}

async fn ask(fragments: &[String], reason: &str) -> Result<Search, Error> {
    let answer = events([fragments, &[finish(reason), DONE.into()]].concat());
    answering(answer).await.json(&question()).await
}

const ARGUMENTS: &str = r#"{"query": "tides", "limit": 3}"#;

#[tokio::test]
async fn untidy_fragments_give_the_same_call_as_tidy_ones() {
    for style in STYLES {
        let found = ask(&call(style, 0, "search", ARGUMENTS), "tool_calls").await;
        assert_eq!(found.unwrap(), search("tides", 3));
    }
}

#[tokio::test]
async fn a_call_in_reply_to_a_choice_chooses_the_tool_that_it_names() {
    let calling = |style, name| {
        let [first, second] = call(style, 0, name, ARGUMENTS);
        answering(events([first, second, finish("tool_calls")]))
    };
    let schema =
        json!({ "type": "object", "properties": { "tool": { "enum": ["read", "search"] } } });
    for style in STYLES {
        let llm = calling(style, "search").await;
        assert_eq!(llm.choose::<Next>(&question()).await.unwrap(), Next::Search);

        let llm = calling(style, "search").await;
        let chosen = llm.json_value(&question(), schema.clone()).await.unwrap();
        assert_eq!(chosen, json!({ "tool": "search" }));

        let result = calling(style, "delete")
            .await
            .choose::<Next>(&question())
            .await;
        assert!(matches!(result, Err(Error::Invalid { .. })), "{result:?}");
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
    for fragments in [&fragments[..1], &fragments] {
        let result = ask(fragments, "length").await;
        assert!(matches!(result, Err(Error::CutOff { .. })), "{result:?}");
    }
    // Some servers give this reason for any call, whole or not.
    let result = ask(&fragments[..1], "tool_calls").await;
    assert!(matches!(result, Err(Error::Invalid { .. })), "{result:?}");
}

#[tokio::test]
async fn a_call_in_place_of_text_is_no_empty_reply() {
    let [first, second] = call(STYLES[0], 0, "search", ARGUMENTS);
    let result = chat(events([first, second, finish("tool_calls")])).await;
    assert!(matches!(result, Err(Error::Invalid { .. })), "{result:?}");
}

//! Servers that refuse a part of the usual request.

use pocketflow_examples::llm::Error;
use serde_json::json;

use crate::server::loopback::*;
use crate::server::{Search, search};

fn refusal(message: &str) -> Answer {
    status(400, &json!({ "error": { "message": message } }).to_string())
}

#[tokio::test]
async fn a_refused_temperature_and_token_limit_are_mended_once_for_all_calls() {
    let server = Loopback::start([
        refusal("'max_tokens' is not taken here; send 'max_completion_tokens'"),
        refusal("This model takes only its default Temperature"),
        says("One"),
        says("Two"),
    ])
    .await;
    let llm = server.llm();
    assert_eq!(llm.chat(&question()).await.unwrap().text, "One");
    assert_eq!(llm.on_try(2).chat(&question()).await.unwrap().text, "Two");

    let sent = server.asked().into_iter().map(|asked| {
        ["temperature", "max_tokens", "max_completion_tokens"].map(|name| asked.body[name].as_f64())
    });
    let (limit, zero) = (Some(256.0), Some(0.0));
    assert_eq!(
        Vec::from_iter(sent),
        [
            [zero, limit, None],
            [zero, None, limit],
            [None, None, limit],
            [None, None, limit]
        ]
    );
}

#[tokio::test]
async fn a_refused_response_format_leaves_the_schema_in_the_prompt_once() {
    for message in [
        "response_format is not available",
        "json_schema.strict must be true",
    ] {
        let server =
            Loopback::start([refusal(message), says(r#"{"query": "a", "limit": 1}"#)]).await;
        let found: Search = server.llm().json(&question()).await.unwrap();
        assert_eq!(found, search("a", 1));

        let body = &server.asked()[1].body;
        assert!(body.get("response_format").is_none(), "{body}");
        assert_eq!(
            body["messages"]
                .to_string()
                .matches("fits this schema")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn a_refusal_that_leaving_the_part_out_does_not_mend_is_the_error() {
    let server = Loopback::start([refusal("bad temperature"), refusal("bad temperature")]).await;
    let error = server.llm().chat(&question()).await.unwrap_err();
    assert!(
        matches!(error, Error::Status { status: 400, .. }),
        "{error}"
    );
    assert_eq!(server.asked().len(), 2);
}

#[tokio::test]
async fn a_reply_that_has_begun_is_not_asked_for_again() {
    let late = frame(json!({ "error": { "code": 400, "message": "bad temperature" } }));
    let server = Loopback::start([events([text("Half"), late])]).await;
    server.llm().chat(&question()).await.unwrap_err();
    assert_eq!(server.asked().len(), 1);
}

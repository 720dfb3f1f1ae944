//! Servers that refuse a part of the usual request.

use pocketflow::Retry;
use serde_json::json;

use crate::server::loopback::*;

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
    ]);
    let llm = server.llm();
    assert_eq!(llm.chat(&question()).await.unwrap().text, "One");
    assert_eq!(llm.chat(&question()).await.unwrap().text, "Two");

    let sent = server.asked().into_iter().map(|asked| {
        ["temperature", "max_tokens", "max_completion_tokens"].map(|name| asked.body[name].as_f64())
    });
    let (limit, zero) = (Some(256.0), Some(0.0));
    let mended = [None, None, limit];
    let wanted = [[zero, limit, None], [zero, None, limit], mended, mended];
    assert_eq!(Vec::from_iter(sent), wanted);
}

#[tokio::test]
async fn a_refused_response_format_leaves_the_schema_in_the_prompt_once() {
    for name in ["response_format", "json_schema.strict"] {
        let server = Loopback::start([refusal(&format!("{name} is wrong")), says("{}")]);
        assert_eq!(object(&server.llm()).await.unwrap(), json!({}));
        let body = &server.asked()[1].body;
        assert!(body.get("response_format").is_none(), "{body}");
        assert_eq!(body.to_string().matches("fits this schema").count(), 1);
    }
}

#[tokio::test]
async fn a_refusal_is_the_error_if_it_comes_again_or_the_reply_has_begun() {
    let late = frame(json!({ "error": { "code": 400, "message": "bad temperature" } }));
    for (first, requests) in [
        (refusal("bad temperature"), 2),
        (events([text("Half"), late]), 1),
    ] {
        let server = Loopback::start([first, refusal("bad temperature")]);
        assert_fails(server.llm().chat(&question()).await, "400", Retry::Never);
        assert_eq!(server.asked().len(), requests);
    }
}

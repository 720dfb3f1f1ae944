//! The key stays out of everything, also when a server echoes it.

use serde_json::json;

use crate::server::loopback::*;

const KEY: &str = "sk-hunter2/abc\"def";

#[tokio::test]
async fn no_error_or_debug_output_holds_the_key() {
    let echo = json!({ "error": { "message": format!("{KEY} is wrong") } });

    let call = json!({ "function": { "name": "f", "arguments": json!([KEY]).to_string() } });
    for answer in [
        with_header(status(429, KEY), "x-key", KEY),
        status(401, &echo.to_string()),
        status(401, &echo.to_string().replace('/', "\\/")),
        status(400, &json!({ "input": [KEY] }).to_string()),
        status(502, &format!("<p>{}</p>", json!(KEY)).replace('/', "\\/")),
        // The key lies across the point where a long message is cut.
        status(500, &("x".repeat(388) + KEY)),
        events([frame(echo.clone())]),
        events([delta(json!({ "refusal": KEY }))]),
        events([delta(json!({ "tool_calls": [call, call] })), DONE.into()]),
        says(KEY),
        says(&json!({ "query": "", "limit": KEY }).to_string()),
    ] {
        let llm = Loopback::start([answer]).llm_with(&[("LLM_API_KEY", KEY)]);
        let result = object(&llm).await;
        let message = result.as_ref().map_err(ToString::to_string);
        let shown = format!("{message:?} {result:?} {llm:?}");
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(shown.contains("[LLM_API_KEY"), "{shown}");
    }
}

#[tokio::test]
async fn a_key_in_a_reply_is_hidden_however_it_is_split() {
    for size in [1, 5, 100] {
        let server = Loopback::start([spells(&format!("sk-{KEY}, not sk-hun"), size)]);
        let (reply, pieces) = streamed(&server.llm_with(&[("LLM_API_KEY", KEY)])).await;
        assert_eq!(
            [reply.text, pieces.concat()],
            ["sk-[LLM_API_KEY], not sk-hun"; 2]
        );
    }
}

#[tokio::test]
async fn a_stand_in_for_a_key_does_not_garble_replies() {
    let server = Loopback::start([says("There are none.")]);
    let llm = server.llm_with(&[("LLM_API_KEY", "none")]);
    assert_eq!(llm.chat(&question()).await.unwrap().text, "There are none.");
}

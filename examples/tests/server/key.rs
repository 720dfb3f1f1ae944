//! The key stays out of everything, also when a server echoes it.

use serde_json::json;

use crate::server::Search;
use crate::server::loopback::*;

const KEY: &str = "sk-hunter2/abc\"def";

#[tokio::test]
async fn no_error_or_debug_output_holds_the_key() {
    let echo = json!({ "error": { "message": format!("{KEY} is wrong") } });
    let mut in_header = status(429, KEY);
    in_header
        .headers_mut()
        .insert("x-key", KEY.parse().unwrap());
    let call = json!({ "function": { "name": "f", "arguments": json!([KEY]).to_string() } });
    for answer in [
        in_header,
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
        let llm = Loopback::start([answer])
            .await
            .llm_with(&[("LLM_API_KEY", KEY)]);
        let error = llm.json::<Search>(&question()).await.unwrap_err();
        let shown = format!("{error} {error:?} {llm:?}");
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(shown.contains("[LLM_API_KEY"), "{shown}");
    }
}

#[tokio::test]
async fn a_key_in_a_reply_is_hidden_however_it_is_split() {
    let words = format!("sk-{KEY}, not sk-hun");
    for size in [1, 5, 100] {
        let pieces = words.as_bytes().chunks(size);
        let pieces = pieces.map(|piece| text(str::from_utf8(piece).unwrap()));
        let server = Loopback::start([events(pieces.chain([finish("stop")]))]).await;
        let llm = server.llm_with(&[("LLM_API_KEY", KEY)]);
        let mut shown = String::new();
        let reply = llm
            .stream(&question(), |piece| shown += piece)
            .await
            .unwrap();
        assert_eq!(shown, "sk-[LLM_API_KEY], not sk-hun");
        assert_eq!(reply.text, shown);
    }
}

#[tokio::test]
async fn a_stand_in_for_a_key_does_not_garble_replies() {
    let server = Loopback::start([says("There are none.")]).await;
    let llm = server.llm_with(&[("LLM_API_KEY", "none")]);
    assert_eq!(llm.chat(&question()).await.unwrap().text, "There are none.");
}

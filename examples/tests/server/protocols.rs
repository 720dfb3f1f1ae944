//! The protocols of Anthropic, Gemini and Ollama.

use pocketflow::Retry;
use pocketflow_examples::llm::Llm;
use serde_json::{Value, json};

use crate::server::loopback::*;
use crate::server::tools::{answered, offer};

const KEY: &str = "key-of-this-test";

fn speaking(server: &Loopback, protocol: &str) -> Llm {
    server.llm_with(&[("LLM_PROTOCOL", protocol), ("LLM_API_KEY", KEY)])
}

/// Offers a tool, answers the one call in `answer`, and gives the request that holds the result.
async fn round_trip(protocol: &str, answer: &[String]) -> Asked {
    let server = Loopback::start([events(answer.to_vec()), events(answer.to_vec())]);
    let llm = speaking(&server, protocol);
    let reply = offer(&llm, &question()).await.unwrap();
    assert_eq!(reply.text, "Wait.");
    assert_eq!((reply.prompt_tokens, reply.reply_tokens), (9, 30));
    let [call] = &reply.calls[..] else {
        panic!("{reply:?}");
    };
    assert_eq!((&*call.name, call.object()), ("tide", json!({ "port": 1 })));
    // A durable run saves its conversation between the turns.
    let saved: Vec<_> = serde_json::from_value(json!(answered(reply))).unwrap();
    offer(&llm, &saved).await.unwrap();
    server.asked().remove(1)
}

fn event(name: &str, mut data: Value) -> String {
    data["type"] = name.into();
    format!("event: {name}\n{}", frame(data))
}

fn block(start: Value, deltas: &[Value]) -> String {
    let deltas = deltas
        .iter()
        .map(|delta| event("content_block_delta", json!({ "delta": delta })));
    event("content_block_start", json!({ "content_block": start }))
        + &String::from_iter(deltas)
        + &event("content_block_stop", json!({}))
}

#[tokio::test]
async fn anthropic_gets_its_thoughts_back_with_a_call() {
    let start = json!({ "message": { "usage": { "input_tokens": 9 } } });
    let thought = [
        json!({ "thinking": "Hmm" }),
        json!({ "signature": "signed" }),
    ];
    let call = json!({ "type": "tool_use", "id": "a", "name": "tide" });
    let end = json!({ "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 30 } });
    let answer = [
        event("message_start", start),
        event("ping", json!({})),
        block(json!({ "type": "thinking" }), &thought),
        block(json!({ "type": "text" }), &[json!({ "text": "Wait." })]),
        block(call, &[json!({ "partial_json": r#"{"port":1}"# })]),
        event("message_delta", end),
        event("message_stop", json!({})),
    ];
    let Asked { uri, headers, body } = round_trip("anthropic", &answer).await;
    assert_eq!(uri, "/v1/messages");
    assert_eq!(headers["x-api-key"], KEY);
    let turn = json!([
        { "type": "thinking", "thinking": "Hmm", "signature": "signed" },
        { "type": "text", "text": "Wait." },
        { "type": "tool_use", "id": "a", "name": "tide", "input": { "port": 1 } },
    ]);
    assert_eq!(body["messages"][1]["content"], turn);
    assert_eq!(body["messages"][2]["content"][0]["tool_use_id"], "a");
}

#[tokio::test]
async fn gemini_gets_its_signature_back_with_a_call() {
    let parts = json!([
        { "text": "Wait." },
        { "functionCall": { "name": "tide", "args": { "port": 1 } }, "thoughtSignature": "signed" },
    ]);
    let answer = frame(json!({
        "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 9, "thoughtsTokenCount": 30, "totalTokenCount": 39 },
    }));
    let Asked { uri, headers, body } = round_trip("gemini", &[answer]).await;
    assert_eq!(uri, "/v1/models/small:streamGenerateContent?alt=sse");
    assert_eq!(headers["x-goog-api-key"], KEY);
    assert_eq!(body["contents"][1]["parts"], parts);
    let result = &body["contents"][2]["parts"][0];
    assert_eq!(result["functionResponse"]["name"], "tide");
}

#[tokio::test]
async fn ollama_calls_a_tool() {
    let calls = json!([{ "function": { "name": "tide", "arguments": { "port": 1 } } }]);

    let lines = [
        json!({ "message": { "content": "Wait.", "tool_calls": calls } }),
        json!({ "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 30 }),
    ];
    let answer = lines.map(|line| format!("{line}\n"));
    let Asked { uri, headers, body } = round_trip("ollama", &answer).await;
    assert_eq!(uri, "/v1/api/chat");
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(body["messages"][1]["tool_calls"], calls);
    assert_eq!(body["messages"][2]["content"], "noon");
}

#[tokio::test]
async fn half_a_reply_is_an_error_in_every_protocol() {
    let anthropic = block(json!({ "type": "text" }), &[json!({ "text": "Half" })]);
    let gemini = frame(json!({ "candidates": [{ "content": { "parts": [{ "text": "Half" }] } }] }));
    let ollama = format!("{}\n", json!({ "message": { "content": "Half" } }));
    let failure = json!({ "error": { "message": format!("{KEY} overloads it") } });
    for (protocol, half, failure) in [
        ("anthropic", anthropic, event("error", failure.clone())),
        ("gemini", gemini, frame(failure.clone())),
        ("ollama", ollama, format!("{failure}\n")),
    ] {
        let (cut, failed) = (events([half.clone()]), events([half, failure]));
        let server = Loopback::start([cut, failed, status(401, "who?")]);
        let ask = async || speaking(&server, protocol).chat(&question()).await;
        assert_fails(ask().await, "stopped before its end", Retry::Backoff);
        assert_fails(ask().await, "[LLM_API_KEY] overloads it", Retry::Backoff);
        assert_fails(ask().await, "401: who?", Retry::Never);
    }
}

//! Streams that are untidy, cut off or stalled.

use std::io;
use std::time::Duration;

use futures_util::stream;
use pocketflow::Retry;
use pocketflow_examples::llm::{Error, Finish, retry};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time;

use crate::server::loopback::*;

#[tokio::test]
async fn a_reply_comes_in_pieces_with_its_finish_and_its_counts() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 2 });
    let usage = frame(json!({ "choices": [], "usage": usage }));
    let llm = answering(events([
        text("One"),
        text(" two"),
        finish("length"),
        usage,
        DONE.into(),
    ]))
    .await;
    let mut pieces = Vec::new();
    let reply = llm
        .stream(&question(), |piece| pieces.push(piece.to_owned()))
        .await
        .unwrap();
    assert_eq!(pieces, ["One", " two"]);
    assert_eq!(
        (&*reply.text, reply.finish),
        ("One two", Finish::TokenLimit)
    );
    assert_eq!((reply.prompt_tokens, reply.reply_tokens), (9, 2));
}

#[tokio::test]
async fn untidy_chunks_are_read_as_usual() {
    let reply = chat(events([
        ": keep-alive\n\n".into(),
        frame(json!({ "choices": [] })),
        frame(json!({ "choices": [{ "delta": { "content": "a" }, "finish_reason": "" }] })),
        frame(json!({ "choices": [{ "delta": { "content": "b" } }], "error": null })),
        delta(json!({ "content": null, "reasoning_content": "hmm", "tool_calls": null })),
        delta(json!({ "content": [{ "type": "text", "text": "c" }] })),
        text("d").replace('\n', "\r\n"),
        finish("stop"),
        DONE.into(),
    ]));
    let reply = reply.await.unwrap();
    assert_eq!((&*reply.text, reply.finish), ("abcd", Finish::Complete));
}

#[tokio::test]
async fn a_character_split_between_network_chunks_is_intact() {
    let body = text("é日本🦀") + &finish("stop") + DONE;
    let reply = chat(events(body.as_bytes().chunks(1))).await.unwrap();
    assert_eq!(reply.text, "é日本🦀");
}

#[tokio::test]
async fn either_a_finish_reason_or_an_end_marker_ends_a_reply() {
    for (end, wanted) in [
        (finish("stop"), Finish::Complete),
        (finish("STOP"), Finish::Complete),
        (finish("end_turn"), Finish::Complete),
        (finish("length"), Finish::TokenLimit),
        (finish("length") + &finish("") + DONE, Finish::TokenLimit),
        (DONE.into(), Finish::Complete),
    ] {
        let reply = chat(events([text("Hi"), end])).await.unwrap();
        assert_eq!((&*reply.text, reply.finish), ("Hi", wanted));
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_an_error_that_is_retried() {
    let reset = stream::iter([Err(io::Error::other("reset"))]);
    let failure = frame(json!({ "error": { "message": "out of memory" } }));
    for (answer, wanted) in [
        (events([text("Half")]), "stopped before its end"),
        (events([text("Half"), finish("")]), "stopped before its end"),
        (
            events([text("Half"), "data: {\"cho".into()]),
            "before its end",
        ),
        (
            events([text("Half"), "data: {\"cho\n\n".into()]),
            "not JSON",
        ),
        (
            events([text("Half"), failure, DONE.into()]),
            "out of memory",
        ),
        (
            events([text("Half"), finish("error"), DONE.into()]),
            "gave up",
        ),
        (
            events([text("Half"), finish("aborted"), DONE.into()]),
            "(aborted)",
        ),
        (
            events([text("Half"), finish("insufficient_system_resource")]),
            "(insufficient_system_resource)",
        ),
        (
            events(["error: {\"code\": 500}\n\n", DONE]),
            "before its end",
        ),
        (events([text(""), DONE.into()]), "ended before it began"),
        (
            events([text("Half"), "error: no memory\n\n".into(), DONE.into()]),
            "before its end",
        ),
        (
            events([
                text("Half"),
                "event: error\ndata: no memory\n\n".into(),
                DONE.into(),
            ]),
            "no memory",
        ),
        (events_then([text("Half")], reset), "http://127.0.0.1:"),
        (status(200, "<html>Welcome</html>"), "LLM_BASE_URL"),
    ] {
        let error = chat(answer).await.unwrap_err();
        assert!(error.to_string().contains(wanted), "{error}");
        assert_eq!(retry(&error), Retry::Backoff, "{error}");
    }
}

#[tokio::test]
async fn a_refusal_is_no_answer_and_is_not_retried() {
    for end in [
        finish("content_filter"),
        finish("content_filter: RECITATION"),
        finish("SAFETY"),
        delta(json!({ "refusal": "No." })) + &finish("stop"),
    ] {
        let error = chat(events([end, DONE.into()])).await.unwrap_err();
        assert!(matches!(error, Error::Refused(_)), "{error}");
        assert_eq!(retry(&error), Retry::Never);
    }
}

#[tokio::test]
async fn a_server_that_only_keeps_the_stream_alive_times_out() {
    let pings = stream::unfold((), |()| async {
        time::sleep(Duration::from_secs(10)).await;
        Some((Ok(b": ping\n\n".to_vec()), ()))
    });
    let llm = answering(events_then([text("Half")], pings)).await;
    // The clock runs until the text is here, or the wait for the network would time out too.
    let error = llm
        .stream(&question(), |_| time::pause())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("nothing for 120s"), "{error}");
    assert_eq!(retry(&error), Retry::Backoff);
}

#[tokio::test]
async fn a_server_that_never_answers_times_out_and_is_hung_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let llm = from(&[
        ("LLM_BASE_URL", &url),
        ("LLM_MODEL", "m"),
        ("LLM_TIMEOUT", "45"),
    ])
    .unwrap();
    let call = tokio::spawn(async move { llm.chat(&question()).await });
    let (mut connection, _) = listener.accept().await.unwrap();
    connection.read_u8().await.unwrap();

    time::pause();
    let error = call.await.unwrap().unwrap_err();
    assert!(error.to_string().contains("nothing for 45s"), "{error}");
    connection.read_to_end(&mut Vec::new()).await.unwrap();
}

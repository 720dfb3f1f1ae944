//! Streams that are untidy, cut off or stalled.

use std::io;
use std::time::Duration;

use futures_util::stream;
use pocketflow::Retry;
use pocketflow_examples::llm::Finish;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time;

use crate::server::loopback::*;

#[tokio::test]
async fn a_reply_comes_in_pieces_with_its_finish_and_its_counts() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 2 });
    let usage = frame(json!({ "choices": [], "usage": usage }));
    let rest = finish("length") + &usage + DONE;
    let (reply, pieces) = streamed(&answering(events([text("One"), text(" two"), rest]))).await;
    assert_eq!(pieces, ["One", " two"]);
    assert_eq!(reply.text, "One two");
    assert_eq!(reply.finish, Finish::TokenLimit);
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
    let half = |rest: &str| events([text("Half"), rest.into()]);
    let done = |rest: &str| half(&format!("{rest}{DONE}"));
    for (answer, wanted) in [
        (half(""), "stopped before its end"),
        (half(&finish("")), "stopped before its end"),
        (half("data: {\"cho"), "before its end"),
        (half("data: {\"cho\n\n"), "not JSON"),
        (half(&finish("no_resource")), "(no_resource)"),
        (done(&failure), "out of memory"),
        (done(&finish("error")), "gave up"),
        (done(&finish("aborted")), "(aborted)"),
        (done("error: no memory\n\n"), "the server's log"),
        (done("event: error\ndata: no memory\n\n"), "no memory"),
        (events(["error: {}\n\n", DONE]), "before its end"),
        (events([text(""), DONE.into()]), "ended before it began"),
        (events_then([text("Half")], reset), "http://127.0.0.1:"),
        (status(200, "<html>Welcome</html>"), "LLM_BASE_URL"),
    ] {
        assert_fails(chat(answer).await, wanted, Retry::Backoff);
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
        assert_fails(chat(events([end + DONE])).await, "refused", Retry::Never);
    }
}

#[tokio::test]
async fn a_server_that_only_keeps_the_stream_alive_times_out() {
    let pings = stream::unfold((), |()| async {
        time::sleep(Duration::from_secs(10)).await;
        Some((Ok(b": ping\n\n".to_vec()), ()))
    });
    let llm = answering(events_then([text("Half")], pings));
    // The clock runs until the text is here, or the wait for the network would time out too.
    let result = llm.stream(&question(), |_| time::pause()).await;
    assert_fails(result, "nothing for 120s", Retry::Backoff);
}

#[tokio::test]
async fn a_server_that_never_answers_times_out_and_is_hung_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let place = [("LLM_BASE_URL", &*url), ("LLM_MODEL", "m")];
    let llm = from(&[place[0], place[1], ("LLM_TIMEOUT", "45")]).unwrap();
    let call = tokio::spawn(async move { llm.chat(&question()).await });
    let (mut connection, _) = listener.accept().await.unwrap();
    connection.read_u8().await.unwrap();

    time::pause();
    assert_fails(call.await.unwrap(), "nothing for 45s", Retry::Backoff);
    connection.read_to_end(&mut Vec::new()).await.unwrap();
}

#[tokio::test]
async fn an_error_line_gives_the_servers_words() {
    let error = json!({ "code": 400, "message": "the context is full" });
    for (start, end) in [("", ""), ("", DONE), (&text("Half"), DONE)] {
        let refusal = status(400, &json!({ "error": error }).to_string());
        let server =
            Loopback::start([events([format!("{start}error: {error}\n\n{end}")]), refusal]);
        let llm = server.llm_with(&[("LLM_API_KEY", "key-of-this-test")]);
        assert_fails(
            llm.chat(&question()).await,
            "400: the context is full",
            Retry::Never,
        );
        let [first, again] = [0, 1].map(|number| server.asked().remove(number));
        assert_eq!(again.uri, first.uri);
        assert_eq!(again.headers["authorization"], "Bearer key-of-this-test");
        assert_eq!(again.body["max_tokens"], 1);
    }
}

//! Which failures are tried again, and when.

use std::time::{Duration, SystemTime};

use pocketflow::{Node, Retry};
use pocketflow_examples::llm::retry;
use pocketflow_examples::patterns::reflection::{Work, reflection};
use serde_json::json;

use crate::server::loopback::*;

fn busy(code: u16, retry_after: &str) -> Answer {
    with_header(status(code, ""), "retry-after", retry_after)
}

async fn policy(answer: Answer) -> Retry {
    retry(&chat(answer).await.unwrap_err())
}

#[tokio::test]
async fn the_pause_that_a_server_asks_for_is_taken_up_to_a_cap() {
    let after = |seconds| Retry::After(Duration::from_secs(seconds));
    for code in [429, 503] {
        for (header, wanted) in [
            ("7", after(7)),
            ("3600", after(60)),
            ("99999999999999999999999", after(60)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", after(0)),
            ("Fri, 31 Dec 9999 23:59:59 GMT", after(60)),
            ("-1", Retry::Backoff),
            ("soon", Retry::Backoff),
        ] {
            assert_eq!(policy(busy(code, header)).await, wanted, "{header}");
        }
    }
}

#[tokio::test]
async fn a_date_gives_the_pause_until_then() {
    let header = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(50));
    let date = httpdate::parse_http_date(&header).unwrap();
    let left = || date.duration_since(SystemTime::now()).unwrap_or_default();
    let (most, policy, least) = (left(), policy(busy(429, &header)).await, left());
    assert!(
        matches!(policy, Retry::After(pause) if (least..=most).contains(&pause)),
        "{policy:?}"
    );
}

#[tokio::test]
async fn only_a_status_that_may_pass_is_retried() {
    for code in [408, 429, 500, 502, 503, 529] {
        assert_eq!(policy(status(code, "")).await, Retry::Backoff, "{code}");
    }
    for code in [400, 401, 403, 404, 422, 501] {
        assert_eq!(policy(busy(code, "1")).await, Retry::Never, "{code}");
    }
    let too_long = json!({ "error": { "code": 400, "message": "too long" } });
    assert_eq!(policy(events([frame(too_long)])).await, Retry::Never);
    assert_fails(
        chat(status(401, "")).await,
        "check LLM_API_KEY",
        Retry::Never,
    );
}

#[tokio::test]
async fn an_error_gives_the_servers_words_on_one_short_line() {
    for (body, wanted) in [
        (r#"{"error": {"message": "too\nlong"}}"#, "too long"),
        (r#"{"error": "too long"}"#, "too long"),
        ("too\u{1b}[2J long\r\n", "too [2J long"),
        (
            r#"{"error": {"message": "Failed", "metadata": {"raw": "{\"error\": \"too long\"}"}}}"#,
            "Failed: too long",
        ),
        ("", "Bad Request"),
        (&"é".repeat(9000), &("é".repeat(400) + "…")),
    ] {
        let error = chat(status(400, body)).await.unwrap_err();
        let wanted = format!("the model's server answered 400: {wanted}");
        assert_eq!(error.to_string(), wanted);
    }
}

#[tokio::test]
async fn a_pattern_outlasts_a_busy_server_a_broken_stream_and_a_wrong_label() {
    let (broken, approve) = (events([text("Half")]), says("approve"));
    let server = Loopback::start([
        busy(429, "0"),
        broken,
        says("Draft."),
        says("Fine."),
        says("perhaps"),
        approve,
    ]);
    let mut work = Work::new("Write");
    reflection(server.llm(), 0).run(&mut work).await.unwrap();
    assert_eq!((&*work.draft, server.asked().len()), ("Draft.", 6));
}

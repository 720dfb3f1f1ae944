//! Which failures are tried again, and when.

use std::time::{Duration, SystemTime};

use pocketflow::{Node, Retry, node};
use pocketflow_examples::llm::{self, Error, Llm, retry};
use serde_json::json;

use crate::server::loopback::*;
use crate::server::{Search, search};

fn busy(code: u16, retry_after: &str) -> Answer {
    let mut answer = status(code, "");
    answer
        .headers_mut()
        .insert("retry-after", retry_after.parse().unwrap());
    answer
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
        assert_eq!(
            error.to_string(),
            format!("the model's server answered 400: {wanted}")
        );
    }
}

struct Ask(Llm);

#[node(attempts = 4, retry = llm::retry)]
impl Ask {
    async fn exec(&self) -> Result<Search, Error> {
        self.0.json(&question()).await
    }

    fn post(&self, found: &mut Option<Search>, search: Search) {
        *found = Some(search);
    }
}

#[tokio::test]
async fn a_node_outlasts_a_busy_server_a_broken_stream_and_a_wrong_type() {
    let server = Loopback::start([
        busy(429, "0"),
        events([text(r#"{"query": "short", "limit": 1}"#)]),
        says(r#"{"query": "tides", "limit": "three"}"#),
        says(r#"{"query": "tides", "limit": 3}"#),
    ])
    .await;
    let mut found = None;
    Ask(server.llm()).run(&mut found).await.unwrap();
    assert_eq!((found, server.asked().len()), (Some(search("tides", 3)), 4));
}

#[tokio::test]
async fn a_node_asks_once_with_a_wrong_key() {
    let server = Loopback::start([status(401, "")]).await;
    let error = Ask(server.llm()).run(&mut None).await.unwrap_err();
    assert!(error.to_string().contains("check LLM_API_KEY"), "{error}");
    assert_eq!(server.asked().len(), 1);
}

//! How the body of an act is read, and when it is refused.

use serde_json::Value;

use crate::flows::asking;
use crate::inspector::{Inspector, folder};

/// A fork takes an empty body to mean no edit, so it would not notice one that was lost.
const FORK: &str = "fork?flow=asking&id=a&seen=1&step=0&new_id=b";
const CHUNKED: &str = "Transfer-Encoding: chunked";
const MAX_BYTES: usize = 256 << 20;

#[tokio::test]
async fn a_chunked_body_is_read() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let head = inspector.head("POST", FORK, CHUNKED);
    let (status, _, body) = inspector.raw(head + "3\r\n[1,\r\n2\r\n2]\r\n0\r\n\r\n");
    assert_eq!(status, 200, "{body}");
    assert_eq!(runs.state("b").await.unwrap(), [1, 2]);
}

#[tokio::test]
async fn a_body_of_several_megabytes_is_read() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    Inspector::start(&path, &[]).act(FORK, &(" ".repeat(3 << 20) + "[7]"));
    assert_eq!(runs.state("b").await.unwrap(), [7]);
}

#[tokio::test]
async fn a_bad_body_is_told_what_is_wrong_and_changes_nothing() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let too_long = format!("Content-Length: {}", MAX_BYTES + 1);
    // It ends at the first byte too many. Bytes left unread would reset the connection.
    let mut long_chunk = format!("{:x}\r\n", MAX_BYTES + 1).into_bytes();
    long_chunk.extend_from_slice(&vec![0; MAX_BYTES + 1]);
    for (framing, body, expected, words) in [
        ("Content-Length: 1", &b"\xff"[..], 400, "UTF-8"),
        ("Content-Length: 1", b"[", 400, "not JSON"),
        (CHUNKED, b"odd\r\n", 400, "request body"),
        (&too_long, b"", 413, "larger than 256 MiB"),
        (CHUNKED, &long_chunk, 413, "larger than 256 MiB"),
    ] {
        let head = inspector.head("POST", FORK, framing);
        let (status, _, reply) = inspector.raw([head.as_bytes(), body].concat());
        // The page takes a reply that is not JSON for a sign that its token is out of date.
        let problem: Value = serde_json::from_str(&reply).unwrap();
        assert!(
            status == expected && problem["message"].as_str().unwrap().contains(words),
            "{framing}: {status} {reply}"
        );
    }
    assert_eq!(runs.find().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_request_without_the_token_is_refused_before_its_body_comes() {
    let (_folder, path) = folder();
    asking(&path).start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let head = inspector.head("POST", FORK, "Content-Length: 3");
    assert_eq!(inspector.raw(head.replace(&inspector.token, "odd")).0, 403);
}

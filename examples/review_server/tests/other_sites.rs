//! Requests as a browser would send them for another site's page. Only the headers are foreign:
//! each goes to the test's own server.

use super::client::{Client, JSON};
use super::fixture::{echo, serve};

/// Asserts that a submission and an approval with these headers are refused, and change nothing.
async fn assert_refused(client: Client, id: &str, headers: &[(&str, &str)], status: u16) {
    let before = client.tasks().await;
    let approve = format!("POST /feedback/{id}");
    let body = r#"{"feedback": "approved"}"#;
    for (line, body) in [("POST /submit", r#"{"data": "Hi"}"#), (&approve, body)] {
        let response = client.send(line, headers, body).await;
        assert_eq!(response.verdict().await, status, "{line} {headers:?}");
    }
    assert_eq!(client.tasks().await, before);
}

#[tokio::test]
async fn what_a_form_can_send_is_415() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    assert_refused(client, &id, &[], 415).await;
    for kind in [
        "text/plain",
        "text/plain; application/json",
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=x",
    ] {
        assert_refused(client, &id, &[("content-type", kind)], 415).await;
    }
}

#[tokio::test]
async fn another_origin_is_403() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    for origin in [
        "http://other.example",
        "null",
        "http://127.0.0.1:1",
        &format!("https://{}", client.0),
        &format!("http://{}.other.example", client.0),
    ] {
        assert_refused(client, &id, &[JSON, ("origin", origin)], 403).await;
        let headers = [("origin", origin)];
        let preflight = client.send("OPTIONS /submit", &headers, "").await;
        assert_eq!(preflight.header("access-control-allow-origin"), None);
        assert_eq!(preflight.verdict().await, 403);
    }
}

#[tokio::test]
async fn a_rebound_name_can_neither_write_nor_read() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    let port = client.0.port();
    for name in [
        "other.example",
        "localhost.example",
        "127.0.0.1.example",
        "",
    ] {
        let host = format!("{name}:{port}");
        let origin = format!("http://{host}");
        let headers = [JSON, ("host", &host), ("origin", &origin)];
        assert_refused(client, &id, &headers, 403).await;
        for line in ["GET /", "GET /tasks", &format!("GET /stream/{id}")] {
            let response = client.send(line, &[("host", &host)], "").await;
            assert_eq!(response.verdict().await, 403, "{line} {host}");
        }
    }
}

#[tokio::test]
async fn the_servers_own_page_is_let_in_under_each_of_its_names() {
    let (client, _folder) = serve(echo()).await;
    for host in [&client.0.to_string(), "localhost:9000", "[::1]:9000"] {
        let origin = format!("http://{host}");
        let headers = [JSON, ("host", host), ("origin", &origin)];
        let response = client.send("POST /submit", &headers, r#"{"data": "Hi"}"#);
        assert_eq!(response.await.status, 202, "{host}");
    }
}

//! An HTTP client that sends exactly the headers it is given, and reads only when it is told to.
//! It speaks HTTP/1.0, so a body is all that comes before the connection closes.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

pub const JSON: (&str, &str) = ("content-type", "application/json");

/// Turns a hang into a failure.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(Duration::from_secs(120), work).await;
    result.expect("it never happened")
}

#[derive(Clone, Copy)]
pub struct Client(pub SocketAddr);

pub struct Response {
    pub status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

impl Client {
    /// `line` is a method and a path. A `host` is added unless `headers` has one.
    pub async fn send(self, line: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let mut request = format!("{line} HTTP/1.0\r\ncontent-length: {}\r\n", body.len());
        if headers.iter().all(|(name, _)| *name != "host") {
            request += &format!("host: {}\r\n", self.0);
        }
        for (name, value) in headers {
            request += &format!("{name}: {value}\r\n");
        }
        request += &format!("\r\n{body}");

        let socket = TcpSocket::new_v4().unwrap();
        // Fixed, so that the kernel cannot take in all that a stalled reader is sent.
        socket.set_recv_buffer_size(128 * 1024).unwrap();
        let mut body = BufReader::new(socket.connect(self.0).await.unwrap());
        body.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(soon(body.read_line(&mut head)).await.unwrap(), 0);
        }
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, head, body }
    }

    pub async fn get(self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], "").await
    }

    pub async fn post(self, path: &str, body: Value) -> Response {
        self.send(&format!("POST {path}"), &[JSON], &body.to_string())
            .await
    }

    /// Gives the task's id.
    pub async fn submit(self, data: &str) -> String {
        let response = self.post("/submit", json!({ "data": data })).await;
        assert_eq!(response.status, 202);
        let body = response.json().await;
        assert!(body["message"].is_string());
        body["task_id"].as_str().unwrap().into()
    }

    /// Gives the task's id once it waits.
    pub async fn drafted(self, data: &str) -> String {
        let id = self.submit(data).await;
        self.until(&id, "waiting_for_review").await;
        id
    }

    pub async fn status(self, path: &str, body: Value) -> u16 {
        self.post(path, body).await.verdict().await
    }

    pub async fn feedback(self, id: &str, feedback: &str) -> u16 {
        let body = json!({ "feedback": feedback });
        self.status(&format!("/feedback/{id}"), body).await
    }

    /// A retry or a cancel, which names the state in the event that was `seen`, if any.
    pub async fn act(self, route: &str, id: &str, seen: Option<&Value>) -> u16 {
        let body = seen.map_or(json!({}), |seen| json!({ "version": seen["version"] }));
        self.status(&format!("/{route}/{id}"), body).await
    }

    pub async fn waiting(self, id: &str) -> Value {
        self.until(id, "waiting_for_review").await
    }

    /// Waits for the draft, and gives the task's result.
    pub async fn approve(self, id: &str) -> Value {
        self.waiting(id).await;
        assert_eq!(self.feedback(id, "approved").await, 200);
        self.until(id, "completed").await["final_result"].take()
    }

    pub async fn stream(self, id: &str) -> Response {
        let response = self.get(&format!("/stream/{id}")).await;
        assert_eq!(response.header("content-type"), Some("text/event-stream"));
        response
    }

    pub async fn until(self, id: &str, status: &str) -> Value {
        self.stream(id).await.until(status).await
    }

    pub async fn tasks(self) -> Vec<Value> {
        let body = self.get("/tasks").await.json().await;
        body["tasks"].as_array().unwrap().clone()
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub async fn text(mut self) -> String {
        let mut text = String::new();
        soon(self.body.read_to_string(&mut text)).await.unwrap();
        text
    }

    pub async fn json(self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_str(&self.text().await).unwrap()
    }

    /// The status. A refusal must be JSON with an `error`, and anything else must have a `message`.
    pub async fn verdict(self) -> u16 {
        let (status, body) = (self.status, self.json().await);
        let field = if status < 400 { "message" } else { "error" };
        assert!(body[field].is_string(), "{status} {body}");
        status
    }

    /// The next event of a stream, unless it has ended.
    pub async fn event(&mut self) -> Option<Value> {
        soon(async {
            loop {
                let line = (&mut self.body).lines().next_line().await.unwrap()?;
                if let Some(data) = line.strip_prefix("data: ") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
        })
        .await
    }

    pub async fn expect(&mut self, event: Value) {
        assert_eq!(self.event().await, Some(event));
    }

    /// Reads until the draft that a page would show is `wanted`.
    pub async fn draft(&mut self, wanted: &str) {
        let mut text = String::new();
        while text != wanted {
            let event = self.until("running").await;
            match event["draft"].as_str() {
                Some(whole) => text = whole.to_owned(),
                None => text += event["token"].as_str().unwrap(),
            }
        }
    }

    pub async fn until(&mut self, status: &str) -> Value {
        loop {
            let event = self.event().await.expect("the stream ended first");
            if event["status"] == status {
                return event;
            }
            assert_ne!(event["status"], "failed", "{event}");
        }
    }
}

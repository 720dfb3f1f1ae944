//! A server that gives the answers in its script, and keeps what it was asked.

use std::sync::{Arc, Mutex};
use std::{future, io};

use axum::body::Body;
use axum::http::{HeaderMap, Response, Uri};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use pocketflow_examples::llm::{Error, Llm, Message, Reply};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub type Answer = Response<Body>;

pub const DONE: &str = "data: [DONE]\n\n";

#[derive(Clone)]
pub struct Asked {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

/// It stops with the test's runtime.
pub struct Loopback {
    pub origin: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Loopback {
    pub async fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Arc::new(Mutex::new(Vec::from_iter(answers).into_iter()));
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let router = Router::new().fallback(move |uri, headers, Json(body)| {
            log.lock().unwrap().push(Asked { uri, headers, body });
            let answer = answers.lock().unwrap().next();
            future::ready(answer.expect("the script has no more answers"))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { origin, asked }
    }

    pub fn llm(&self) -> Llm {
        self.llm_with(&[])
    }

    pub fn llm_with(&self, variables: &[(&str, &str)]) -> Llm {
        let url = format!("{}/v1", self.origin);
        let defaults = [("LLM_BASE_URL", url.as_str()), ("LLM_MODEL", "small")];
        from(&[variables, &defaults].concat()).unwrap()
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

/// The model that these variables name. The first of a name counts.
pub fn from(variables: &[(&str, &str)]) -> Result<Llm, Error> {
    Llm::from_variables(|wanted| {
        let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
        Some(value.into())
    })
}

/// A model that gives this one answer.
pub async fn answering(answer: Answer) -> Llm {
    Loopback::start([answer]).await.llm()
}

pub async fn chat(answer: Answer) -> Result<Reply, Error> {
    answering(answer).await.chat(&question()).await
}

pub fn question() -> [Message; 1] {
    [Message::user("Well?")]
}

pub fn frame(data: Value) -> String {
    format!("data: {data}\n\n")
}

pub fn delta(delta: Value) -> String {
    let choice = json!({ "index": 0, "delta": delta, "finish_reason": null });
    frame(json!({ "object": "chat.completion.chunk", "choices": [choice] }))
}

pub fn text(text: &str) -> String {
    delta(json!({ "content": text }))
}

pub fn finish(reason: &str) -> String {
    frame(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }))
}

pub fn says(words: &str) -> Answer {
    events([text(words), finish("stop"), DONE.into()])
}

pub fn status(status: u16, body: &str) -> Answer {
    let answer = Response::builder().status(status);
    answer.body(body.to_owned().into()).unwrap()
}

/// Sends each part as a network chunk of its own, and ends cleanly.
pub fn events(parts: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Answer {
    events_then(parts, stream::empty())
}

pub fn events_then(
    parts: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    rest: impl stream::Stream<Item = io::Result<Vec<u8>>> + Send + 'static,
) -> Answer {
    let parts: Vec<_> = parts.into_iter().map(|part| Ok(part.into())).collect();
    let body = stream::iter(parts).chain(rest).then(|part| async {
        // This lets the server send what it has.
        tokio::task::yield_now().await;
        part
    });
    let answer = Response::builder().header("content-type", "text/event-stream");
    answer.body(Body::from_stream(body)).unwrap()
}

//! A server that gives the answers in its script, and keeps what it was asked.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{future, io};

use axum::body::Body;
use axum::http::{HeaderMap, Response, Uri};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use pocketflow::{Action, Retry};
use pocketflow_examples::llm::{Error, Format, Llm, Message, Reply, retry};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

pub type Answer = Response<Body>;

pub const AT_ONCE: Retry = Retry::After(Duration::ZERO);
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
    pub fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Arc::new(Mutex::new(Vec::from_iter(answers).into_iter()));
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let router = Router::new().fallback(move |uri, headers, Json(body)| {
            log.lock().unwrap().push(Asked { uri, headers, body });
            let answer = answers.lock().unwrap().next();
            future::ready(answer.unwrap_or_else(|| status(200, "the script has no more answers")))
        });
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(64).unwrap();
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
pub fn answering(answer: Answer) -> Llm {
    Loopback::start([answer]).llm()
}

pub async fn chat(answer: Answer) -> Result<Reply, Error> {
    answering(answer).chat(&question()).await
}

/// The reply, and the pieces that were shown.
pub async fn streamed(llm: &Llm) -> (Reply, Vec<String>) {
    let (question, mut pieces) = (question(), Vec::new());
    let reply = llm.stream(&question, |piece| pieces.push(piece.to_owned()));
    (reply.await.unwrap(), pieces)
}

pub async fn fitting(llm: &Llm, schema: &Value) -> Result<Value, Error> {
    let format = Format::Json(schema.clone());
    llm.send_for_json(llm.request(question(), format)).await
}

pub async fn object(llm: &Llm) -> Result<Value, Error> {
    fitting(llm, &schema()).await
}

pub fn schema() -> Value {
    json!({ "type": "object", "required": ["query"] })
}

#[derive(Action, Debug, PartialEq)]
pub enum Next {
    Search,
    Answer,
}

pub async fn choice(llm: &Llm) -> Result<Next, Error> {
    let format = Format::Label(Next::LABELS);
    llm.send_for_action(llm.request(question(), format)).await
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, words: &str, policy: Retry) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words), "{words}: {error}");
    assert_eq!(retry(&error), policy, "{error}");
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

pub fn with_header(mut answer: Answer, name: &'static str, value: &str) -> Answer {
    answer.headers_mut().insert(name, value.parse().unwrap());
    answer
}

/// Says `words` in pieces of `size` characters.
pub fn spells(words: &str, size: usize) -> Answer {
    let characters = Vec::from_iter(words.chars());
    let pieces = characters.chunks(size).map(String::from_iter);
    events(pieces.map(|piece| text(&piece)).chain([finish("stop")]))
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

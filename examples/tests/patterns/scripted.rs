//! A model that follows a script.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use pocketflow_examples::llm::{Backend, Error, Finish, Llm, Reply, Request, ToolCall};

type Script = dyn Fn(usize, &Request) -> Result<String, Error> + Send + Sync;

/// Streams its replies word by word, and keeps what it was asked. Its tokens are words.
#[derive(Clone)]
pub struct Scripted {
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<Request>>>,
    calls_tools: bool,
}

impl Scripted {
    /// Gives these replies in order, and panics if it is asked for more.
    pub fn new(replies: &[&str]) -> Self {
        let replies: Vec<String> = replies.iter().map(|&reply| reply.to_owned()).collect();
        Self::with(move |number, request| match replies.get(number) {
            Some(reply) => Ok(reply.clone()),
            None => panic!("the script has no reply for {request:#?}"),
        })
    }

    /// `script` takes the number of the request, from 0, and the request.
    pub fn with(
        script: impl Fn(usize, &Request) -> Result<String, Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            script: Arc::new(script),
            requests: Arc::default(),
            calls_tools: false,
        }
    }

    /// Like a server. A reply that ends with `CALL name arguments` calls that tool.
    #[allow(dead_code, reason = "only the agents' tests use it")]
    pub fn calling_tools(mut self) -> Self {
        self.calls_tools = true;
        self
    }

    pub fn llm(&self) -> Llm {
        Llm::new(self.clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Backend for Scripted {
    fn is_on_server(&self) -> bool {
        self.calls_tools
    }

    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let number = {
                let mut requests = self.requests.lock().unwrap();
                requests.push(request.clone());
                requests.len() - 1
            };
            let whole = (self.script)(number, &request)?;
            let words: Vec<&str> = whole
                .split_inclusive(' ')
                .take(request.settings.max_tokens)
                .collect();
            for word in &words {
                on_text(word);
                tokio::task::yield_now().await;
            }
            let text = words.concat();
            let finish = if text == whole {
                Finish::Complete
            } else {
                Finish::TokenLimit
            };
            let prompt_tokens = request
                .messages
                .iter()
                .map(|message| message.text.split(' ').count())
                .sum();
            let (text, call) = text.split_once("CALL ").unwrap_or((&text, ""));
            let call = call
                .split_once(' ')
                .map(|(name, it)| ToolCall::new("1", name, it));
            Ok(Reply {
                calls: Vec::from_iter(call),
                text: text.into(),
                finish,
                prompt_tokens,
                reply_tokens: words.len(),
            })
        })
    }
}

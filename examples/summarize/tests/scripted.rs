//! A model that follows a script. Its tokens are words.

use std::sync::{Arc, Mutex};

use pocketflow_examples::model::{self, Chat, Finish, Message, Reply, Settings};

use crate::split::Splitter;

/// Streams its replies word by word, and keeps what it was asked.
#[derive(Clone)]
pub struct Scripted {
    /// Takes the number of the request, and the text to summarise.
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<(String, Settings)>>>,
}

type Script = dyn Fn(usize, &str) -> Result<String, model::Error> + Send + Sync;

impl Scripted {
    pub fn new(replies: &'static [&'static str]) -> Self {
        Self::with(|number, _| Ok(replies[number].to_owned()))
    }

    pub fn with(
        script: impl Fn(usize, &str) -> Result<String, model::Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            script: Arc::new(script),
            requests: Arc::default(),
        }
    }

    pub fn echo() -> Self {
        Self::with(|_, text| Ok(text.to_owned()))
    }

    /// The text and the settings of each request.
    pub fn requests(&self) -> Vec<(String, Settings)> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of each request.
    pub fn asked(&self) -> Vec<String> {
        self.requests().into_iter().map(|(text, _)| text).collect()
    }

    pub async fn load(&self) -> Result<Self, model::Error> {
        Ok(self.clone())
    }
}

impl Chat for Scripted {
    async fn chat(
        &self,
        messages: &[Message],
        settings: Settings,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, model::Error> {
        let (_, rest) = messages[0].text.split_once('"').unwrap();
        let (asked, _) = rest.rsplit_once('"').unwrap();
        let number = {
            let mut requests = self.requests.lock().unwrap();
            requests.push((asked.to_owned(), settings));
            requests.len() - 1
        };
        let text = (self.script)(number, asked)?;
        for word in text.split_inclusive(' ') {
            on_text(word);
            tokio::task::yield_now().await;
        }
        Ok(Reply {
            calls: Vec::new(),
            finish: Finish::Complete,
            prompt_tokens: asked.split(' ').count(),
            reply_tokens: text.split(' ').count(),
            text,
        })
    }
}

impl Splitter for Scripted {
    async fn split<'t>(
        &self,
        mut text: &'t str,
        max_tokens: usize,
    ) -> Result<Vec<&'t str>, model::Error> {
        let mut parts = Vec::new();
        while !text.is_empty() {
            let words = text.split_inclusive(' ').take(max_tokens);
            let (part, rest) = text.split_at(words.map(str::len).sum());
            parts.push(part);
            text = rest;
        }
        Ok(parts)
    }
}

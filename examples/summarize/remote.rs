//! A model on a server, in place of the embedded one.

use pocketflow_examples::llm::{self, Llm};
use pocketflow_examples::model::{Chat, Error, Message, Reply, Settings, chunks};

use crate::split::Splitter;

/// A server does not tell how it counts tokens. This is about right for English.
const CHARACTERS_PER_TOKEN: usize = 4;

#[derive(Clone)]
pub struct Remote(Llm);

impl Remote {
    pub async fn connect(llm: Result<Llm, llm::Error>) -> Result<Self, Error> {
        llm.map(Self).map_err(convert)
    }
}

fn convert(error: llm::Error) -> Error {
    Error::Server {
        message: error.to_string(),
        retry: llm::retry(&error),
    }
}

impl Chat for Remote {
    async fn chat(
        &self,
        messages: &[Message],
        settings: Settings,
        on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        let mut llm = self.0.clone();
        llm.settings = settings;
        llm.stream(messages, on_text).await.map_err(convert)
    }
}

impl Splitter for Remote {
    async fn split<'t>(&self, text: &'t str, max_tokens: usize) -> Result<Vec<&'t str>, Error> {
        let count = |part: &str| Ok(part.chars().count());
        let ranges = chunks::split(text, max_tokens * CHARACTERS_PER_TOKEN, count)?;
        Ok(ranges.into_iter().map(|range| &text[range]).collect())
    }
}

//! The model access that the agent examples share: chat, streaming, a choice among labels,
//! JSON by schema, and calls of tools, from whichever model the environment names.
//!
//! | Variables | Model |
//! |---|---|
//! | None | The default embedded model |
//! | `LLM_MODEL` | That embedded model, on the hub or in a folder |
//! | `LLM_BASE_URL`, `LLM_MODEL`, and `LLM_API_KEY` if needed | That model on an OpenAI-compatible server |
//! | Those, and `LLM_PROTOCOL` | That model, by the protocol `anthropic`, `gemini` or `ollama` |
//!
//! No prompt leaves the process unless `LLM_BASE_URL` is set. A call fails when the server has sent
//! nothing for `LLM_TIMEOUT` seconds (default 120). An empty variable counts as unset.

mod absent;
mod calling;
mod embedded;
mod embeddings;
mod error;
mod read;
mod request;
mod server;
mod source;

use std::ffi::OsString;
use std::sync::Arc;
use std::{env, fmt};

use futures_util::future::BoxFuture;
use pocketflow::{Action, NodeContext};
use serde_json::Value;
use tokio::sync::OnceCell;

pub use self::calling::Offer;
use self::embedded::Embedded;
pub use self::embeddings::{Embedder, MiniLm};
pub use self::error::{Error, retry};
pub use self::request::Request;
use self::server::Server;
use self::source::Source;
use crate::model::DEFAULT_MODEL;
use crate::model::progress::Progress;
pub use crate::model::{Finish, Format, Message, Reply, Role, Settings, TOKENS, ToolCall};

/// Where replies come from: the embedded model, a server, or a script in a test.
pub trait Backend: Send + Sync {
    /// Writes the next message, passing each new piece of it to `on_text`.
    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>>;

    /// See [`Llm::is_on_server`].
    fn is_on_server(&self) -> bool {
        false
    }
}

/// A model, with the settings for its calls. Clones share the model.
#[derive(Clone)]
pub struct Llm {
    backend: Arc<dyn Backend>,
    name: String,
    payer: Option<NodeContext>,
    shows_progress: bool,
    /// The settings of every call through this value.
    pub settings: Settings,
}

impl fmt::Debug for Llm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Llm({:?}, {:?})", self.name, self.settings)
    }
}

impl Llm {
    /// The model that the environment names. It is loaded on its first call, so that building or
    /// drawing a flow downloads nothing.
    pub fn from_env() -> Result<Self, Error> {
        Self::from_variables(|name| env::var_os(name))
    }

    /// The same, with `variable` in place of the environment.
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        Self::from_source(Source::read(variable)?)
    }

    fn from_source(source: Source) -> Result<Self, Error> {
        Ok(match source {
            Source::Embedded(name) => {
                let name = name.unwrap_or(DEFAULT_MODEL.into());
                let model = OnceCell::new();
                Self::named(name.clone(), Embedded { name, model })
            }
            Source::Server(address) => Self::named(address.model.clone(), Server::new(address)?),
        })
    }

    /// The model behind `backend`, with an empty name.
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self::named(String::new(), backend)
    }

    fn named(name: String, backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            name,
            payer: None,
            shows_progress: false,
            settings: Settings::default(),
        }
    }

    /// Like [`Self::from_env`], but the embedded model is `default` unless the environment names one.
    /// A call that is not streamed shows its progress on a terminal.
    pub fn from_env_or(default: &str) -> Result<Self, Error> {
        let llm = Self::from_source(match Source::read(|name| env::var_os(name))? {
            Source::Embedded(None) => Source::Embedded(Some(default.into())),
            named => named,
        })?;
        Ok(Self {
            shows_progress: true,
            ..llm
        })
    }

    /// What `LLM_MODEL` calls it. A recording holds this, but not the server's address or key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same model, whose calls add their prompt and reply to the run's total of [`TOKENS`].
    pub fn paid_by(&self, cx: &NodeContext) -> Self {
        Self {
            payer: Some(cx.clone()),
            ..self.clone()
        }
    }

    /// The next message of a conversation.
    pub async fn chat(&self, messages: &[Message]) -> Result<Reply, Error> {
        self.send(self.request(messages, Format::Text)).await
    }

    /// The same, with each new piece passed to `on_text`.
    pub async fn stream(
        &self,
        messages: &[Message],
        on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        self.send_streaming(self.request(messages, Format::Text), on_text)
            .await
    }

    /// A request to this model, with its settings. A `record` node builds it in `prep`.
    pub fn request(&self, messages: impl Into<Vec<Message>>, format: Format) -> Request {
        Request {
            model: self.name.clone(),
            messages: messages.into(),
            settings: self.settings,
            format,
        }
    }

    /// The reply to `request`.
    pub async fn send(&self, request: Request) -> Result<Reply, Error> {
        let progress = self
            .shows_progress
            .then(|| Progress::start("Asking the model"));
        let mut characters = 0;
        let count = |piece: &str| {
            characters += piece.chars().count();
            if let Some(progress) = &progress {
                progress.show(format!("{characters} characters"));
            }
        };
        self.send_streaming(request, count).await
    }

    /// The same, with each new piece passed to `on_text`.
    pub async fn send_streaming(
        &self,
        request: Request,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        let max_tokens = request.settings.max_tokens;
        let reply = self.backend.complete(request, &mut on_text).await?;
        if let Some(cx) = &self.payer {
            cx.spend(TOKENS, reply.tokens());
        }
        // Reasoning or a call can use up the whole limit before any answer. It is paid for all the same.
        if reply.finish == Finish::TokenLimit && reply.text.trim().is_empty() {
            return Err(Error::CutOff { max_tokens });
        }
        Ok(reply)
    }

    /// The reply as one of the actions of `A`.
    pub async fn send_for_action<A: Action>(&self, request: Request) -> Result<A, Error> {
        let label = self.send_for_label(request, A::LABELS).await?;
        A::from_label(label).ok_or_else(|| Error::Settings(format!("{label:?} needs a value")))
    }

    /// The reply as one of `labels`.
    pub async fn send_for_label<'l>(
        &self,
        request: Request,
        labels: &[&'l str],
    ) -> Result<&'l str, Error> {
        let text = self.whole(request).await?;
        let label = read::label(&text, labels);
        label.ok_or_else(|| Error::invalid(text, format!("it is not one of {labels:?}")))
    }

    /// The reply as JSON, which is not yet validated.
    pub async fn send_for_json(&self, request: Request) -> Result<Value, Error> {
        let text = self.whole(request).await?;
        read::json(&text).map_err(|error| Error::invalid(text, error))
    }

    /// The text of a reply that is of no use unless it is complete.
    async fn whole(&self, request: Request) -> Result<String, Error> {
        let max_tokens = request.settings.max_tokens;
        let reply = self.send(request).await?;
        match reply.finish {
            Finish::Complete => Ok(reply.text),
            Finish::TokenLimit => Err(Error::CutOff { max_tokens }),
        }
    }
}

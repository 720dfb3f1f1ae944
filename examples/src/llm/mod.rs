//! The model access that the agent examples share: chat, streaming, a choice among labels, and
//! JSON by schema, from whichever model the environment names.
//!
//! | Variables | Model |
//! |---|---|
//! | None | The default embedded model |
//! | `LLM_MODEL` | That embedded model, on the hub or in a folder |
//! | `LLM_BASE_URL`, `LLM_MODEL`, and `LLM_API_KEY` if needed | That model on an OpenAI-compatible server |
//!
//! No prompt leaves the process unless `LLM_BASE_URL` is set. A call fails when the server has sent
//! nothing for `LLM_TIMEOUT` seconds (default 120). An empty variable counts as unset.

mod embedded;
mod embeddings;
mod error;
mod read;
mod server;
mod source;

use std::ffi::OsString;
use std::sync::Arc;
use std::{env, fmt};

use futures_util::future::BoxFuture;
use pocketflow::Action;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::embedded::Embedded;
pub use self::embeddings::{Embedder, MiniLm};
pub use self::error::{Error, retry};
use self::server::Server;
use self::source::Source;
pub use crate::model::{Finish, Format, Message, Reply, Role, Settings};

/// One call to a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// How the reply is written.
    pub settings: Settings,
    /// The shape that it must have.
    pub format: Format,
}

/// Where replies come from: the embedded model, a server, or a script in a test.
pub trait Backend: Send + Sync {
    /// Writes the next message, passing each new piece of it to `on_text`.
    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>>;
}

/// A model, with the settings for its calls. Clones share the model.
#[derive(Clone)]
pub struct Llm {
    backend: Arc<dyn Backend>,
    /// The settings of every call through this value.
    pub settings: Settings,
}

impl fmt::Debug for Llm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Llm")
            .field("settings", &self.settings)
            .finish_non_exhaustive()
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
        Ok(match Source::read(variable)? {
            Source::Embedded(name) => Self::new(Embedded::named(name)),
            Source::Server(address) => Self::new(Server::new(address)?),
        })
    }

    /// The model behind `backend`.
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            settings: Settings::default(),
        }
    }

    /// The same model for the try `attempt`, from 1. A later try samples, so that it can differ.
    pub fn on_try(&self, attempt: u32) -> Self {
        let mut llm = self.clone();
        if attempt > 1 {
            llm.settings.temperature = llm.settings.temperature.max(0.7);
            llm.settings.seed += u64::from(attempt);
        }
        llm
    }

    /// The next message of a conversation.
    pub async fn chat(&self, messages: &[Message]) -> Result<Reply, Error> {
        self.stream(messages, |_| {}).await
    }

    /// The same, with each new piece passed to `on_text`.
    pub async fn stream(
        &self,
        messages: &[Message],
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        self.backend
            .complete(self.request(messages, Format::Text), &mut on_text)
            .await
    }

    /// One of the actions of `A`, so that a model can only pick an edge that exists.
    pub async fn choose<A: Action>(&self, messages: &[Message]) -> Result<A, Error> {
        let text = self.whole(messages, Format::Label(A::LABELS)).await?;
        let action = read::label(&text, A::LABELS).and_then(A::from_label);
        action.ok_or_else(|| Error::Invalid {
            reason: format!("it is not one of {:?}", A::LABELS),
            reply: text,
        })
    }

    /// A `T`, by its schema.
    pub async fn json<T: DeserializeOwned + JsonSchema>(
        &self,
        messages: &[Message],
    ) -> Result<T, Error> {
        let value = self
            .json_value(messages, schemars::schema_for!(T).to_value())
            .await?;
        T::deserialize(&value).map_err(|error| Error::Invalid {
            reply: value.to_string(),
            reason: error.to_string(),
        })
    }

    /// JSON that was asked to fit `schema`. A server may ignore that, so validate it.
    pub async fn json_value(&self, messages: &[Message], schema: Value) -> Result<Value, Error> {
        let text = self.whole(messages, Format::Json(schema)).await?;
        read::json(&text).map_err(|error| Error::Invalid {
            reason: error.to_string(),
            reply: text,
        })
    }

    /// The text of a reply that is of no use unless it is complete.
    async fn whole(&self, messages: &[Message], format: Format) -> Result<String, Error> {
        let reply = self
            .backend
            .complete(self.request(messages, format), &mut |_| {})
            .await?;
        match reply.finish {
            Finish::Complete => Ok(reply.text),
            Finish::TokenLimit => Err(Error::CutOff {
                max_tokens: self.settings.max_tokens,
            }),
        }
    }

    fn request(&self, messages: &[Message], format: Format) -> Request {
        Request {
            messages: messages.to_vec(),
            settings: self.settings,
            format,
        }
    }
}

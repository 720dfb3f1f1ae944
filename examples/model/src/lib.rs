//! A small language model that runs in this process, with no key and no server.
//!
//! ```no_run
//! use pocketflow_model::{Chat, Error, Message, Model, Settings};
//!
//! # async fn ask() -> Result<(), Error> {
//! let model = Model::load().await?;
//! let messages = [Message::user("Why is the sky blue?")];
//! let reply = model.chat(&messages, Settings::default(), |text| print!("{text}")).await?;
//! println!("\n{:?} after {} tokens", reply.finish, reply.reply_tokens);
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod background;
mod cache;
mod calls;
mod chat;
pub mod chunks;
mod config;
mod download;
#[cfg(feature = "embeddings")]
mod encoder;
mod error;
mod files;
mod generator;
#[cfg(feature = "formats")]
mod guide;
mod hub;
mod matrix;
mod memory;
mod network;
pub mod progress;
mod sampler;
mod tokenizer;
mod weights;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::mpsc;

pub use chat::{Chat, Finish, Format, Message, Reply, Role, Settings, TOKENS, ToolCall};
use config::Config;
#[cfg(feature = "embeddings")]
pub use encoder::Encoder;
pub use error::{Error, PromptSize};
use files::Files;
use generator::{Generator, Picker};
pub use hub::Hub;
use sampler::Sampler;
use tokenizer::Tokenizer;

/// The model that [`Model::load`] gives, as the Hugging Face hub names it.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// The smallest model that can follow the agents' prompts.
pub const CAPABLE_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// A chat model of the Llama architecture with ChatML prompts, run quantised on the CPU.
///
/// Clones share the weights, and may be used at the same time. The async methods compute on
/// tokio's blocking threads, and stop soon after their future is dropped.
#[derive(Clone)]
pub struct Model {
    tokenizer: Arc<Tokenizer>,
    generator: Arc<Generator>,
}

impl Model {
    /// Loads [`DEFAULT_MODEL`], downloading it on first use. `HF_HOME` moves the cache.
    pub async fn load() -> Result<Self, Error> {
        Self::from_hub(&Hub::from_env(), DEFAULT_MODEL).await
    }

    /// Loads the model in the folder `name`, or else `owner/name` from the hub.
    pub async fn named(name: &str) -> Result<Self, Error> {
        Self::from_files(Files::named(&Hub::from_env(), name)?).await
    }

    /// Loads the model `owner/name` from the cache, without using the network.
    ///
    /// Files that the cache lacks are downloaded first, with progress on standard error.
    pub async fn from_hub(hub: &Hub, model: &str) -> Result<Self, Error> {
        Self::from_files(Files::Hub(hub, model)).await
    }

    /// Loads the model from a folder's `config.json`, `tokenizer.json`, `tokenizer_config.json`
    /// and `model.safetensors`, which may be sharded.
    pub async fn from_folder(folder: &Path) -> Result<Self, Error> {
        Self::from_files(Files::Folder(folder)).await
    }

    async fn from_files(files: Files<'_>) -> Result<Self, Error> {
        // The checks come first, so that a model that is of no use costs no long download.
        let config = Config::read(&files.get("config.json").await?)?;
        let first_token = tokenizer::check_template(files).await?;
        let vocabulary = files.get("tokenizer.json").await?;
        let weights = files.weights().await?;
        let (tokenizer, generator) = tokio::try_join!(
            background::run(move |_| Tokenizer::load(&vocabulary, first_token.as_deref())),
            background::run(move |caller| Generator::load(config, &weights, caller)),
        )?;
        Ok(Self {
            tokenizer: Arc::new(tokenizer),
            generator: Arc::new(generator),
        })
    }

    /// How many tokens a prompt and its reply may have together.
    pub fn context_tokens(&self) -> usize {
        self.generator.network.context_tokens()
    }

    /// Counts the tokens of a text.
    pub async fn count_tokens(&self, text: &str) -> Result<usize, Error> {
        let (tokenizer, text) = (self.tokenizer.clone(), text.to_owned());
        background::run(move |caller| tokenizer.count(&text, caller)).await
    }

    /// Counts the tokens of a whole prompt, with the markers around its messages.
    pub async fn count_prompt_tokens(&self, messages: &[Message]) -> Result<usize, Error> {
        let (tokenizer, messages) = (self.tokenizer.clone(), calls::spell(messages, &[]));
        background::run(move |_| Ok(tokenizer.prompt(&messages)?.len())).await
    }

    /// Splits a text into chunks of at most `max_tokens` each, which add up to the text exactly.
    ///
    /// A chunk ends after a paragraph where it can, or else a line, a sentence or a word.
    pub async fn split<'t>(&self, text: &'t str, max_tokens: usize) -> Result<Vec<&'t str>, Error> {
        let (tokenizer, owned) = (self.tokenizer.clone(), text.to_owned());
        let ranges = background::run(move |caller| {
            chunks::split(&owned, max_tokens, |chunk| tokenizer.count(chunk, caller))
        });
        Ok(ranges
            .await?
            .into_iter()
            .map(|range| &text[range])
            .collect())
    }

    /// Like [`Chat::chat`], but the reply can only take the shape `format`. All but text need the feature `formats`.
    ///
    /// JSON has one space after each `:` and `,`, and no other white space between its parts.
    /// Its strings and arrays are closed early if it would not otherwise end within
    /// [`Settings::max_tokens`]. What no grammar enforces, such as `uniqueItems`, is ignored.
    /// The model is not shown labels or a schema, so the messages should say what is wanted.
    ///
    /// It is shown tools. Its reply is then either text, which does not begin with `<` or `[`, or
    /// up to eight calls whose arguments fit their schemas. Only text is passed to `on_text`.
    /// Right after a tool's result it may only answer, since a small model would call again and again.
    pub async fn write(
        &self,
        messages: &[Message],
        settings: Settings,
        format: Format,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        let format = match format {
            Format::Tools(tools) if tools.is_empty() || calls::end_with_result(messages) => {
                Format::Text
            }
            format => format,
        };
        let tools = match &format {
            Format::Tools(tools) => tools.as_slice(),
            _ => &[],
        };
        let (may_call, turn) = (!tools.is_empty(), messages.len());
        let (model, messages) = (self.clone(), calls::spell(messages, tools));
        // The channel lets `on_text` stay on the caller's task, where it may borrow.
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let reply = background::run(move |caller| {
            let room = model.context_tokens().saturating_sub(settings.max_tokens);
            let prompt = model.tokenizer.prompt_within(&messages, room)?;
            let send = |piece: &str| drop(sender.send(piece.to_owned()));
            let (tokenizer, limit) = (&model.tokenizer, settings.max_tokens);
            let pick = model.picker(&format, settings)?;
            model
                .generator
                .reply(tokenizer, &prompt, limit, pick, caller, send)
        });
        let forward = async {
            let mut is_calls = None;
            while let Some(piece) = pieces.recv().await {
                if !*is_calls.get_or_insert(may_call && calls::begins_calls(piece.as_bytes())) {
                    on_text(&piece);
                }
            }
        };
        let reply = tokio::join!(reply, forward).0?;
        match may_call {
            true => calls::read(reply, turn),
            false => Ok(reply),
        }
    }

    fn picker(&self, format: &Format, settings: Settings) -> Result<Picker, Error> {
        let mut sampler = Sampler::new(settings);
        match format {
            Format::Text => Ok(Box::new(move |scores| {
                sampler.pick((0..).zip(scores)).map_err(Error::compute)
            })),
            #[cfg(feature = "formats")]
            _ => {
                let guide =
                    guide::Guide::new(self.tokenizer.grammars()?, format, settings.max_tokens);
                let mut guide = guide.map_err(Error::format)?;
                Ok(Box::new(move |scores| {
                    guide.next(&scores, &mut sampler).map_err(Error::format)
                }))
            }
            #[cfg(not(feature = "formats"))]
            _ => Err(Error::format("this build lacks the feature `formats`")),
        }
    }
}

impl Chat for Model {
    async fn chat(
        &self,
        messages: &[Message],
        settings: Settings,
        on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, Error> {
        self.write(messages, settings, Format::Text, on_text).await
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("context_tokens", &self.context_tokens())
            .finish_non_exhaustive()
    }
}

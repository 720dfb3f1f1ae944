//! What goes into a chat, and what comes out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;

/// The name under which calls [`spend`](pocketflow::NodeContext::spend), and that a run's `budget` limits.
pub const TOKENS: &str = "tokens";

/// Something that can continue a conversation: a [`Model`](super::Model), or a script in a test.
pub trait Chat: Send + Sync {
    /// Writes the assistant's next message, passing each new piece of it to `on_text`.
    ///
    /// The pieces hold whole characters, and add up to [`Reply::text`]. A prompt that leaves no
    /// room for [`Settings::max_tokens`] gives [`Error::PromptTooLong`]; it is never shortened.
    fn chat(
        &self,
        messages: &[Message],
        settings: Settings,
        on_text: impl FnMut(&str) + Send,
    ) -> impl Future<Output = Result<Reply, Error>> + Send;
}

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The program, giving the model its instructions.
    System,
    /// The person whom the model answers.
    User,
    /// The model, earlier in the conversation.
    Assistant,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// What they wrote. Anything in it that spells a control token is read as plain text.
    pub text: String,
}

impl Message {
    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, text.into())
    }

    /// A message for the model to answer.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, text.into())
    }

    /// An earlier reply of the model's.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, text.into())
    }

    /// Instructions, and then the user's and the model's messages in turn.
    pub fn dialogue(instructions: &str, turns: impl IntoIterator<Item = String>) -> Vec<Self> {
        let roles = [Role::User, Role::Assistant].into_iter().cycle();
        let turns = roles.zip(turns).map(|(role, text)| Self::new(role, text));
        [Self::system(instructions)]
            .into_iter()
            .chain(turns)
            .collect()
    }

    fn new(role: Role, text: String) -> Self {
        Self { role, text }
    }
}

/// How a reply is written. The same messages and settings give the same reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// At 0, the default, the likeliest token always wins. Near 1, replies vary widely.
    pub temperature: f64,
    /// Picks one of the possible replies when the temperature is above 0.
    pub seed: u64,
    /// The reply is cut off after this many tokens. The default is 256.
    pub max_tokens: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            temperature: 0.0,
            seed: 0,
            max_tokens: 256,
        }
    }
}

/// The shape that a reply must have.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// Any text.
    Text,
    /// Exactly one of these labels.
    Label(&'static [&'static str]),
    /// JSON that fits this schema.
    Json(Value),
}

/// The model's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// What the model wrote.
    pub text: String,
    /// Why it stopped.
    pub finish: Finish,
    /// The length of the prompt.
    pub prompt_tokens: usize,
    /// The length of the reply.
    pub reply_tokens: usize,
}

impl Reply {
    /// The length of the prompt and the reply together.
    pub fn tokens(&self) -> u64 {
        (self.prompt_tokens + self.reply_tokens) as u64
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// The model ended its message.
    Complete,
    /// The reply was cut off at [`Settings::max_tokens`].
    TokenLimit,
}

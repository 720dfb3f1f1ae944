//! What goes into a chat, and what comes out.

use pocketflow::Tool;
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The program, giving the model its instructions.
    System,
    /// The person whom the model answers.
    User,
    /// The model, earlier in the conversation.
    Assistant,
    /// A tool that the model called.
    Tool,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// What they wrote. Anything in it that spells a control token is read as plain text.
    pub text: String,
    /// The tools that the model called. The next messages must give a result for each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The call whose result this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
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

    /// What `call` gave, or why it failed.
    pub fn tool_result(call: &ToolCall, text: impl Into<String>) -> Self {
        Self {
            call_id: Some(call.id.clone()),
            ..Self::new(Role::Tool, text.into())
        }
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

    pub(crate) fn new(role: Role, text: String) -> Self {
        Self {
            role,
            text,
            calls: Vec::new(),
            call_id: None,
        }
    }
}

impl From<Reply> for Message {
    /// The model's turn, with its calls.
    fn from(reply: Reply) -> Self {
        Self {
            calls: reply.calls,
            ..Self::assistant(reply.text)
        }
    }
}

/// The model's call of a tool. [`Tools::from_call`](pocketflow::Tools::from_call) checks it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Tells it from the other calls of its reply.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which may be empty or no JSON.
    pub arguments: String,
    /// The signed thoughts that Gemini and Anthropic want back with the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thoughts: Vec<Value>,
}

impl ToolCall {
    /// A call with no thoughts.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            thoughts: Vec::new(),
        }
    }

    /// The arguments as later prompts show them. Servers refuse anything but an object, so
    /// malformed ones are `{}`.
    pub fn object(&self) -> Value {
        Value::Object(serde_json::from_str(&self.arguments).unwrap_or_default())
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
    /// Any text, or [`calls`](Reply::calls) of these tools.
    Tools(Vec<Tool>),
}

/// The model's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// What the model wrote.
    pub text: String,
    /// The tools that it calls, if it was offered any. A reply that was cut off calls none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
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

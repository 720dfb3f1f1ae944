//! One call to a model, as a value that a `record` node can take as its input.

use serde::Serialize;

use super::{Format, Message, Settings};

/// All that decides a reply, so that a replay notices a change to any of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    /// The [`name`](super::Llm::name) of the model.
    pub model: String,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// How the reply is written.
    pub settings: Settings,
    /// The shape that it must have.
    pub format: Format,
}

impl Request {
    /// The same request for the try `attempt`, from 1. A later try samples, so that it can differ.
    pub fn on_try(&self, attempt: u32) -> Self {
        let mut request = self.clone();
        if attempt > 1 {
            request.settings.temperature = self.settings.temperature.max(0.7);
            request.settings.seed += u64::from(attempt);
        }
        request
    }
}

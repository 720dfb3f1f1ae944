//! The parts of a request that some servers refuse, and finding out which from a refusal.

use super::Error;

/// What a server has been found not to take. Nothing tells this beforehand, not even the model's name.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Dialect {
    /// Reasoning models take only their default.
    pub refuses_temperature: bool,
    /// They also want `max_completion_tokens`, which other servers ignore.
    pub refuses_max_tokens: bool,
    /// The prompt has the schema anyway.
    pub refuses_response_format: bool,
}

impl Dialect {
    /// Takes note of each part that `error` blames.
    pub(super) fn learn(&mut self, error: &Error) {
        let Error::Status {
            status: 400 | 422,
            message,
            ..
        } = error
        else {
            return;
        };
        let message = message.to_lowercase().replace(' ', "_");
        let blames = |name| message.contains(name);
        self.refuses_temperature |= blames("temperature");
        self.refuses_max_tokens |= blames("max_completion_tokens");
        self.refuses_response_format |= blames("response_format") || blames("json_schema");
    }
}

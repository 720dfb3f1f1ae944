//! An agent's turn on a server's own tool calling, which the server or its model may lack.

use serde::{Deserialize, Serialize};

use super::{Error, Finish, Llm, Request, ToolCall};

/// What came of offering tools to a model.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    /// Its first call. It will ask again for the others once it has the result.
    Call {
        /// What it wrote beside the call.
        thought: String,
        /// The call.
        call: ToolCall,
    },
    /// A whole reply in words. Some servers ignore tools, so trust it only after an earlier call.
    Words(String),
    /// The server refuses tools, or the reply is blank or cut off.
    Failed,
}

impl Llm {
    /// A server may have tool calling. The embedded model does far
    /// better when it is asked for a tool and for its arguments in turn.
    pub fn is_on_server(&self) -> bool {
        self.backend.is_on_server()
    }

    /// Sends a request whose format is [`Tools`](super::Format::Tools).
    pub async fn offer_tools(&self, request: Request) -> Result<Offer, Error> {
        let reply = match self.send(request).await {
            Err(Error::Status {
                status: 400 | 404 | 422 | 500,
                message,
                ..
            }) if message.to_lowercase().contains("tool") => return Ok(Offer::Failed),
            Err(Error::CutOff { .. }) => return Ok(Offer::Failed),
            reply => reply?,
        };
        let text = reply.text.trim().to_owned();
        Ok(match reply.calls.into_iter().next() {
            Some(call) => Offer::Call {
                thought: text,
                call,
            },
            None if reply.finish == Finish::Complete && !text.is_empty() => Offer::Words(text),
            None => Offer::Failed,
        })
    }
}

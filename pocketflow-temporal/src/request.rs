//! What a client asks of a run. Requests stay in the run's history, so their JSON is a stored format.

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::gate::Answer;
use crate::mailbox::Signal;
use crate::message::Id;

/// `Stop`, `Resume` and `Retry` travel as Temporal's signals. The others travel as updates, which a worker
/// can reject.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Stop(Fault),
    Resume,
    /// As `Resume`, but a cancelled run stays so.
    Retry,
    Answer {
        question: String,
        answer: Answer,
    },
    Send(Signal),
    Wake {
        ticket: Id,
    },
}

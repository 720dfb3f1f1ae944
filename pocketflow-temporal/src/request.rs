//! What a client asks of a run. Requests stay in the run's history, so their JSON is a stored format.

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::record::Answer;

/// `Stop` and `Resume` travel as signals. `Answer` travels as an update, which a worker can reject.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Stop(Fault),
    Resume,
    Answer { question: String, answer: Answer },
}

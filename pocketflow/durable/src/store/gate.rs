//! What a gate waits for and what has come for it, as the texts that stores keep.

use pocketflow_core::base::Awaits;
use serde_json::Value;

use super::fault::Fault;
use crate::rules::time::to_time;
use crate::saved::Message;

/// A gate or a signal with more bytes than this is read only when it is needed.
pub(super) const SMALL: usize = 2048;

/// How many of the oldest signals of each name are read at once.
pub(super) const SIGNALS_OF_A_NAME: usize = 32;

/// A signal's name as the tables have it, which is as a gate's question.
pub(super) fn as_json(name: &str) -> String {
    Value::from(name).to_string()
}

pub(super) fn signal_name_from(json: &str) -> Result<String, Fault> {
    serde_json::from_str(json).map_err(|_| Fault::damaged("a saved signal cannot be read"))
}

/// A row of a run's inbox. It has the name of a `signal` as JSON, or else the `path` of a gate.
pub(super) fn message_from(
    signal: Option<&str>,
    path: Option<&str>,
    value: &str,
    sent: i64,
    refusal: Option<String>,
) -> Result<Message, Fault> {
    let name = signal.map(signal_name_from).transpose()?;
    let name = name.unwrap_or_else(|| path.unwrap_or_default().to_owned());
    Ok(Message {
        is_answer: signal.is_none(),
        ..Message::new(name, value, to_time(sent), refusal)
    })
}

pub(super) fn awaits_name(awaits: &Awaits) -> &'static str {
    match awaits {
        Awaits::Answer => "answer",
        Awaits::Signal(_) => "signal",
        Awaits::Time => "time",
    }
}

/// `question` is JSON, and for a signal it is the name.
pub(super) fn question_from(awaits: &str, question: &str) -> Result<(Awaits, Value), Fault> {
    match (awaits, serde_json::from_str(question)) {
        ("answer", Ok(asked)) => Ok((Awaits::Answer, asked)),
        ("signal", Ok(Value::String(name))) => Ok((Awaits::Signal(name.clone()), name.into())),
        ("time", Ok(asked)) => Ok((Awaits::Time, asked)),
        _ => Err(Fault::damaged("a saved question cannot be read")),
    }
}

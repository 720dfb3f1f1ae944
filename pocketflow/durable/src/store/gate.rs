//! What a gate waits for, as the two texts that stores keep.

use pocketflow_core::base::Awaits;
use serde_json::Value;

use super::fault::Fault;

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

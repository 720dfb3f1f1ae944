//! Gates, tags and refusals, between the library's types and the database's JSON.

use pocketflow_core::base::{Amounts, Due, Key, NodePath};
use serde_json::{Value, json};

use super::fields::Fields;
use crate::backend::{Marks, RunName, Tags, limits};
use crate::saved::Gate;
use crate::store::amounts::{amounts_from_text, amounts_to_text};
use crate::store::clock::{later, to_nanos, to_time};
use crate::store::fault::Fault;
use crate::store::gate::{awaits_name, question_from};
use crate::store::refusals;

pub(super) fn gate_to_json(gate: &Gate) -> Value {
    let after = match gate.due {
        Some(Due::After(wait)) => Some(later(0, wait)),
        _ => None,
    };
    json!({
        "owner": gate.owner.to_string(),
        "key": gate.key.to_string(),
        "question_id": gate.question_id,
        "path": gate.path.to_string(),
        "awaits": awaits_name(&gate.awaits),
        "question": gate.asked.to_string(),
        "due": gate.due_at().map(to_nanos),
        "due_after": after,
        "answer": gate.answer,
        "expired": gate.has_expired,
    })
}

/// Puts the due time and the ending that the store has into `gate`.
pub(super) fn with_ending(gate: Gate, stored: &Value) -> Gate {
    Gate {
        due: stored["due"].as_i64().map(to_time).map(Due::At),
        answer: stored["answer"].as_str().map(str::to_owned),
        has_expired: stored["expired"] == true,
        ..gate
    }
}

pub(super) fn gates_of(run: &Value) -> Result<Vec<Gate>, Fault> {
    let gate = |row: &Value| {
        let (awaits, asked) = question_from(row.text("awaits")?, row.text("question")?)?;
        let gate = Gate {
            key: row.key("key")?,
            owner: row.key("owner")?,
            path: NodePath::from_stored(row.text("path")?),
            question_id: row.text("question_id")?.to_owned(),
            asked,
            awaits,
            due: None,
            answer: None,
            has_expired: false,
        };
        Ok(with_ending(gate, row))
    };
    run.list("gates").iter().map(gate).collect()
}

pub(super) fn ids_to_json(ids: &[(Key, Key)]) -> Value {
    let pair = |(owner, key): &(Key, Key)| json!([owner.to_string(), key.to_string()]);
    ids.iter().map(pair).collect()
}

/// Makes `call` give these marks to its run.
pub(super) fn with_marks(mut call: Value, Marks { tags, budget }: &Marks) -> Value {
    call["budget"] = amounts_to_text(budget).into();
    call["tags"] = tags
        .iter()
        .map(|(key, value)| json!([key, value]))
        .collect();
    call["max_tags"] = limits::MAX_TAGS.into();
    call
}

/// `column` is `spent` or `budget`.
pub(super) fn amounts_of(run: &Value, column: &str) -> Result<Amounts, Fault> {
    amounts_from_text(run[column].as_str())
}

pub(super) fn tags_of(run: &Value) -> Tags {
    let pairs = run.list("tags").iter();
    pairs
        .filter_map(|pair| serde_json::from_value(pair.clone()).ok())
        .collect()
}

/// The reply to a write, or `None` if the run has changed since it was read. Any other refusal is
/// an error. `so` is what a run that has ended cannot do, such as "takes no signal".
pub(super) fn accepted(reply: Value, run: &RunName, so: &str) -> Result<Option<Value>, Fault> {
    let Some(reason) = reply["refused"].as_str() else {
        return Ok(Some(reply));
    };
    Err(match reason {
        "stale" => return Ok(None),
        "not_found" => refusals::not_found(run),
        "exists" => refusals::exists(run),
        "busy" => refusals::busy(run),
        "finished" => refusals::finished(run, so),
        "cancelled" => refusals::cancelled(run, so),
        "no_timer" => refusals::no_timer(run),
        "lost" => refusals::lost(),
        "not_asked" => run
            .not_asked(reply["question"].as_str().unwrap_or_default())
            .into(),
        _ => {
            match reason {
                "tags" => limits::check_tag_count(run, reply.number("count")?)?,
                _ => limits::check_queued_signals(run, reply.number("count")?)?,
            }
            Fault::damaged("a refusal cannot be read")
        }
    })
}

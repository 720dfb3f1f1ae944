//! Reading a label or JSON as it was meant, when a model has dressed it up.

use serde_json::{Deserializer, Value};

const FENCE: &str = "```";

/// The JSON that is the whole text, or else that fills its first code fence.
pub(super) fn json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error| {
        let Some((before, code)) = open_fence(text) else {
            return Err(error);
        };
        // The fence is within a string of broken JSON, so what it holds is not the reply.
        if before.trim_start().starts_with(['{', '[', '"']) {
            return Err(error);
        }
        // The parser finds the end, since a string may hold a fence of its own.
        let mut values = Deserializer::from_str(code).into_iter();
        let value = values.next().ok_or(error)??;
        if code[values.byte_offset()..].trim_start().starts_with(FENCE) {
            Ok(value)
        } else {
            serde_json::from_str(code)
        }
    })
}

/// The one label that the text spells, apart from case, quotes, emphasis and a full stop.
///
/// A sentence is never searched for a label: "do not approve" holds one.
pub(super) fn label<'l>(text: &str, labels: &[&'l str]) -> Option<&'l str> {
    let text = text.trim();
    let bare = match open_fence(text) {
        Some(("", code)) if code.starts_with(['\r', '\n']) => undress(code),
        _ => undress(text),
    };
    let exact = |text| labels.iter().copied().find(|&label| label == text);
    exact(text).or_else(|| exact(bare)).or_else(|| {
        let mut alike = labels
            .iter()
            .filter(|label| undress(label).to_lowercase() == bare.to_lowercase());
        alike.next().filter(|_| alike.next().is_none()).copied()
    })
}

fn undress(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'`“”‘’*.!".contains(c))
}

/// The text before the first fence, and the text after it and the name of its language.
fn open_fence(text: &str) -> Option<(&str, &str)> {
    let (before, code) = text.split_once(FENCE)?;
    let code = code.trim_start_matches('`');
    Some((before, code.trim_start_matches(char::is_alphabetic)))
}

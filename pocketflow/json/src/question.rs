//! A gate's question as the `Value` that is shown, stored, and compared on a resume, and a
//! call's input as the text that is recorded.

use serde::Serialize;
use serde_json::Value;

use crate::canonical::{canonical, key_text};
use crate::json::decodes;
use crate::survey::survey;
use crate::tree::Tree;
use crate::tree_builder::tree_of;

pub(crate) fn question_value(question: &impl Serialize) -> Result<Value, String> {
    let value = unchecked_value(question)?;
    check_readable(&value.to_string())?;
    Ok(value)
}

/// The [`sorted_text`] of the same value. It is written only once, since that is most of the cost.
pub(crate) fn question_text(question: &impl Serialize) -> Result<String, String> {
    let text = sorted_text(unchecked_value(question)?);
    check_readable(&text)?;
    Ok(text)
}

/// JSON whose keys are sorted, so that equal values have equal text.
pub fn sorted_text(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

fn unchecked_value(question: &impl Serialize) -> Result<Value, String> {
    survey(question)?.refuse_deep_raw_value()?;
    to_value(tree_of(question)?).map_err(|error| error.to_string())
}

fn check_readable(json: &str) -> Result<(), String> {
    decodes::<Value>(json.as_bytes()).map_err(|cause| format!("it could not be read back: {cause}"))
}

/// Gives what `serde_json::to_value` does, so that stored questions still match, but sorts sets
/// and shows an integer that is too large as its digits.
fn to_value(tree: Tree) -> serde_json::Result<Value> {
    let digits = |number: &dyn ToString| Value::String(number.to_string());
    Ok(match tree {
        Tree::Null(_) => Value::Null,
        Tree::Bool(value) => value.into(),
        Tree::Signed(number) => serde_json::to_value(number).unwrap_or_else(|_| digits(&number)),
        Tree::Unsigned(number) => serde_json::to_value(number).unwrap_or_else(|_| digits(&number)),
        Tree::Single(number) => number.into(),
        Tree::Double(number) => number.into(),
        Tree::Decimal(json) | Tree::Raw(json) => serde_json::from_str(&json)?,
        Tree::Text(text) => text.into(),
        Tree::Name(name) => name.into(),
        Tree::List(elements) => elements
            .into_iter()
            .map(to_value)
            .collect::<Result<_, _>>()?,
        Tree::Set(mut elements) => {
            elements.sort_by_cached_key(canonical);
            to_value(Tree::List(elements))?
        }
        Tree::Object(object) => {
            let entry = |(key, value)| Ok((to_key(key)?, to_value(value)?));
            object
                .entries
                .into_iter()
                .map(entry)
                .collect::<serde_json::Result<_>>()?
        }
    })
}

fn to_key(key: Tree) -> serde_json::Result<String> {
    match key {
        Tree::Single(number) => serde_json::to_string(&number),
        Tree::Double(number) => serde_json::to_string(&number),
        key => Ok(key_text(&key).into_owned()),
    }
}

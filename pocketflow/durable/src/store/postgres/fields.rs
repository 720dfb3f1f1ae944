//! The JSON that passes to and from the database's functions.
//!
//! Postgres has no NUL in text, so every string is escaped on its way there, and restored on its way back.

use pocketflow_core::base::Key;
use serde_json::Value;

use crate::store::fault::Fault;

fn change_strings(value: &mut Value, change: fn(&str) -> String) {
    match value {
        Value::String(text) if text.contains(['\0', '\u{1}']) => *text = change(text),
        Value::Array(values) => values
            .iter_mut()
            .for_each(|value| change_strings(value, change)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|value| change_strings(value, change)),
        _ => {}
    }
}

pub(super) fn escaped(mut value: Value) -> Value {
    change_strings(&mut value, |text| {
        text.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0")
    });
    value
}

/// Reads what a function has returned.
pub(super) fn parse(text: &str) -> Result<Value, Fault> {
    let mut value =
        serde_json::from_str(text).map_err(|_| Fault::damaged("a reply cannot be read"))?;
    change_strings(&mut value, |text| {
        text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")
    });
    Ok(value)
}

/// Takes the fields of an object, with an error that names any which is missing.
pub(super) trait Fields {
    fn field<'a, T>(
        &'a self,
        name: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<T, Fault>;

    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Fault> {
        self.field(name, |value| value.as_i64()?.try_into().ok())
    }

    fn text(&self, name: &str) -> Result<&str, Fault> {
        self.field(name, Value::as_str)
    }

    fn key(&self, name: &str) -> Result<Key, Fault> {
        self.field(name, |value| {
            let number = u128::from_str_radix(&value.as_str()?.replace('-', ""), 16).ok()?;
            Some(Key::from_bytes(number.to_be_bytes()))
        })
    }

    /// SQL gives null for a list with nothing in it.
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    fn field<'a, T>(
        &'a self,
        name: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<T, Fault> {
        read(&self[name]).ok_or_else(|| Fault::damaged(&format!("a saved `{name}` cannot be read")))
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_text_comes_back_whole_and_travels_without_nul() {
        let letters = ['\0', '\u{1}', '0', '1'];
        for number in 0..4_usize.pow(5) {
            let text: String = (0..5)
                .map(|place| letters[number >> (2 * place) & 3])
                .collect();
            let sent = escaped(Value::from(text.as_str()));
            assert!(!sent.as_str().unwrap().contains('\0'));
            assert_eq!(parse(&sent.to_string()).ok(), Some(text.into()));
        }
    }
}

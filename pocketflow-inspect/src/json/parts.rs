//! Taking one level of JSON apart.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// A value, whose own parts are still JSON text.
pub(super) enum Parts<'a> {
    Object(Vec<(String, &'a str)>),
    Array(Vec<&'a str>),
    Text(String),
    /// A number, `true`, `false` or `null`, or what is not JSON at all.
    Other,
}

pub(super) fn parts(json: &str) -> Parts<'_> {
    let parsed = match json.as_bytes().first() {
        Some(b'{') => serde_json::Deserializer::from_str(json)
            .deserialize_map(Fields)
            .map(Parts::Object),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .map(|items| Parts::Array(items.into_iter().map(RawValue::get).collect())),
        Some(b'"') => serde_json::from_str(json).map(Parts::Text),
        _ => Ok(Parts::Other),
    };
    parsed.unwrap_or(Parts::Other)
}

/// Keeps fields in their order, which a map would not.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            fields.push((name, value.get()));
        }
        Ok(fields)
    }
}

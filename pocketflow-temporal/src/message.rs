//! The JSON that travels through Temporal. Users' own values stay as the text that they came in.

use pocketflow::__private::remote::Key;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use temporalio_common::data_converters::{
    PayloadConversionError, SerializationContext, TemporalDeserializable, TemporalSerializable,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

/// The most that a record, a report or an answer may take. The server refuses a payload over 2 MiB,
/// and the difference leaves room to add an error to a record, or a route to a task.
pub(crate) const MAX_BYTES: usize = 2_000_000;

/// The bytes of one payload. This crate decodes them itself rather than leave that to the SDK, so
/// that it knows their size, and so that a payload that cannot be read does not fail the workflow.
#[derive(Clone, Default)]
pub(crate) struct Message(Vec<u8>);

impl Message {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_vec(value).expect("this crate's own types are all JSON"))
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl From<Payload> for Message {
    fn from(payload: Payload) -> Self {
        Self(payload.data)
    }
}

impl TemporalSerializable for Message {
    fn to_payload(&self, _: &SerializationContext<'_>) -> Result<Payload, PayloadConversionError> {
        Ok(Payload {
            metadata: [("encoding".to_owned(), b"json/plain".to_vec())].into(),
            data: self.0.clone(),
            ..Payload::default()
        })
    }
}

impl TemporalDeserializable for Message {
    fn from_payload(
        _: &SerializationContext<'_>,
        payload: Payload,
    ) -> Result<Self, PayloadConversionError> {
        Ok(payload.into())
    }
}

/// A user's value, as JSON text. The default is `null`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Json(Box<RawValue>);

impl Json {
    /// Wraps JSON that the library has encoded. An empty slice means no value, and becomes `null`.
    pub(crate) fn from_encoded(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        serde_json::from_slice(bytes).expect("the library encodes values as JSON")
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.get().as_bytes()
    }

    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }

    pub(crate) fn value(&self) -> serde_json::Result<Value> {
        serde_json::from_slice(self.bytes())
    }

    pub(crate) fn is_null(&self) -> bool {
        self.0.get() == "null"
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a value is JSON"))
    }
}

/// One of the library's keys, written as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(pub(crate) u128);

impl Id {
    pub(crate) fn random() -> Self {
        Key::random().into()
    }
}

impl From<Key> for Id {
    fn from(key: Key) -> Self {
        Self(u128::from_be_bytes(key.to_bytes()))
    }
}

impl From<Id> for Key {
    fn from(id: Id) -> Self {
        Self::from_bytes(id.0.to_be_bytes())
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Key::from(*self))
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        u128::from_str_radix(&digits, 16)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

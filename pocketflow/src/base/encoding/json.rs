//! Values as JSON, refusing any that would not come back as they went in.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::ser::{CompactFormatter, Formatter};

use super::limits::{MAX_BYTES, too_large};
use super::lossless;

/// Encodes a value that will be read back, and proves now that it can be.
pub(super) fn encode<T: Serialize + DeserializeOwned>(value: &T) -> Result<Vec<u8>, String> {
    let bytes = to_bytes(value)?;
    decodes::<T>(&bytes).map_err(|cause| format!("it could not be read back: {cause}"))?;
    Ok(bytes)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

pub(crate) fn decodes<T: DeserializeOwned>(bytes: &[u8]) -> Result<(), String> {
    decode::<T>(bytes).map(drop)
}

pub(crate) fn to_value(value: &impl Serialize) -> Result<Value, String> {
    lossless::check(value)?;
    serde_json::to_value(value).map_err(|error| error.to_string())
}

/// A value as JSON text, which unlike a `Value` holds integers of any size.
pub(crate) fn to_json(value: &impl Serialize) -> Result<String, String> {
    String::from_utf8(to_bytes(value)?).map_err(|error| error.to_string())
}

pub(super) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>, String> {
    lossless::check(value)?;
    let mut serializer = serde_json::Serializer::with_formatter(Limited(Vec::new()), ExactFloats);
    value
        .serialize(&mut serializer)
        .map_err(|error| error.to_string())?;
    Ok(serializer.into_inner().0)
}

struct Limited(Vec<u8>);

impl io::Write for Limited {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(io::Error::other(too_large()));
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Under `flatten` and `untagged`, serde reads an `f32` as an `f64` first and so rounds twice.
/// Where that would change it, this writes all of its digits.
struct ExactFloats;

impl Formatter for ExactFloats {
    fn write_f32<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f32) -> io::Result<()> {
        let mut shortest = io::Cursor::new([0; 32]);
        CompactFormatter.write_f32(&mut shortest, value)?;
        let shortest = &shortest.get_ref()[..shortest.position() as usize];
        if decode::<f64>(shortest).is_ok_and(|wide| wide as f32 == value) {
            writer.write_all(shortest)
        } else {
            CompactFormatter.write_f64(writer, value.into())
        }
    }
}

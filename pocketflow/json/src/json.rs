//! Writing and reading JSON with `serde_json`.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::ser::{CompactFormatter, Formatter};

use crate::limits::{MAX_BYTES, too_large};
use crate::survey::{Survey, survey};

pub(crate) type Decode<T> = fn(&[u8]) -> Result<T, String>;

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

/// Slower than [`decode`], but it lends nothing, so a type that borrows fails only when it is read.
pub(crate) fn decode_copying<T: Deserialize<'static>>(bytes: &[u8]) -> Result<T, String> {
    let mut json = serde_json::Deserializer::from_reader(bytes);
    let read = T::deserialize(&mut json).and_then(|value| json.end().map(|()| value));
    read.map_err(|error| without_place(&error))
}

fn without_place(error: &serde_json::Error) -> String {
    let place = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&place).to_owned()
}

/// Leaves the line and column out of an error, for JSON that the user never saw as text.
pub fn decode_plainly<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| without_place(&error))
}

pub fn decodes<T: DeserializeOwned>(bytes: &[u8]) -> Result<(), String> {
    decode_plainly::<T>(bytes).map(drop)
}

/// An answer as JSON text, which unlike a `Value` holds integers of any size.
pub fn to_json(value: &impl Serialize) -> Result<String, String> {
    let survey = survey(value)?;
    survey.refuse_deep_raw_value()?;
    // The type that will read the answer is not known here, so no `Some(None)` is sure to last.
    survey
        .refuse_nulls_lost_in(&Survey::default())
        .map_err(|cause| {
            format!("{cause}. To send `null` there, pass the answer through `json!`")
        })?;
    String::from_utf8(write(value)?).map_err(|error| error.to_string())
}

/// The value must have passed `survey`.
pub(crate) fn write(value: &impl Serialize) -> Result<Vec<u8>, String> {
    write_into(Vec::new(), value)
}

pub(crate) fn write_into(buffer: Vec<u8>, value: &impl Serialize) -> Result<Vec<u8>, String> {
    let mut serializer = serde_json::Serializer::with_formatter(Limited(buffer), ExactFloats);
    value
        .serialize(&mut serializer)
        .map_err(|error| error.to_string())?;
    Ok(serializer.into_inner().0)
}

struct Limited(Vec<u8>);

impl io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    // Most writes are of one byte, which the compiler then stores without a call.
    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(past_the_limit());
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cold]
fn past_the_limit() -> io::Error {
    io::Error::other(too_large())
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

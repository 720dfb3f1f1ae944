//! Turning users' values into JSON and back.

mod codec;
mod json;
mod limits;
mod lossless;

pub use self::codec::{Answer, Codec, Decoder, Saved, Saver, Shown};
pub(crate) use self::json::{decodes, to_value};
#[cfg(feature = "sqlite")]
pub(crate) use self::limits::MAX_BYTES;

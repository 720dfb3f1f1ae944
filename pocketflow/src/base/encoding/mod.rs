//! Turning users' values into JSON and back.

mod codec;
mod identity;
mod json;
mod limits;
mod lossless;

pub use self::codec::{Answer, Codec, Decoder, Saved, Saver, Shown};
pub use self::identity::KeyScheme;
pub(crate) use self::json::{decodes, to_json};
#[cfg(feature = "sqlite")]
pub(crate) use self::limits::MAX_BYTES;

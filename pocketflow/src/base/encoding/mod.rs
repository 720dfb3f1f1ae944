//! Turning users' values into JSON and back.

mod canonical;
mod codec;
mod identity;
mod json;
mod limits;
mod losses;
mod question;
mod round_trip;
mod survey;
mod tree;
mod tree_builder;

pub use self::codec::{Answer, Codec, Decoder, Saved, Saver, Shown};
pub use self::identity::KeyScheme;
pub(crate) use self::json::{decode_plainly, decodes, to_json};
#[cfg(feature = "__durable")]
pub(crate) use self::limits::MAX_BYTES;
pub(crate) use self::question::sorted_text;

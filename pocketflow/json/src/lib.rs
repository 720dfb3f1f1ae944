//! How `pocketflow` turns users' values into JSON and back. Use it through that crate.
//!
//! It adds two things to `serde_json`. A value is saved and read only whole, and an input has one
//! form in bytes, whatever the order of its maps. `README.md` here has the rules.

mod canonical;
mod codec;
mod fit;
mod identity;
mod json;
mod limits;
mod losses;
mod question;
mod rewrite;
mod round_trip;
mod shape;
mod survey;
mod tree;
mod tree_builder;

pub use self::codec::{Answer, Codec, Decoder, Identify, Reading, Saved, Saver, Shown};
pub use self::identity::KeyScheme;
pub use self::json::{decode_plainly, decodes, to_json};
pub use self::limits::MAX_BYTES;
pub use self::question::sorted_text;
pub use self::rewrite::rewrite;
pub use self::shape::{Shaper, shape};

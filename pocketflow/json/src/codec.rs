//! Serde as function pointers, and the bounds that say which types can be saved.
//!
//! The bounds add nothing to serde's but a compile error that names the fix.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fit::read_whole;
use crate::identity::{KeyScheme, identity, state_identity};
use crate::json::{Decode, decode, decode_copying, decode_plainly};
use crate::question::{question_text, question_value};
use crate::round_trip::encode;
use crate::shape::{Shaper, shape};

/// Whether saved JSON decodes as some type, and if not, why.
pub type Decoder = fn(&[u8]) -> Result<(), String>;

/// Encodes the state of a flow, if the flow's steps are saved.
pub struct Saver<S>(pub Option<Encode<S>>);

type Encode<S> = fn(&S) -> Result<Vec<u8>, String>;

impl<S> Saver<S> {
    pub const NONE: Self = Self(None);
}

impl<S> Clone for Saver<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Saver<S> {}

/// Gives the bytes by which an input is recognised.
pub type Identify<T> = fn(&T, KeyScheme) -> Result<Vec<u8>, String>;

/// The functions that save and read one type. Code that holds a codec needs no serde bounds.
pub struct Codec<T> {
    pub encode: Encode<T>,
    /// It may drop fields that another build has saved, so its value is only for showing.
    pub decode: Decode<T>,
    /// It refuses to drop a field.
    pub read_whole: Decode<T>,
    pub identity: Identify<T>,
    pub reading: Reading,
}

/// The same two ways to read, with the type erased.
#[derive(Clone, Copy)]
pub struct Reading {
    pub decodes: Decoder,
    pub fits: Decoder,
}

macro_rules! codec {
    ($decode:ident) => {
        Self {
            encode: |value| encode(value, $decode),
            decode: $decode,
            read_whole: |json| read_whole(json, $decode),
            identity: |value, scheme| state_identity(value, scheme, $decode),
            reading: Reading {
                decodes: |json| $decode::<T>(json).map(drop),
                fits: |json| read_whole::<T>(json, $decode).map(drop),
            },
        }
    };
}

impl<T: Serialize + DeserializeOwned> Codec<T> {
    pub const JSON: Self = codec!(decode);
    /// Its errors have no line and column, for a value that is too small to need them.
    pub const PLAIN: Self = codec!(decode_plainly);
}

impl<T: Serialize + Deserialize<'static>> Codec<T> {
    /// For a type that the user has not vouched for. Method lookup ignores lifetimes, so it would
    /// take a `&str` to be `DeserializeOwned`, and the borrow checker would then refuse the program.
    pub const COPYING: Self = codec!(decode_copying);
}

impl<T> Clone for Codec<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Codec<T> {}

impl<T> Codec<T> {
    pub fn saver(&self) -> Saver<T> {
        Saver(Some(self.encode))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` must be `Serialize`",
    label = "a gate shows this as its question, and `checkpoint` and `record` find work by it",
    note = "add `#[derive(serde::Serialize)]`"
)]
pub trait Shown {
    fn to_value(&self) -> Result<Value, String>;
    fn to_sorted_text(&self) -> Result<String, String>;
    fn identity(&self, scheme: KeyScheme) -> Result<Vec<u8>, String>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Shown for T {
    fn to_value(&self) -> Result<Value, String> {
        question_value(self)
    }

    fn to_sorted_text(&self) -> Result<String, String> {
        question_text(self)
    }

    fn identity(&self, scheme: KeyScheme) -> Result<Vec<u8>, String> {
        identity(self, scheme)
    }
}

#[diagnostic::on_unimplemented(
    message = "the answer to a gate must be `Deserialize`, and `{Self}` is not",
    label = "add `#[derive(serde::Deserialize)]` to this type"
)]
pub trait Answer: Sized {
    const SHAPE: Shaper;

    fn from_json(json: &str) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Answer for T {
    const SHAPE: Shaper = shape::<T>;

    fn from_json(json: &str) -> Result<T, String> {
        decode_plainly(json.as_bytes())
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is saved, so it must be `Serialize` and `Deserialize`",
    label = "add `#[derive(serde::Serialize, serde::Deserialize)]` to `{Self}`"
)]
pub trait Saved: Sized {
    const CODEC: Codec<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Saved for T {
    const CODEC: Codec<T> = Codec::JSON;
}

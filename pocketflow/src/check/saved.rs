//! Checks that what a gate or a checkpoint stores has serde.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::encoding::{self, Codec, Decoder};
use crate::sub_flow::SubFlow;

#[diagnostic::on_unimplemented(
    message = "`{Self}` must be `Serialize`",
    label = "a gate shows this as its question, and `checkpoint` finds saved work by it",
    note = "add `#[derive(serde::Serialize)]`"
)]
pub trait Shown {
    fn to_value(&self) -> Result<Value, String>;
    fn identity(&self) -> Result<Vec<u8>, String>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Shown for T {
    fn to_value(&self) -> Result<Value, String> {
        encoding::to_value(self)
    }

    fn identity(&self) -> Result<Vec<u8>, String> {
        encoding::identity(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "the answer to a gate must be `Deserialize`, and `{Self}` is not",
    label = "add `#[derive(serde::Deserialize)]` to this type"
)]
pub trait Answer: Sized {
    fn from_value(value: Value) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Answer for T {
    fn from_value(value: Value) -> Result<T, String> {
        serde_json::from_value(value).map_err(|error| error.to_string())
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

/// A type that a node stores.
pub struct Stored<T>(PhantomData<fn() -> T>);

pub fn stored<T>() -> Stored<T> {
    Stored(PhantomData)
}

/// The value inside what `exec` returns, given a function that makes that a `Result`.
pub fn stored_output<Returned, T, E>(_: impl FnOnce(Returned) -> Result<T, E>) -> Stored<T> {
    stored()
}

impl<N, S, A> SubFlow<N, S, A> {
    pub fn stored_state(&self) -> Stored<S> {
        stored()
    }
}

pub fn codec<T: Saved>(_: Stored<T>) -> Codec<T> {
    T::CODEC
}

impl<T: DeserializeOwned> Stored<T> {
    pub fn decoder(self) -> Decoder {
        encoding::decodes::<T>
    }
}

/// Takes the place of the `decoder` above for a type without serde, which is reported elsewhere.
pub trait FaultyStored: Sized {
    fn decoder(self) -> Decoder {
        |_| Err("the type has no serde".to_owned())
    }
}

impl<T> FaultyStored for Stored<T> {}

//! Checks that what a gate, a checkpoint or a recording stores has serde.

use std::marker::PhantomData;

use pocketflow_json::{Codec, Decoder, KeyScheme, Saved, Shown};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::work::sub_flow::SubFlow;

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

/// `checkpoint` and `record` both call this, so that an input without serde gives one error.
#[inline]
pub fn shown<In: Shown>(input: &In) -> &dyn Shown {
    input
}

pub fn codec<T: Saved>(_: Stored<T>) -> Codec<T> {
    T::CODEC
}

impl<T: DeserializeOwned> Stored<T> {
    pub fn decoder(self) -> Decoder {
        pocketflow_json::decodes::<T>
    }
}

/// What `post` takes at a gate with a deadline.
impl<T: DeserializeOwned> Stored<Option<T>> {
    /// It reads a `T`, so that `null` cannot pass for a missed deadline.
    pub fn inner_decoder(self) -> Decoder {
        pocketflow_json::decodes::<T>
    }

    pub fn holds_value(self, value: &Option<T>) -> bool {
        value.is_some()
    }
}

/// Takes the place of the methods above for a type that lacks them, which is reported elsewhere.
pub trait FaultyStored: Sized {
    fn decoder(self) -> Decoder {
        |_| Err("the type has no serde".to_owned())
    }

    fn inner_decoder(self) -> Decoder {
        self.decoder()
    }

    fn holds_value<T>(self, _: &T) -> bool {
        true
    }
}

impl<T> FaultyStored for Stored<T> {}

/// An item of a batch, which may or may not have serde.
pub struct BatchItem<'a, T>(pub &'a T);

impl<T: Serialize> BatchItem<'_, T> {
    pub fn item_identity(self) -> Option<Vec<u8>> {
        Shown::identity(self.0, KeyScheme::V2).ok()
    }
}

/// Takes the place of the method above for a type without serde.
pub trait UnknownItem: Sized {
    fn item_identity(self) -> Option<Vec<u8>> {
        None
    }
}

impl<T> UnknownItem for BatchItem<'_, T> {}

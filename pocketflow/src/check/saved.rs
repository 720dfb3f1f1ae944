//! Checks that what a gate or a checkpoint stores has serde.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::base::encoding::{self, Codec, Decoder, Saved};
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

//! Checks that what a gate, a `checkpoint` or a recording stores has serde, and finds out whether
//! other types have it. For that, an inherent method wins over a trait's where its bounds hold.

use std::any::type_name;
use std::marker::PhantomData;

use pocketflow_json::{Codec, Decoder, Identify, Saved, Shaper, Shown};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Halt, SavedError};
use crate::node::branch::{Encoded, MaybeBranch, OutputCodec};
use crate::node::outline::MaybeCodec;
use crate::runtime::Scope;
use crate::runtime::hooks::WorkEnd;
use crate::work::checkpoint::InputPlace;
use crate::work::sub_flow::SubFlow;

/// A type that a node stores.
pub struct Stored<T>(PhantomData<fn() -> T>);

pub fn stored<T>() -> Stored<T> {
    Stored(PhantomData)
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stored<T> {}

#[inline]
pub fn stored_inputs<T>(_: &impl InputPlace<T>) -> Stored<T> {
    stored()
}

/// What `prep` has given to a lone `exec`, which is saved only if its node is a branch.
pub struct Prepared<In>(pub Result<In, Halt>);

impl<In: Serialize> Prepared<In> {
    #[inline]
    pub fn show(self, to: impl MaybeBranch, sees_key: bool, at: &Scope<'_>) -> Result<In, Halt> {
        to.show(self.0?, Some(Shown::identity), sees_key, at)
    }
}

/// Takes the place of the `show` above for an input without serde.
pub trait AnyPrepared<In> {
    fn show(self, to: impl MaybeBranch, sees_key: bool, at: &Scope<'_>) -> Result<In, Halt>;
}

impl<In> AnyPrepared<In> for Prepared<In> {
    #[inline]
    fn show(self, to: impl MaybeBranch, sees_key: bool, at: &Scope<'_>) -> Result<In, Halt> {
        to.show(self.0?, None, sees_key, at)
    }
}

/// The type of the inputs that a function would give. It is not called.
pub fn stored_by<T, Inputs: AsRef<[T]>>(_: impl FnOnce() -> Inputs) -> Stored<T> {
    stored()
}

/// A value for code that is only there to be given a type.
pub fn never<T>() -> T {
    unreachable!("this code is not run")
}

pub fn never_awaited<F: Future>(_: F) -> F::Output {
    never()
}

pub fn never_failing<T, E>(_: Result<T, E>) -> T {
    never()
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

/// The codec of a `checkpoint`, which is the quicker one.
pub fn vouched_codec<T: Saved>(_: Stored<T>) -> MaybeCodec<T> {
    || Some(T::CODEC)
}

/// A reference can be written, but not read back.
fn probed<T: Serialize + Deserialize<'static>>() -> Option<Codec<T>> {
    (!type_name::<T>().contains('&')).then_some(Codec::COPYING)
}

impl<T: Serialize> Stored<T> {
    #[inline]
    pub fn probe_identity(self) -> Option<Identify<T>> {
        Some(Shown::identity)
    }
}

impl<T: Serialize + Deserialize<'static>> Stored<T> {
    #[inline]
    pub fn probe_codec(self) -> MaybeCodec<T> {
        probed::<T>
    }
}

const DONE: WorkEnd = WorkEnd::Done(String::new(), None);

/// What `post` takes is saved as `checkpoint` would save it, or with the input, as a pair.
macro_rules! probe_output {
    ($(<$($ty:ident),*> $taken:ty as $saved:ty: |$out:ident| $lend:expr, $wrap:expr;)*) => {$(
        impl<$($ty: Serialize + Deserialize<'static>),*> Stored<$taken> {
            pub fn probe_output(self) -> Option<OutputCodec<$taken>> {
                Some(OutputCodec {
                    encode: |$out| (DONE, (Codec::<$saved>::COPYING.encode)($lend)),
                    decode: |_, json| (Codec::<$saved>::COPYING.read_whole)(json).map($wrap),
                    reading: probed::<$saved>()?.reading,
                    keeps_failures: false,
                })
            }
        }
    )*};
}

probe_output! {
    <> () as (): |output| output, |nothing| nothing;
    <T> (T,) as T: |output| &output.0, |output| (output,);
    <I, T> (I, T) as (I, T): |output| output, |pair| pair;
}

fn encode_kept<T: Serialize + Deserialize<'static>>(result: &Result<T, Error>) -> Encoded {
    match result {
        Ok(output) => (DONE, (Codec::COPYING.encode)(output)),
        Err(error) => (WorkEnd::Failed(SavedError::of(error)), Ok(Vec::new())),
    }
}

/// The same for a node with `keep_going`.
impl<T: Serialize + Deserialize<'static>> Stored<(Result<T, Error>,)> {
    pub fn probe_kept_output(self) -> Option<OutputCodec<(Result<T, Error>,)>> {
        Some(OutputCodec {
            encode: |(result,)| encode_kept(result),
            decode: |end, json| match end {
                WorkEnd::Failed(error) => Ok((Err(error.into_error()),)),
                WorkEnd::Done(..) => Ok((Ok((Codec::COPYING.read_whole)(json)?),)),
            },
            reading: probed::<T>()?.reading,
            keeps_failures: true,
        })
    }
}

type KeptPair<I, T> = (I, Result<T, Error>);

impl<I: Serialize + Deserialize<'static>, T: Serialize + Deserialize<'static>>
    Stored<KeptPair<I, T>>
{
    pub fn probe_kept_output(self) -> Option<OutputCodec<KeptPair<I, T>>> {
        Some(OutputCodec {
            encode: |(input, result)| {
                let ((end, output), input) = (encode_kept(result), (Codec::COPYING.encode)(input));
                let join = |input: Vec<u8>| match result {
                    Ok(_) => Ok([b"[", &input[..], b",", &output?[..], b"]"].concat()),
                    Err(_) => Ok(input),
                };
                (end, input.and_then(join))
            },
            decode: |end, json| match end {
                WorkEnd::Failed(error) => {
                    Ok(((Codec::COPYING.read_whole)(json)?, Err(error.into_error())))
                }
                WorkEnd::Done(..) => {
                    (Codec::COPYING.read_whole)(json).map(|(input, output)| (input, Ok(output)))
                }
            },
            reading: probed::<(I, T)>()?.reading,
            keeps_failures: true,
        })
    }
}

impl<T: DeserializeOwned> Stored<T> {
    pub fn reader(self) -> (Decoder, Shaper) {
        (pocketflow_json::decodes::<T>, pocketflow_json::shape::<T>)
    }
}

/// What `post` takes at a gate with a deadline.
impl<T: DeserializeOwned> Stored<Option<T>> {
    /// It reads a `T`, so that `null` cannot pass for a missed deadline.
    pub fn inner_reader(self) -> (Decoder, Shaper) {
        (pocketflow_json::decodes::<T>, pocketflow_json::shape::<T>)
    }

    pub fn holds_value(self, value: &Option<T>) -> bool {
        value.is_some()
    }
}

/// Takes the place of the methods above for a type that lacks them. Where that is a mistake, it is
/// reported elsewhere.
pub trait FaultyStored<T>: Sized {
    #[inline]
    fn probe_identity(self) -> Option<Identify<T>> {
        None
    }

    #[inline]
    fn probe_codec(self) -> MaybeCodec<T> {
        || None
    }

    fn probe_output(self) -> Option<OutputCodec<T>> {
        None
    }

    fn probe_kept_output(self) -> Option<OutputCodec<T>> {
        None
    }

    fn reader(self) -> (Decoder, Shaper) {
        (
            |_| Err("the type has no serde".to_owned()),
            Default::default,
        )
    }

    fn inner_reader(self) -> (Decoder, Shaper) {
        self.reader()
    }

    fn holds_value(self, _: &T) -> bool {
        true
    }
}

impl<T> FaultyStored<T> for Stored<T> {}

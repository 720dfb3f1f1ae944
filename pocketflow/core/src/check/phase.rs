//! Checks that a node's functions fit together.

use std::convert::Infallible;
use std::ops::Deref;

use crate::node::Retry;
use crate::node::returns::PostResult;

/// Tells a `Result` from a bare value through any alias: the inherent method wins where it exists.
pub struct Returned<T>(pub T);

impl<T, E> Returned<Result<T, E>> {
    #[inline]
    pub fn into_result(self) -> Result<T, E> {
        self.0
    }
}

pub trait ReturnedBare<T> {
    fn into_result(self) -> Result<T, Infallible>;
}

impl<T> ReturnedBare<T> for Returned<T> {
    #[inline]
    fn into_result(self) -> Result<T, Infallible> {
        Ok(self.0)
    }
}

pub const fn returns_action<R: PostResult>() -> bool {
    true
}

/// `T`, if the constant that checks it compiles. If not, the compiler treats it as unknown.
pub type Checked<T, const CHECK: bool> = <T as Same<CHECK>>::Type;

pub trait Same<const CHECK: bool> {
    type Type;
}

impl<T> Same<true> for T {
    type Type = T;
}

/// Checks one function's future, so that the error names that function and not the whole step.
#[inline]
pub fn sendable<F: Send>(future: F) -> F {
    future
}

/// Deref coercion, as a bound. `Steps` counts the derefs.
#[diagnostic::on_unimplemented(
    message = "this function takes `&{Wanted}`, but the input from `prep` is `{Self}`",
    label = "this must borrow what `prep` returns"
)]
pub trait Lends<Wanted: ?Sized, Steps> {
    fn lend(&self) -> &Wanted;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Lends<T, ()> for T {
    #[inline]
    fn lend(&self) -> &T {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, const N: usize> Lends<[T], [(); 0]> for [T; N] {
    #[inline]
    fn lend(&self) -> &[T] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, Wanted: ?Sized, Steps> Lends<Wanted, (Steps,)> for T
where
    T: Deref<Target: Lends<Wanted, Steps>> + ?Sized,
{
    #[inline]
    fn lend(&self) -> &Wanted {
        (**self).lend()
    }
}

#[inline]
pub fn lend<Wanted: ?Sized, In: Lends<Wanted, Steps>, Steps>(input: &In) -> &Wanted {
    input.lend()
}

/// Declares a trait that holds between a type and itself, for the sake of its message.
macro_rules! same_type {
    ($bound:ident, $message:literal, $label:literal) => {
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $bound<Wanted> {
            fn into_wanted(self) -> Wanted;
        }

        #[diagnostic::do_not_recommend]
        impl<T> $bound<T> for T {
            #[inline]
            fn into_wanted(self) -> T {
                self
            }
        }
    };
}

same_type!(
    FitsPost,
    "`post` takes `{Wanted}`, but it is given `{Self}`",
    "write `{Self}` here"
);

/// Makes the work's output the one value that `post` takes.
#[inline]
pub fn to_post<Wanted, T: FitsPost<Wanted>, E>(found: Result<T, E>) -> Result<(Wanted,), E> {
    found.map(|found| (found.into_wanted(),))
}

#[inline]
pub fn for_post<Wanted, Found: FitsPost<Wanted>>(found: Found) -> Wanted {
    found.into_wanted()
}

same_type!(
    NoOutput,
    "`post` does not take the node's output, `{Self}`",
    "add a parameter for it after the state"
);

#[inline]
pub fn no_output<Wanted, Found: NoOutput<Wanted>>(_: Found) {}

same_type!(
    NoInput,
    "`exec` does not take the input that `prep` returns",
    "add a parameter of type `&{Self}`"
);

#[inline]
pub fn no_input<Wanted, Found: NoInput<Wanted>>(_: &Found) {}

same_type!(
    OneState,
    "`prep` and `post` are over different states",
    "expected `{Self}`, to match `post`"
);

#[inline]
pub fn same_state<Wanted, Found: OneState<Wanted>>(found: Found) -> Wanted {
    found.into_wanted()
}

same_type!(
    StandsIn,
    "`fallback` gives `{Self}`, but it stands in for an output of `{Wanted}`",
    "expected `{Wanted}`, or a `Result` of it"
);

same_type!(
    TakesError,
    "`fallback` gets a `pocketflow::Error`, not `{Wanted}`",
    "write `pocketflow::Error`; its `downcast_ref` finds the error of `exec`"
);

pub fn for_fallback<Wanted, Found: TakesError<Wanted>>(error: Found) -> Wanted {
    error.into_wanted()
}

/// Carries the type of a result's value, to compare with `fallback`'s.
pub struct OutputType<Out>(std::marker::PhantomData<fn() -> Out>);

pub fn output_type<Out, E>(_: &Result<Out, E>) -> OutputType<Out> {
    OutputType(std::marker::PhantomData)
}

impl<Out> OutputType<Out> {
    pub fn stand_in<Found: StandsIn<Out>>(self, found: Found) -> Out {
        found.into_wanted()
    }
}

/// The value of an option that counts something. A negative number counts as 0.
#[diagnostic::on_unimplemented(
    message = "this option takes an integer, not `{Self}`",
    label = "expected an integer"
)]
pub trait Count {
    fn count(self) -> usize;
}

macro_rules! counts {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Count for $integer {
            #[inline]
            fn count(self) -> usize {
                usize::try_from(self.max(0)).unwrap_or(usize::MAX)
            }
        }
    )*};
}

counts!(u8, u16, u32, u64, usize, i32, i64);

#[inline]
pub fn count(value: impl Count) -> usize {
    value.count()
}

#[diagnostic::on_unimplemented(
    message = "`retry` needs a function from a reference to the error of `exec`, to `Retry`",
    label = "expected `fn(&E) -> Retry`, where `exec` returns `Result<_, E>`"
)]
pub trait Decides<E, How> {
    fn decide(self, error: &E) -> Retry;
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce(&Seen) -> Retry, E: Lends<Seen, Steps>, Seen: ?Sized, Steps>
    Decides<E, (Box<Seen>, Steps)> for F
{
    fn decide(self, error: &E) -> Retry {
        self(error.lend())
    }
}

pub fn decide<F: Decides<E, How>, E, How>(policy: F, error: &E) -> Retry {
    policy.decide(error)
}

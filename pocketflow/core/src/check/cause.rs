//! Chooses how to keep a node's error.
//!
//! An inherent method wins over a trait's where its bounds hold. That picks [`Lent`] for errors
//! like `anyhow::Error`, and [`Boxed`] for the rest.

use std::any::type_name;
use std::marker::PhantomData;

use crate::base::{Cause, DynError, Halt, Phase};
use crate::node::Retry;
use crate::node::returns::{IntoCause, failed};
use crate::node::try_error::TryError;
use crate::runtime::Scope;

/// Keeps an error that lends out a `dyn Error` as it is.
pub struct Lent;

/// Turns an error into a boxed `dyn Error`.
pub struct Boxed;

#[diagnostic::do_not_recommend]
impl<E: AsRef<DynError> + Send + Sync + 'static> IntoCause<E> for Lent {
    fn into_cause(error: E) -> Cause {
        Box::new(error)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<Box<DynError>>> IntoCause<E> for Boxed {
    fn into_cause(error: E) -> Cause {
        Box::new(error.into())
    }
}

/// Keeps only the name of a type that is no error, which the `Err` of a `permit` may hold.
pub struct Named;

impl<E> IntoCause<E> for Named {
    fn into_cause(_: E) -> Cause {
        Boxed::into_cause(format!("it gave an `Err` of `{}`", type_name::<E>()))
    }
}

/// What a node's function has returned. One call of a method does what [`cause`] and a `match` would,
/// and is quicker to compile. It is given [`Boxed`], which is ignored for an error that is [`Lent`].
pub struct Caught<T, E>(pub Result<T, E>);

impl<T, E: AsRef<DynError> + Send + Sync + 'static> Caught<T, E> {
    #[inline]
    pub fn in_try(self, _: Boxed) -> Result<T, TryError> {
        AnyCaught::in_try(self, Lent)
    }

    #[inline]
    pub fn in_phase(self, _: Boxed, at: &Scope<'_>, phase: Phase) -> Result<T, Halt> {
        AnyCaught::in_phase(self, Lent, at, phase)
    }
}

pub trait AnyCaught<T, E> {
    /// For an `exec` with no `retry` function.
    fn in_try<How: IntoCause<E>>(self, _: How) -> Result<T, TryError>;

    /// For a function that is called only once.
    fn in_phase<How: IntoCause<E>>(self, _: How, at: &Scope<'_>, phase: Phase) -> Result<T, Halt>;
}

impl<T, E> AnyCaught<T, E> for Caught<T, E> {
    #[inline]
    fn in_try<How: IntoCause<E>>(self, _: How) -> Result<T, TryError> {
        (self.0).map_err(|error| TryError::Returned(Retry::Backoff, How::into_cause(error)))
    }

    #[inline]
    fn in_phase<How: IntoCause<E>>(self, _: How, at: &Scope<'_>, phase: Phase) -> Result<T, Halt> {
        (self.0).map_err(|error| failed(at, phase, How::into_cause(error)))
    }
}

pub struct ErrorType<E>(pub(crate) PhantomData<E>);

pub fn error_type<E>(_: &E) -> ErrorType<E> {
    ErrorType(PhantomData)
}

impl<E: AsRef<DynError> + Send + Sync + 'static> ErrorType<E> {
    pub fn keeping(self) -> Lent {
        Lent
    }

    pub fn keeping_any(self) -> Lent {
        Lent
    }
}

pub trait AnyErrorType: Sized {
    fn keeping(self) -> Boxed {
        Boxed
    }
}

impl<E> AnyErrorType for ErrorType<E> {}

/// Like `keeping`, for any type. A method that takes its receiver as it is wins over one that must
/// borrow it, so [`Named`] is the last choice.
pub trait PermitErrorType: Sized {
    type Keeping;

    fn keeping_any(self) -> Self::Keeping;
}

impl<E: Into<Box<DynError>>> PermitErrorType for ErrorType<E> {
    type Keeping = Boxed;

    fn keeping_any(self) -> Boxed {
        Boxed
    }
}

impl<E> PermitErrorType for &ErrorType<E> {
    type Keeping = Named;

    fn keeping_any(self) -> Named {
        Named
    }
}

pub fn cause<How: IntoCause<E>, E>(_: How, error: E) -> Cause {
    How::into_cause(error)
}

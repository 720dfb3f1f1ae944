//! Chooses how to keep a node's error.
//!
//! An inherent method wins over a trait's where its bounds hold. That picks [`Lent`] for errors
//! like `anyhow::Error`, and [`Boxed`] for the rest.

use std::marker::PhantomData;

use crate::base::{Cause, DynError};
use crate::node::returns::IntoCause;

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

pub struct ErrorType<E>(pub(crate) PhantomData<E>);

pub fn error_type<E>(_: &E) -> ErrorType<E> {
    ErrorType(PhantomData)
}

impl<E: AsRef<DynError> + Send + Sync + 'static> ErrorType<E> {
    pub fn keeping(self) -> Lent {
        Lent
    }
}

pub trait AnyErrorType: Sized {
    fn keeping(self) -> Boxed {
        Boxed
    }
}

impl<E> AnyErrorType for ErrorType<E> {}

pub fn cause<How: IntoCause<E>, E>(_: How, error: E) -> Cause {
    How::into_cause(error)
}

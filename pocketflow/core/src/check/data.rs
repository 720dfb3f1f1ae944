//! Checks that every way into a node brings the data that it takes.
//!
//! For a node that takes none, each check is a method without bounds.

use pocketflow_json::Answer;

use super::graph::{Both, Wired};
use crate::base::Error;
use crate::base::edge_data::DataType;
use crate::base::label::KnownLabel;

/// Declares a trait that never holds, for the sake of its message.
macro_rules! mistake {
    ($bound:ident, $($diagnostic:tt)*) => {
        #[diagnostic::on_unimplemented($($diagnostic)*)]
        pub trait $bound<T> {}

        // A trait with no impl at all would draw advice to add one.
        #[diagnostic::do_not_recommend]
        impl $bound<()> for std::convert::Infallible {}
    };
}

pub(super) use mistake;

mistake!(
    Starts,
    message = "this node takes `{T}`, but the start of a flow is given no data",
    label = "only an edge can bring `{T}`",
    note = "start with a node whose action has a variant that holds `{T}`, or keep it in the state"
);

mistake!(
    Unlabelled,
    message = "this edge carries no data, but the node it leads to takes `{T}`",
    label = "`_` and a bare `>>` carry nothing",
    note = "write `- \"label\" >>`, with the label of a variant that holds `{T}`"
);

mistake!(
    Fieldless,
    message = "this edge carries no data, but the node it leads to takes `{T}`",
    label = "this variant has no field",
    note =
        "give the variant a field, as in `Variant({T})`, or lead it to a node that takes nothing"
);

#[diagnostic::on_unimplemented(
    message = "this edge carries `{Found}`, but the node it leads to takes `{Wanted}`",
    label = "carries `{Found}`",
    note = "lead it to a node that takes `{Found}` or nothing, or let the variant hold `{Wanted}`"
)]
pub trait Carries<Found, Wanted> {}

#[diagnostic::do_not_recommend]
impl<Any, T> Carries<T, T> for Any {}

#[diagnostic::on_unimplemented(
    message = "an `Err` edge carries `pocketflow::Error`, but the node it leads to takes `{Wanted}`",
    label = "carries `pocketflow::Error`",
    note = "take `pocketflow::Error`, whose `downcast_ref` finds the node's own error, or take nothing"
)]
pub trait CarriesError<Wanted> {}

#[diagnostic::do_not_recommend]
impl<Any> CarriesError<Error> for Any {}

#[diagnostic::on_unimplemented(
    message = "a `Signal` edge carries JSON, but the node it leads to takes `{Wanted}`, which is not `Deserialize`",
    label = "carries the signal's value",
    note = "derive `serde::Deserialize` for `{Wanted}`, or take nothing"
)]
pub trait CarriesSignal<Wanted> {
    fn data_type() -> DataType;
}

#[diagnostic::do_not_recommend]
impl<Any, T: Answer + Send + Sync + 'static> CarriesSignal<T> for Any {
    fn data_type() -> DataType {
        DataType::of_signal::<T>()
    }
}

impl<N, S, A> Wired<N, S, A> {
    pub fn starts(&self) {}

    pub fn gets_nothing(&self) {}

    pub fn gets_error(&self) {}

    pub fn gets_signal(&self) -> Option<DataType> {
        None
    }
}

impl<N, S, A, T> Wired<N, S, A, (T,)> {
    pub fn starts(&self)
    where
        (): Starts<T>,
    {
    }

    pub fn gets_nothing(&self)
    where
        (): Unlabelled<T>,
    {
    }

    pub fn gets_error(&self)
    where
        (): CarriesError<T>,
    {
    }

    pub fn gets_signal(&self) -> Option<DataType>
    where
        (): CarriesSignal<T>,
    {
        Some(<()>::data_type())
    }
}

impl<Label, N, S, A> Both<Label, &Wired<N, S, A>> {
    pub fn carry(self) {}
}

impl<const ID: u64, N, S, A, T> Both<KnownLabel<ID, ()>, &Wired<N, S, A, (T,)>> {
    pub fn carry(self)
    where
        (): Fieldless<T>,
    {
    }
}

impl<const ID: u64, Found, N, S, A, T> Both<KnownLabel<ID, (Found,)>, &Wired<N, S, A, (T,)>> {
    pub fn carry(self)
    where
        (): Carries<Found, T>,
    {
    }
}

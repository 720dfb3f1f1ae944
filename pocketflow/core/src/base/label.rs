//! Labels as types, and the checker through which `flow!` checks the labels of the action `()`.
//!
//! Every action has a checker with the four methods of [`UnitChecker`]. `#[derive(Action)]` writes
//! one per enum, so that its messages can name the enum's own labels.

use std::marker::PhantomData;

/// A label as a type, by the hash that the macros give it.
pub struct Label<const ID: u64>;

/// The hash of `"default"`.
pub const DEFAULT: u64 = 0xebad_a516_8620_c5fe;

/// What an edge is called in history and events if a failure has taken it.
pub const ON_ERROR: &str = "Err";

/// A label that its action has. `Data` is `(T,)` if its variant holds a `T`, and otherwise `()`.
pub struct KnownLabel<const ID: u64, Data>(PhantomData<fn(Data)>);

impl<const ID: u64, Data> KnownLabel<ID, Data> {
    /// A method call needs its receiver's type, so after a failed check this makes it unknown for good.
    pub fn known(&self) -> Self {
        Self::TOKEN
    }

    /// Gives `node` back, which is unknown too if this label is.
    pub fn leading_to<N>(self, node: N) -> N {
        node
    }
}

/// Stands in for a value of a type that a check has inferred.
pub trait Token {
    const TOKEN: Self;
}

impl<const ID: u64, Data> Token for KnownLabel<ID, Data> {
    const TOKEN: Self = Self(PhantomData);
}

#[diagnostic::on_unimplemented(
    message = "this node returns no action, so its edge takes no label",
    label = "not a label of `()`",
    note = "write `a >> b`, or make the node return an enum with `#[derive(Action)]`"
)]
pub trait UnitLabel<Known> {}

#[diagnostic::do_not_recommend]
impl UnitLabel<KnownLabel<DEFAULT, ()>> for Label<DEFAULT> {}

#[derive(Default)]
pub struct UnitChecker;

impl UnitChecker {
    /// The label of `a - "label" >> b` exists.
    pub fn label<L: UnitLabel<Known>, Known: Token>(&self, _: L) -> Known {
        Known::TOKEN
    }

    /// The label of `a >> b` exists.
    pub fn bare(&self, _: Label<DEFAULT>) -> KnownLabel<DEFAULT, ()> {
        KnownLabel::TOKEN
    }

    /// Every action is among these labels.
    pub fn covers<Wired>(&self, _: Wired) {}

    /// The same, but the second of two actions may be left out.
    pub fn covers_simple_loop<Wired>(&self, _: Wired) {}
}

//! Actions: what a node returns to pick its next edge.

use super::label::{DEFAULT, UnitChecker};

/// What a node returns to pick an edge: a fieldless enum with
/// [`#[derive(Action)]`](macro@crate::Action), or `()`, whose one label is `"default"`.
///
/// Derive it; its hidden items may change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an action",
    label = "expected `()` or an enum with `#[derive(Action)]`"
)]
pub trait Action: Sized + Send + Sync + 'static {
    /// Every label, in the order of the variants.
    const LABELS: &'static [&'static str];

    /// The label of the edge that this action takes.
    fn label(&self) -> &'static str;

    /// The action with exactly this label, if there is one.
    fn from_label(label: &str) -> Option<Self>;

    /// Has the methods through which `flow!` checks labels. See `label.rs`.
    #[doc(hidden)]
    type __Checker: Default;

    /// The hash of the label, so that routing compares no strings.
    #[doc(hidden)]
    fn __id(&self) -> u64;
}

#[diagnostic::do_not_recommend]
impl Action for () {
    const LABELS: &'static [&'static str] = &["default"];

    fn label(&self) -> &'static str {
        "default"
    }

    fn from_label(label: &str) -> Option<Self> {
        (label == "default").then_some(())
    }

    type __Checker = UnitChecker;

    #[inline]
    fn __id(&self) -> u64 {
        DEFAULT
    }
}

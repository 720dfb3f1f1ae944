//! Actions: what a node returns to pick its next edge.

use super::edge_data::{Data, DataType};
use super::label::{DEFAULT, UnitChecker};

/// What a node returns to pick an edge: an enum with
/// `#[derive(Action)]`, or `()`, whose one label is `"default"`. A variant
/// may hold one value, which its edge carries to the next node.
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

    /// The action with exactly this label, if there is one and it holds no value.
    fn from_label(label: &str) -> Option<Self>;

    /// Has the methods through which `flow!` checks labels. See `label.rs`.
    #[doc(hidden)]
    type __Checker: Default;

    /// The hash of the label, so that routing compares no strings.
    #[doc(hidden)]
    fn __id(&self) -> u64;

    /// The type that the variant with this label holds, if it holds one.
    #[doc(hidden)]
    fn __data_type(_label: &str) -> Option<DataType> {
        None
    }

    #[doc(hidden)]
    fn __data(&self) -> Option<&Data> {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn __into_data(self) -> Option<Box<Data>> {
        None
    }

    #[doc(hidden)]
    fn __with_data(_label: &str, _: Box<Data>) -> Option<Self> {
        None
    }
}

/// What `action` holds, as a stored run saves it beside the label.
pub fn encode_action_data<A: Action>(action: &A) -> Result<Option<String>, String> {
    let data = A::__data_type(action.label()).zip(action.__data());
    data.map(|(data_type, data)| data_type.encode(data))
        .transpose()
}

/// The action that was saved as this label and data.
pub fn decode_action<A: Action>(label: &str, data: Option<&str>) -> Result<A, String> {
    let action = match A::__data_type(label) {
        Some(data_type) => A::__with_data(label, data_type.decode(data)?),
        None => A::from_label(label),
    };
    action.ok_or_else(|| format!("there is no action {label:?}"))
}

/// The variants of an action, with its type erased.
#[derive(Clone, Copy)]
pub struct Variants {
    pub labels: &'static [&'static str],
    pub data_type: fn(&str) -> Option<DataType>,
}

impl Variants {
    pub fn of<A: Action>() -> Self {
        Self {
            labels: A::LABELS,
            data_type: A::__data_type,
        }
    }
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

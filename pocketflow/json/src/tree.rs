//! A value as serde describes it, with what JSON forgets: which lists are sets, which objects are
//! structs, and which nulls are inside a `Some`.

/// The names of the structs in which `serde_json` passes a `RawValue`, and a `Number` under
/// `arbitrary_precision`. Each has one field, which is the JSON text.
pub(crate) const RAW_VALUE: &str = "$serde_json::private::RawValue";
pub(crate) const NUMBER: &str = "$serde_json::private::Number";

#[derive(Clone, PartialEq)]
pub(crate) enum Tree {
    /// A null inside this many `Some`s.
    Null(usize),
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    Single(f32),
    Double(f64),
    /// The text of a `Number` under `arbitrary_precision`.
    Decimal(String),
    Raw(String),
    Text(String),
    /// The name of a field or a variant.
    Name(&'static str),
    List(Vec<Tree>),
    /// The elements of a `HashSet`, whose order means nothing.
    Set(Vec<Tree>),
    Object(Box<Object>),
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Object {
    /// The keys and values in the order written. Keys may repeat.
    pub(crate) entries: Vec<(Tree, Tree)>,
    /// It is `None` for a map.
    pub(crate) struct_name: Option<&'static str>,
    /// The fields that the struct has, but left out by `skip_serializing_if`.
    pub(crate) skipped: Vec<&'static str>,
    /// Whether the first entry is the tag of an enum with `#[serde(tag, content)]`.
    pub(crate) starts_with_tag: bool,
}

impl Tree {
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Name(name) => Some(name),
            _ => None,
        }
    }
}

//! An enum's variants as the tools of a model.

mod schema;

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use self::schema::{Parameters, WRAPPER};

/// An enum whose variants are tools that a model may call. Derive it beside `Action`, so that the
/// enum which routes the calls also describes them.
pub trait Tools: Sized {
    /// What to tell the model: one [`Tool`] for each variant that is not skipped, in order.
    fn tools() -> Vec<Tool> {
        let describe = |variant: ToolVariant<Self>| Tool {
            name: variant.name.to_owned(),
            description: Vec::from_iter(variant.doc.trim().lines().map(str::trim)).join("\n"),
            parameters: (variant.parameters)().schema,
        };
        Self::__variants().into_iter().map(describe).collect()
    }

    /// Reads a model's call. `arguments` is JSON, and counts as `{}` if it is empty or null.
    fn from_call(name: &str, arguments: &str) -> Result<Self, ToolError> {
        let variants = Self::__variants();
        let Some(variant) = variants.iter().find(|variant| variant.name == name) else {
            let names = Vec::from_iter(variants.iter().map(|it| format!("{:?}", it.name)));
            let names = names.join(", ");
            return Err(ToolError(format!(
                "there is no tool {name:?}; the tools are {names}"
            )));
        };
        let wrong = |how| ToolError(format!("the arguments of {name:?} {how}"));
        let mut arguments = match arguments.trim() {
            "" | "null" => json!({}),
            text => serde_json::from_str(text)
                .map_err(|cause| wrong(format!("are not valid JSON: {cause}")))?,
        };
        if !arguments.is_object() {
            return Err(wrong("must be a JSON object".to_owned()));
        }
        let is_wrapped = (variant.parameters)().is_wrapped;
        if is_wrapped {
            arguments = arguments[WRAPPER].take();
        }
        (variant.read)(arguments).map_err(|error| {
            let inner = error.path().iter().next().map(|_| error.path().to_string());
            let field = Vec::from_iter(
                is_wrapped
                    .then(|| WRAPPER.to_owned())
                    .into_iter()
                    .chain(inner),
            );
            wrong(match field.join(".").replace(".[", "[").as_str() {
                "" => format!("are wrong: {}", error.inner()),
                field => format!("are wrong at `{field}`: {}", error.inner()),
            })
        })
    }

    #[doc(hidden)]
    fn __variants() -> Vec<ToolVariant<Self>>;
}

/// A tool as a model is told of it. It serialises as an object with these three fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// The variant's label.
    pub name: String,
    /// The variant's doc comment.
    pub description: String,
    /// The JSON Schema of its arguments, which are always an object.
    pub parameters: Value,
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({ "name": self.name, "description": self.description, "parameters": self.parameters })
            .serialize(serializer)
    }
}

/// A call of an unknown tool, or with wrong arguments. Its message names the tools, or the field,
/// so give it to the model as the call's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError(String);

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ToolError {}

/// What a tool's variant may hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the arguments of a tool",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "derive `serde::Deserialize` and `schemars::JsonSchema` for it, or put `#[tool(skip)]` on this variant"
)]
pub trait Arguments: DeserializeOwned + JsonSchema + 'static {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> Arguments for T {}

type Read<C> = Box<dyn Fn(Value) -> Result<C, serde_path_to_error::Error<serde_json::Error>>>;

/// What the derive knows of one variant of the enum `C`.
pub struct ToolVariant<C> {
    name: &'static str,
    doc: &'static str,
    parameters: fn() -> Parameters,
    read: Read<C>,
}

impl<C: 'static> ToolVariant<C> {
    /// A variant that holds a `T`.
    pub fn holding<T: Arguments>(name: &'static str, doc: &'static str, make: fn(T) -> C) -> Self {
        Self {
            name,
            doc,
            parameters: Parameters::of::<T>,
            read: Box::new(move |arguments| serde_path_to_error::deserialize(arguments).map(make)),
        }
    }

    /// A variant that holds nothing.
    pub fn bare(name: &'static str, doc: &'static str, make: fn() -> C) -> Self {
        Self {
            name,
            doc,
            parameters: Parameters::none,
            read: Box::new(move |_| Ok(make())),
        }
    }
}

//! Parses the options of `#[node(…)]`, and checks each value. `check` looks at how they combine.

use std::fmt;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, Token, UnOp};

use super::duration;
use crate::errors::{Errors, listed};
use crate::tokens::at;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OptionName {
    Attempts,
    Wait,
    Backoff,
    MaxWait,
    Retry,
    Timeout,
    Permit,
    Blocking,
    Batch,
    Concurrency,
    KeepGoing,
    Checkpoint,
    Repeatable,
    Record,
    Ask,
    Signal,
    Sleep,
    Deadline,
    Crate,
}

/// The kind of value that follows an option's `=`.
#[derive(Clone, Copy)]
enum Takes {
    Nothing,
    Count,
    Duration,
    /// A duration, or no value.
    AnyDuration,
    Name,
    Factor,
    Function,
    Future,
    Path,
}

/// Each option's spelling, its name, what it takes, and a value to show in messages.
///
/// A test of the guide reads this table as text, and needs each row on one line.
#[rustfmt::skip]
const OPTIONS: &[(&str, OptionName, Takes, &str)] = &[
    ("attempts", OptionName::Attempts, Takes::Count, "3"),
    ("wait", OptionName::Wait, Takes::Duration, "\"1s\""),
    ("backoff", OptionName::Backoff, Takes::Factor, "2.0"),
    ("max_wait", OptionName::MaxWait, Takes::Duration, "\"30s\""),
    ("retry", OptionName::Retry, Takes::Function, "path::to::function"),
    ("timeout", OptionName::Timeout, Takes::Duration, "\"30s\""),
    ("permit", OptionName::Permit, Takes::Future, "self.semaphore.acquire()"),
    ("blocking", OptionName::Blocking, Takes::Nothing, ""),
    ("batch", OptionName::Batch, Takes::Nothing, ""),
    ("concurrency", OptionName::Concurrency, Takes::Count, "8"),
    ("keep_going", OptionName::KeepGoing, Takes::Nothing, ""),
    ("checkpoint", OptionName::Checkpoint, Takes::Nothing, ""),
    ("repeatable", OptionName::Repeatable, Takes::Nothing, ""),
    ("record", OptionName::Record, Takes::Nothing, ""),
    ("ask", OptionName::Ask, Takes::Nothing, ""),
    ("signal", OptionName::Signal, Takes::Name, "\"delivered\""),
    ("sleep", OptionName::Sleep, Takes::AnyDuration, "\"3d\""),
    ("deadline", OptionName::Deadline, Takes::Duration, "\"48h\""),
    ("crate", OptionName::Crate, Takes::Path, "path::to::pocketflow"),
];

impl fmt::Display for OptionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = OPTIONS.iter().find(|(_, name, ..)| name == self);
        let (spelling, ..) = row.expect("every option has a row in `OPTIONS`");
        formatter.write_str(spelling)
    }
}

/// An option that the user gave.
pub struct Setting {
    pub name: OptionName,
    /// The name where the user wrote it, for errors to point at.
    pub ident: Ident,
    /// An expression of the type that the library takes. It is empty if the option takes nothing.
    pub value: TokenStream,
    /// The value as it was written, if that was text in quotes.
    pub text: Option<String>,
}

#[derive(Default)]
pub struct Options {
    settings: Vec<Setting>,
    /// Whether an option was refused. It is then left out, so others may wrongly seem to lack it.
    pub has_mistake: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let parse = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let name = input.call(Ident::parse_any)?;
                let value = input
                    .parse::<Option<Token![=]>>()?
                    .map(|_| input.parse())
                    .transpose()?;
                errors.keep(options.add(name, value));
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        let result = parse.parse2(tokens);
        errors.keep(result);
        options.has_mistake = !errors.is_empty();
        options
    }

    /// The first option, in the order that the user wrote them, whose name is `wanted`.
    pub fn first(&self, wanted: impl Fn(OptionName) -> bool) -> Option<&Setting> {
        self.settings.iter().find(|setting| wanted(setting.name))
    }

    pub fn get(&self, name: OptionName) -> Option<&Setting> {
        self.first(|given| given == name)
    }

    pub fn has(&self, name: OptionName) -> bool {
        self.get(name).is_some()
    }

    pub fn value(&self, name: OptionName) -> Option<TokenStream> {
        self.get(name).map(|setting| setting.value.clone())
    }

    /// The option that makes the node a gate.
    pub fn gate(&self) -> Option<&Setting> {
        self.first(|name| {
            matches!(
                name,
                OptionName::Ask | OptionName::Signal | OptionName::Sleep
            )
        })
    }

    /// The path by which generated code reaches the library.
    pub fn library(&self) -> TokenStream {
        self.value(OptionName::Crate)
            .unwrap_or_else(|| crate::tokens::library(None))
    }

    fn add(&mut self, ident: Ident, value: Option<Expr>) -> syn::Result<()> {
        let refuse = |message: String| Err(syn::Error::new(ident.span(), message));
        let row = OPTIONS.iter().find(|(spelling, ..)| ident == spelling);
        let Some(&(_, name, takes, example)) = row else {
            return refuse(unknown_option_message(&ident));
        };
        if self.has(name) {
            return refuse(format!("`{name}` is given twice"));
        }
        let text = match value.as_ref().and_then(signed_literal) {
            Some((_, Lit::Str(text))) => Some(text.value()),
            _ => None,
        };
        let value = match (takes, value) {
            (Takes::Nothing | Takes::AnyDuration, None) => TokenStream::new(),
            (Takes::Nothing, Some(_)) => {
                return refuse(format!("`{name}` takes no value; write `{name}` alone"));
            }
            (_, None) => {
                return refuse(format!(
                    "`{name}` needs a value, as in `{name} = {example}`"
                ));
            }
            (_, Some(value)) => library_value(takes, &value).map_err(|wanted| {
                syn::Error::new_spanned(
                    &value,
                    format!("`{name}` {wanted}, as in `{name} = {example}`"),
                )
            })?,
        };
        self.settings.push(Setting {
            name,
            ident,
            value,
            text,
        });
        Ok(())
    }
}

fn unknown_option_message(name: &Ident) -> String {
    let advice = match name.to_string().as_str() {
        "max_retries" | "retries" | "max_attempts" | "tries" => {
            "; write `attempts`, which counts every try"
        }
        "parallel" | "max_concurrency" => "; write `batch, concurrency = 8`",
        "delay" => "; write `sleep`, or `wait` for the pause between tries",
        _ => "",
    };
    let valid = listed(OPTIONS.iter().map(|(spelling, ..)| format!("`{spelling}`")));
    format!("unknown option `{name}`{advice}\nthe options are {valid}")
}

/// `value` as an expression of the type that the library takes, or else what is wrong with it.
///
/// Only a literal can be checked here. Any other expression is left to the compiler.
fn library_value(takes: Takes, value: &Expr) -> Result<TokenStream, &'static str> {
    let span = value.span();
    let tokens = with_generated_self(value.to_token_stream());
    let literal = signed_literal(value);
    let number = literal.and_then(|(sign, literal)| match literal {
        Lit::Int(integer) => Some(sign * integer.base10_parse::<f64>().ok()?),
        Lit::Float(float) => Some(sign * float.base10_parse::<f64>().ok()?),
        _ => None,
    });
    let at_least_one = number.is_some_and(|number| number >= 1.0);
    match (takes, literal.map(|(_, literal)| literal)) {
        (Takes::Count, Some(literal)) if !at_least_one || !matches!(literal, Lit::Int(_)) => {
            Err("must be a whole number, at least 1")
        }
        (Takes::Count, _) => Ok(at!(span=> __private::count(#tokens))),
        (Takes::Factor, Some(_)) if !at_least_one => Err("must be a number, at least 1"),
        (Takes::Factor, _) => {
            Ok(at!(span=> <::core::primitive::f64 as ::core::convert::From<_>>::from(#tokens)))
        }
        (Takes::Duration | Takes::AnyDuration, Some(literal)) => {
            let text = if let Lit::Str(text) = literal {
                text.value()
            } else {
                String::new()
            };
            let duration = duration::parse(&text)
                .ok_or("takes a duration in quotes, in `ms`, `s`, `m`, `h` or `d`")?;
            let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
            Ok(at!(span=> ::core::time::Duration::new(#seconds, #nanos)))
        }
        (Takes::Function, Some(_)) => {
            Err("takes a function from `&Error` to `Retry`; tries are counted by `attempts`")
        }
        (Takes::Future, Some(_)) => Err("takes a future to await before each try"),
        (Takes::Future, None) if matches!(value, Expr::Await(_)) => {
            Err("takes a future, which is awaited before each try; leave out `.await`")
        }
        (Takes::Name, Some(Lit::Str(name))) if !name.value().is_empty() => Ok(tokens),
        (Takes::Name, _) => Err("takes a name in quotes"),
        (Takes::Duration | Takes::AnyDuration | Takes::Function | Takes::Future, None)
        | (Takes::Nothing, _) => Ok(tokens),
        (Takes::Path, _) => syn::parse2::<syn::Path>(value.to_token_stream())
            .map(|path| path.to_token_stream())
            .or(Err("takes a path")),
    }
}

/// A literal and its sign, also when it came through a `macro_rules!` fragment.
fn signed_literal(value: &Expr) -> Option<(f64, &Lit)> {
    match value {
        Expr::Lit(literal) => Some((1.0, &literal.lit)),
        Expr::Group(group) => signed_literal(&group.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            signed_literal(&unary.expr).map(|(sign, literal)| (-sign, literal))
        }
        _ => None,
    }
}

/// Makes `self` in an option mean the `self` of the generated method, whichever macro wrote it.
fn with_generated_self(tokens: TokenStream) -> TokenStream {
    let convert = |token| match token {
        TokenTree::Ident(name) if name == "self" => {
            Ident::new("self", Span::mixed_site().located_at(name.span())).into()
        }
        TokenTree::Group(group) => {
            let mut converted = Group::new(group.delimiter(), with_generated_self(group.stream()));
            converted.set_span(group.span());
            converted.into()
        }
        other => other,
    };
    tokens.into_iter().map(convert).collect()
}

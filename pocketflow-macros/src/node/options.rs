//! The options of `#[node(…)]`, each on its own. `check` looks at how they combine.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, Token, UnOp};

use super::duration;
use crate::errors::{Errors, listed};
use crate::tokens::at;

#[derive(Clone, Copy)]
enum Takes {
    Nothing,
    Count,
    Duration,
    Factor,
    Function,
    Path,
}

/// Each option, what it takes, and a value to show in messages.
const OPTIONS: &[(&str, Takes, &str)] = &[
    ("attempts", Takes::Count, "3"),
    ("wait", Takes::Duration, "\"1s\""),
    ("backoff", Takes::Factor, "2.0"),
    ("max_wait", Takes::Duration, "\"30s\""),
    ("retry", Takes::Function, "path::to::function"),
    ("timeout", Takes::Duration, "\"30s\""),
    ("blocking", Takes::Nothing, ""),
    ("batch", Takes::Nothing, ""),
    ("concurrency", Takes::Count, "8"),
    ("keep_going", Takes::Nothing, ""),
    ("checkpoint", Takes::Nothing, ""),
    ("ask", Takes::Nothing, ""),
    ("crate", Takes::Path, "path::to::pocketflow"),
];

pub struct Setting {
    pub name: Ident,
    /// An expression of the type that the library takes.
    pub value: TokenStream,
}

#[derive(Default)]
pub struct Options {
    pub settings: Vec<Setting>,
    /// Whether an option was refused, so that the rest may look incomplete when it is not.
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

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&TokenStream> {
        self.get(name).map(|setting| &setting.value)
    }

    pub fn library(&self) -> TokenStream {
        self.value("crate")
            .cloned()
            .unwrap_or_else(|| crate::tokens::library(None))
    }

    fn add(&mut self, name: Ident, value: Option<Expr>) -> syn::Result<()> {
        let refuse = |message: String| Err(syn::Error::new(name.span(), message));
        let Some(&(known, takes, example)) = OPTIONS.iter().find(|option| name == option.0) else {
            return refuse(unknown(&name));
        };
        if self.has(known) {
            return refuse(format!("`{name}` is given twice"));
        }
        let value = match (takes, value) {
            (Takes::Nothing, None) => TokenStream::new(),
            (Takes::Nothing, Some(_)) => {
                return refuse(format!("`{name}` takes no value; write `{name}` alone"));
            }
            (_, None) => {
                return refuse(format!(
                    "`{name}` needs a value, as in `{name} = {example}`"
                ));
            }
            (_, Some(value)) => convert(takes, &value).map_err(|wanted| {
                syn::Error::new_spanned(
                    &value,
                    format!("`{name}` {wanted}, as in `{name} = {example}`"),
                )
            })?,
        };
        self.settings.push(Setting { name, value });
        Ok(())
    }
}

fn unknown(name: &Ident) -> String {
    let advice = match name.to_string().as_str() {
        "max_retries" | "retries" | "max_attempts" | "tries" => {
            "; write `attempts`, which counts every try"
        }
        "parallel" | "max_concurrency" => "; write `batch, concurrency = 8`",
        _ => "",
    };
    let valid = listed(OPTIONS.iter().map(|option| format!("`{}`", option.0)));
    format!("unknown option `{name}`{advice}\nthe options are {valid}")
}

/// Checks a literal now, and leaves any other expression to the compiler.
fn convert(takes: Takes, value: &Expr) -> Result<TokenStream, &'static str> {
    let span = value.span();
    let tokens = with_own_self(value.to_token_stream());
    let literal = literal(value);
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
        (Takes::Duration, Some(literal)) => {
            let text = if let Lit::Str(text) = literal {
                text.value()
            } else {
                String::new()
            };
            let duration = duration::parse(&text)
                .ok_or("takes a duration in quotes, in `ms`, `s`, `m` or `h`")?;
            let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
            Ok(at!(span=> ::core::time::Duration::new(#seconds, #nanos)))
        }
        (Takes::Function, Some(_)) => {
            Err("takes a function from `&Error` to `Retry`; tries are counted by `attempts`")
        }
        (Takes::Duration | Takes::Function, None) | (Takes::Nothing, _) => Ok(tokens),
        (Takes::Path, _) => syn::parse2::<syn::Path>(value.to_token_stream())
            .map(|path| path.to_token_stream())
            .or(Err("takes a path")),
    }
}

/// A literal and its sign, also when it came through a `macro_rules!` fragment.
fn literal(value: &Expr) -> Option<(f64, &Lit)> {
    match value {
        Expr::Lit(literal) => Some((1.0, &literal.lit)),
        Expr::Group(group) => literal(&group.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            literal(&unary.expr).map(|(sign, literal)| (-sign, literal))
        }
        _ => None,
    }
}

/// Makes `self` in an option mean the `self` of the generated method, whichever macro wrote it.
fn with_own_self(tokens: TokenStream) -> TokenStream {
    let convert = |token| match token {
        TokenTree::Ident(name) if name == "self" => {
            Ident::new("self", Span::mixed_site().located_at(name.span())).into()
        }
        TokenTree::Group(group) => {
            let mut converted = Group::new(group.delimiter(), with_own_self(group.stream()));
            converted.set_span(group.span());
            converted.into()
        }
        other => other,
    };
    tokens.into_iter().map(convert).collect()
}

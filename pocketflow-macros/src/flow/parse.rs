//! The grammar of `flow!`: chains such as `a >> b - "x" | "y" >> return`, split by `;`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident, LitStr, Path, Token, token};

use crate::errors::Errors;

mod keyword {
    syn::custom_keyword!(Err);
    syn::custom_keyword!(Signal);
}

#[derive(Default)]
pub struct Syntax {
    pub library: Option<Path>,
    pub chains: Vec<Chain>,
}

pub struct Chain {
    pub first: Operand,
    pub links: Vec<(Labels, Target<Operand>)>,
}

/// One name, or the names in `[b, c]`.
#[derive(Clone)]
pub struct Operand {
    pub values: Vec<Value>,
    pub is_fan_out: bool,
    pub name: String,
    pub span: Span,
}

/// One name in an operand.
#[derive(Clone)]
pub struct Value {
    pub path: Path,
    pub name: String,
    pub span: Span,
}

/// The labels of an edge: none in `>>`, some in `- "a" | "b" >>`, all the rest in `- _ >>`, a
/// failure in `- Err >>`, or a signal's name in `- Signal("stop") >>`.
pub enum Labels {
    Bare(Token![>>]),
    Named(Vec<LitStr>),
    Rest(Token![_]),
    Err(keyword::Err),
    Signal(LitStr),
}

pub enum Target<Node> {
    Node(Node),
    Return(Token![return], Option<Box<Expr>>),
}

pub fn flow(input: TokenStream, errors: &mut Errors) -> Syntax {
    let mut syntax = Syntax::default();
    for statement in statements(input) {
        let is_first = syntax.chains.is_empty() && syntax.library.is_none();
        let parse = |input: ParseStream<'_>| {
            if is_first && input.peek(Token![crate]) && input.peek2(Token![=]) {
                input.parse::<Token![crate]>()?;
                input.parse::<Token![=]>()?;
                syntax.library = Some(input.parse()?);
            } else {
                syntax.chains.push(chain(input)?);
            }
            Ok(())
        };
        errors.keep(parse.parse2(statement));
    }
    if syntax.chains.is_empty() && errors.is_empty() {
        errors.add(
            quote!(flow),
            "a flow needs at least one node: `flow! { a >> b }`",
        );
    }
    syntax
}

/// Splits the input at each `;`, so that a mistake in one statement does not hide those in others.
fn statements(input: TokenStream) -> Vec<TokenStream> {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    tokens
        .split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ';'))
        .filter(|statement| !statement.is_empty())
        .map(|statement| statement.iter().cloned().collect())
        .collect()
}

fn chain(input: ParseStream<'_>) -> syn::Result<Chain> {
    let first = operand(input)?;
    let mut links = Vec::new();
    while !input.is_empty() {
        let labels = labels(input)?;
        let target = target(input)?;
        if matches!(target, Target::Return(..)) && !input.is_empty() {
            return Err(input.error("nothing follows `return`; end the line with `;`"));
        }
        links.push((labels, target));
    }
    Ok(Chain { first, links })
}

fn labels(input: ParseStream<'_>) -> syn::Result<Labels> {
    if input.peek(Token![>>]) {
        return arrow(input).map(Labels::Bare);
    }
    if input.peek(Token![->]) || !input.peek(Token![-]) {
        return Err(
            input.error("expected an edge (`>>` or `- \"label\" >>`), or `;` to end the line")
        );
    }
    input.parse::<Token![-]>()?;
    let labels = if input.peek(Token![_]) {
        Labels::Rest(input.parse()?)
    } else if input.peek(keyword::Err) && (input.peek2(Token![>>]) || input.peek2(Token![->])) {
        Labels::Err(input.parse()?)
    } else if input.peek(keyword::Signal) && input.peek2(token::Paren) {
        Labels::Signal(signal(input)?)
    } else {
        let mut labels = vec![label(input)?];
        while input.parse::<Option<Token![|]>>()?.is_some() {
            labels.push(label(input)?);
        }
        Labels::Named(labels)
    };
    arrow(input)?;
    Ok(labels)
}

const SIGNAL_ALONE: &str =
    "`Signal` stands alone, with a name in quotes, as in `- Signal(\"stop\") >> next`";

fn signal(input: ParseStream<'_>) -> syn::Result<LitStr> {
    input.parse::<keyword::Signal>()?;
    let content;
    syn::parenthesized!(content in input);
    let inside: TokenStream = content.parse()?;
    let name = syn::parse2(inside.clone()).map_err(|_| match inside.is_empty() {
        true => content.error(SIGNAL_ALONE),
        false => syn::Error::new_spanned(inside, SIGNAL_ALONE),
    })?;
    match input.peek(Token![|]) {
        true => Err(input.error(SIGNAL_ALONE)),
        false => Ok(name),
    }
}

fn label(input: ParseStream<'_>) -> syn::Result<LitStr> {
    if input.peek(LitStr) {
        return input.parse();
    }
    if input.peek(keyword::Err) {
        return Err(input.error(
            "`Err` stands alone, as in `- Err >> next`; the next node takes the error after the state",
        ));
    }
    if input.peek(keyword::Signal) && !input.peek2(Token![::]) {
        return Err(input.error(SIGNAL_ALONE));
    }
    let variant = input
        .fork()
        .parse::<Path>()
        .ok()
        .and_then(|path| path.segments.last().cloned());
    let example = variant.map_or("retry".into(), |variant| {
        crate::label::snake_case(&variant.ident.unraw().to_string())
    });
    Err(input.error(format!(
        "expected a label in quotes, as in `- {example:?} >>`, or `- _ >>` for all the rest"
    )))
}

fn arrow(input: ParseStream<'_>) -> syn::Result<Token![>>]> {
    let arrow: Token![>>] = input.parse()?;
    if input.is_empty() {
        return Err(syn::Error::new_spanned(
            arrow,
            "expected a node or `return` after `>>`",
        ));
    }
    Ok(arrow)
}

fn target(input: ParseStream<'_>) -> syn::Result<Target<Operand>> {
    let Some(keyword) = input.parse::<Option<Token![return]>>()? else {
        return operand(input).map(Target::Node);
    };
    let has_value = !input.is_empty() && !input.peek(Token![>>]);
    Ok(Target::Return(
        keyword,
        if has_value {
            Some(input.parse()?)
        } else {
            None
        },
    ))
}

fn operand(input: ParseStream<'_>) -> syn::Result<Operand> {
    if !input.peek(token::Bracket) {
        let value = value(input)?;
        return Ok(Operand {
            is_fan_out: false,
            name: value.name.clone(),
            span: value.span,
            values: vec![value],
        });
    }
    let content;
    let span = syn::bracketed!(content in input).span.join();
    let mut values = Vec::new();
    while !content.is_empty() {
        values.push(value(&content)?);
        if !content.is_empty() && content.parse::<Option<Token![,]>>()?.is_none() {
            return Err(content.error(
                "expected `,`: a branch is one node\nfor several steps, write a `#[node]` whose `flow` function returns them",
            ));
        }
    }
    if values.is_empty() {
        return Err(syn::Error::new(span, "a fan-out needs branches: `[b, c]`"));
    }
    let names: Vec<&str> = values.iter().map(|value| value.name.as_str()).collect();
    Ok(Operand {
        is_fan_out: true,
        name: format!("[{}]", names.join(", ")),
        span,
        values,
    })
}

fn value(input: ParseStream<'_>) -> syn::Result<Value> {
    if input.peek(Token![return]) || !(input.peek(Ident::peek_any) || input.peek(Token![::])) {
        return Err(input
            .error("expected the name of a node; bind anything else with `let` before the flow"));
    }
    let path = input.parse::<ExprPath>()?.path;
    let last = path.segments.last().map(|segment| segment.ident.clone());
    let last = last.ok_or_else(|| syn::Error::new(path.span(), "expected the name of a node"))?;
    let name = last.unraw().to_string();

    if input.peek(token::Paren)
        || input.peek(token::Brace)
        || input.peek(Token![.])
        || input.peek(Token![!])
    {
        let next: TokenTree = input.parse()?;
        let is_unit_call = name.starts_with(char::is_uppercase) && next.to_string() == "()";
        let message = if is_unit_call {
            format!("`flow!` takes names, not calls: write `{name}` without `()`")
        } else {
            "`flow!` takes names, not expressions: bind this with `let` first, and use that name"
                .into()
        };
        return Err(syn::Error::new_spanned(quote!(#path #next), message));
    }
    Ok(Value {
        name,
        span: last.span(),
        path,
    })
}

impl Value {
    pub fn is_same(&self, other: &Self) -> bool {
        let text = |value: &Self| value.path.to_token_stream().to_string().replace("r#", "");
        text(self) == text(other)
    }
}

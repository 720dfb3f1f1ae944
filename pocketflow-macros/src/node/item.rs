//! Reads the item under `#[node]`. Bodies stay raw tokens, so a mistake in one is the compiler's
//! to report, and editors can complete half-typed code.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Generics, Signature, Token, Type, Visibility};

pub enum Item {
    Impl(Impl),
    Function(Function),
}

#[derive(Clone)]
pub struct Impl {
    attributes: Vec<Attribute>,
    inner_attributes: Vec<Attribute>,
    keyword: Token![impl],
    pub generics: Generics,
    pub self_type: Type,
    pub functions: Vec<Function>,
    /// Constants, macro calls, and whatever else is not a function.
    others: TokenStream,
}

#[derive(Clone)]
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    body: TokenTree,
}

impl Parse for Item {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        if let Some(function) = Function::parse_if_next(input) {
            return Ok(Self::Function(function));
        }
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        if !input.peek(Token![impl]) {
            return Err(input.error("`#[node]` goes on the `impl` block that holds `prep`, `exec` and `post`, or on a function"));
        }
        let keyword = input.parse()?;
        let mut generics: Generics = input.parse()?;
        let self_type: Type = input.parse()?;
        if input.peek(Token![for]) {
            return Err(syn::Error::new_spanned(
                self_type,
                "`#[node]` goes on a plain `impl MyNode`, with no trait",
            ));
        }
        generics.where_clause = input.parse()?;

        let content;
        syn::braced!(content in input);
        let inner_attributes = content.call(Attribute::parse_inner)?;
        let (mut functions, mut others) = (Vec::new(), TokenStream::new());
        while !content.is_empty() {
            match Function::parse_if_next(&content) {
                Some(function) => functions.push(function),
                None => others.extend(other_item(&content)?),
            }
        }
        Ok(Self::Impl(Impl {
            attributes,
            inner_attributes,
            keyword,
            generics,
            self_type,
            functions,
            others,
        }))
    }
}

/// The tokens up to the next `;` or `{ … }`.
fn other_item(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() {
        let token: TokenTree = input.parse()?;
        let is_last = match &token {
            TokenTree::Punct(punct) => punct.as_char() == ';',
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            _ => false,
        };
        tokens.extend([token]);
        if is_last {
            break;
        }
    }
    Ok(tokens)
}

impl Function {
    fn parse_if_next(input: ParseStream<'_>) -> Option<Self> {
        let ahead = input.fork();
        let function = Self {
            attributes: ahead.call(Attribute::parse_outer).ok()?,
            visibility: ahead.parse().ok()?,
            signature: ahead.parse().ok()?,
            body: ahead.parse::<Group>().ok()?.into(),
        };
        input.advance_to(&ahead);
        Some(function)
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self {
            attributes,
            visibility,
            signature,
            body,
        } = self;
        tokens.extend(quote!(#(#attributes)* #visibility #signature #body));
    }
}

impl ToTokens for Impl {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self {
            attributes,
            inner_attributes,
            keyword,
            generics,
            self_type,
            functions,
            others,
        } = self;
        let bounds = &generics.where_clause;
        tokens.extend(quote! {
            #(#attributes)*
            #keyword #generics #self_type #bounds { #(#inner_attributes)* #others #(#functions)* }
        });
    }
}

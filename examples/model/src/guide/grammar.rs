//! Turns labels or a schema into a matcher, which knows the tokens that may come next.

use std::sync::Arc;

use anyhow::{bail, ensure};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory, token_bytes_from_tokenizer_json};
use pocketflow::Tool;
use serde_json::{Value, json};

use crate::calls;

/// The compiler of grammars over one vocabulary.
pub(crate) struct Grammars(ParserFactory);

impl Grammars {
    pub(crate) fn new(tokenizer: &tokenizers::Tokenizer, end: u32) -> anyhow::Result<Self> {
        let tokens = token_bytes_from_tokenizer_json(&serde_json::to_value(tokenizer)?)?;
        let info = TokRxInfo::new(tokens.len().try_into()?, end);
        let vocabulary = Arc::new(Vocabulary(TokTrie::from(&info, &tokens))) as _;
        let mut factory = ParserFactory::new(&vocabulary, InferenceCapabilities::default(), &[])?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(super) fn matcher(&self, grammar: TopLevelGrammar) -> anyhow::Result<Matcher> {
        Ok(Matcher::new(Ok(self.0.create_parser(grammar)?)))
    }
}

pub(super) fn one_of(labels: &[&str]) -> anyhow::Result<TopLevelGrammar> {
    ensure!(!labels.is_empty(), "there is no label to choose");
    let labels: Vec<_> = labels.iter().map(|label| regex::escape(label)).collect();
    Ok(TopLevelGrammar::from_regex(&labels.join("|")))
}

/// Each tool's schema is a grammar of its own, since its references start from its root.
pub(super) fn text_or_calls(tools: &[Tool]) -> anyhow::Result<TopLevelGrammar> {
    let open = json!(calls::OPEN);
    let mut rules = vec![
        format!(r#"start: TEXT | {open}? "[" call (", " call){{0,7}} "]""#),
        r"TEXT: /[^<\[\s](.|\n)*/".to_owned(),
    ];
    let mut calls = Vec::new();
    for (number, tool) in tools.iter().enumerate() {
        let start = json!(format!(r#"{{"name": {}, "arguments": "#, json!(tool.name)));
        calls.push(format!(r#"{start} arguments_{number} "}}""#));
        rules.push(format!(
            "arguments_{number}: %json {}",
            on_one_line(&tool.parameters)?
        ));
    }
    rules.push(format!("call: {}", calls.join(" | ")));
    Ok(TopLevelGrammar::from_lark(rules.join("\n")))
}

pub(super) fn one_line_json(schema: &Value) -> anyhow::Result<TopLevelGrammar> {
    on_one_line(schema).map(TopLevelGrammar::from_json_schema)
}

fn on_one_line(schema: &Value) -> anyhow::Result<Value> {
    let mut schema = match schema {
        Value::Object(_) => schema.clone(),
        Value::Bool(true) => json!({}),
        _ => bail!("the schema is {schema}, not an object"),
    };
    schema["x-guidance"] = json!({
        // A small model that may choose its white space can go on writing it for ever.
        "whitespace_flexible": false,
        // Denied its usual space after a colon, it starts its strings with stray punctuation.
        "key_separator": ": ",
        "item_separator": ", ",
        // A Rust enum's schema has `oneOf`, and a set's has `uniqueItems`. No grammar enforces
        // those, and they are better left to the caller's validation than refused.
        "coerce_one_of": true,
        "lenient": true,
    });
    Ok(schema)
}

struct Vocabulary(TokTrie);

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.0
    }

    /// The model's own tokenizer may put a space first, and cannot take half a character.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.0.greedy_tokenize(bytes)
    }
}

//! Keeps a reply to its format, token by token.
//!
//! A small model runs on inside strings and arrays. So the guide always knows one way to end the
//! JSON, and takes the model's token only if there is room for an ending after it.

mod ending;
mod grammar;

use anyhow::{Result, bail};
use llguidance::Matcher;
use llguidance::toktrie::TokEnv;

use crate::sampler::Sampler;
use crate::{Format, calls};
pub(super) use grammar::Grammars;

/// Up to this many tokens are kept for each value to come, so that the first cannot take them all.
const TOKENS_PER_VALUE: usize = 16;

pub(super) struct Guide {
    matcher: Matcher,
    vocabulary: TokEnv,
    /// A label has none: to steer it would be to choose another.
    budget: Option<Budget>,
    reach: Reach,
}

/// How much of a reply is guided. Plain text is written much faster without a guide.
#[derive(PartialEq)]
enum Reach {
    All,
    OnlyCalls,
    Nothing,
}

struct Budget {
    tokens_left: usize,
    tokens_per_value: usize,
    written: Vec<u8>,
    /// Tokens that complete the JSON, and that fit. Until some are found, the model is not steered.
    ending: Option<Vec<u32>>,
}

impl Budget {
    /// Makes JSON end within `max_tokens`. If no form that short is found, it is cut off.
    fn new(matcher: &Matcher, max_tokens: usize) -> Result<Self> {
        let (vocabulary, bytes) = (matcher.tok_env()?, ending::whole(matcher, max_tokens)?);
        let values = values_in(&[], bytes.as_deref().unwrap_or_default()).max(1);
        let ending = bytes
            .map(|bytes| vocabulary.tokenize_bytes(&bytes))
            .filter(|ending| ending.len() <= max_tokens);
        let spare = max_tokens - ending.as_ref().map_or(max_tokens, Vec::len);
        Ok(Self {
            tokens_left: max_tokens,
            tokens_per_value: TOKENS_PER_VALUE.min(spare / values),
            written: Vec::new(),
            ending,
        })
    }
}

impl Guide {
    pub(super) fn new(grammars: &Grammars, format: &Format, max_tokens: usize) -> Result<Self> {
        let (grammar, reach) = match format {
            Format::Text => bail!("plain text needs no guide"),
            Format::Label(labels) => (grammar::one_of(labels)?, Reach::All),
            Format::Json(schema) => (grammar::one_line_json(schema)?, Reach::All),
            Format::Tools(tools) => (grammar::text_or_calls(tools)?, Reach::OnlyCalls),
        };
        let matcher = grammars.matcher(grammar)?;
        let is_json = matches!(format, Format::Json(_));
        Ok(Self {
            vocabulary: matcher.tok_env()?,
            budget: is_json
                .then(|| Budget::new(&matcher, max_tokens))
                .transpose()?,
            matcher,
            reach,
        })
    }

    /// The next token: the sampler's pick from those that the format allows, if there is room.
    pub(super) fn next(&mut self, scores: &[f32], sampler: &mut Sampler) -> Result<u32> {
        if self.reach == Reach::Nothing {
            return sampler.pick((0..).zip(scores.iter().copied()));
        }
        let allowed = self.matcher.compute_mask_or_eos()?;
        let scored = |token: u32| Some((token, *scores.get(token as usize)?));
        let wanted = sampler.pick(allowed.iter().filter_map(scored))?;
        let token = self.within_budget(wanted)?;
        if self.reach == Reach::OnlyCalls {
            let is_calls = calls::begins_calls(self.vocabulary.tok_trie().token(token));
            self.reach = if is_calls { Reach::All } else { Reach::Nothing };
        }
        if token != self.vocabulary.eos_token() {
            self.matcher.consume_token(token)?;
        }
        Ok(token)
    }

    fn within_budget(&mut self, wanted: u32) -> Result<u32> {
        let trie = self.vocabulary.tok_trie();
        let Some(budget) = self.budget.as_mut().filter(|_| wanted != trie.eos_token()) else {
            return Ok(wanted);
        };
        let mut after = self.matcher.clone();
        after.consume_token(wanted)?;
        let written = [&budget.written, trie.token(wanted)].concat();
        let ending = ending::find(after, &written)?.and_then(|bytes| {
            let tokens = trie.greedy_tokenize(&bytes);
            let needed = tokens.len() + budget.tokens_per_value * values_in(&written, &bytes);
            (needed < budget.tokens_left).then_some(tokens)
        });
        let token = match (ending, &mut budget.ending) {
            (None, Some(known)) if known.is_empty() => return Ok(trie.eos_token()),
            (None, Some(known)) => known.remove(0),
            (ending, known) => {
                *known = ending;
                wanted
            }
        };
        budget.tokens_left = budget.tokens_left.saturating_sub(1);
        budget.written.extend(trie.token(token));
        Ok(token)
    }
}

/// About how many values an ending would make up: those of properties, and empty strings in arrays.
fn values_in(written: &[u8], ending: &[u8]) -> usize {
    let properties = ending.iter().filter(|&&byte| byte == b':').count();
    let json = [written, ending].concat();
    let closes_empty_item = |&at: &usize| {
        matches!(
            json[..=at],
            [.., b'[', b'"', b'"'] | [.., b',', b' ', b'"', b'"']
        )
    };
    properties
        + (written.len()..json.len())
            .filter(closes_empty_item)
            .count()
}

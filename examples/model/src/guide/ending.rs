//! Finds a short way to complete JSON that has been begun.

use anyhow::Result;
use llguidance::Matcher;
use llguidance::toktrie::TokTrie;
use serde_json::Value;

/// The search is greedy, so it must give up at some point.
const MAX_STEPS: usize = 1024;

/// How many bytes to compare where there is a choice. A free string offers hundreds.
const MAX_CHOICES: usize = 16;

/// What to try outside a string: to close, to move on, and then the shortest values.
const BETWEEN_STRINGS: &[u8] = b"}],:0n\"[tf{123456789-.";

/// Whole JSON for a `matcher` that has consumed nothing, within `max_tokens` if that can be found.
///
/// [`find`] takes the first variant that it meets. While the result is too long, this goes through
/// its choices and changes any for which another leads to a shorter one.
pub(super) fn whole(matcher: &Matcher, max_tokens: usize) -> Result<Option<Vec<u8>>> {
    let vocabulary = matcher.tok_env()?;
    let trie = vocabulary.tok_trie();
    let length = |json: &[u8]| trie.greedy_tokenize(json).len();
    let after = |json: &[u8]| {
        let mut matcher = matcher.clone();
        matcher
            .consume_tokens(&trie.greedy_tokenize(json))
            .map(|()| matcher)
    };
    let Some(mut best) = find(matcher.clone(), &[])? else {
        return Ok(None);
    };
    let mut at = 0;
    while at < best.len() && length(&best) > max_tokens {
        let (start, chosen) = (best[..at].to_vec(), best[at]);
        at += 1;
        let mut here = after(&start)?;
        if !here.compute_ff_bytes().is_empty() {
            continue;
        }
        let choices = allowed(&mut here, trie, &start).take(MAX_CHOICES);
        for byte in choices.filter(|&byte| byte != chosen) {
            let mut other = [&start[..], &[byte]].concat();
            if let Some(ending) = find(after(&other)?, &other)? {
                other.extend(ending);
                if length(&other) < length(&best) {
                    best = other;
                }
            }
        }
    }
    Ok(Some(best))
}

/// The bytes that complete `written`, which `matcher` has consumed.
pub(super) fn find(mut matcher: Matcher, written: &[u8]) -> Result<Option<Vec<u8>>> {
    let vocabulary = matcher.tok_env()?;
    let trie = vocabulary.tok_trie();
    let mut json = written.to_vec();
    for _ in 0..MAX_STEPS {
        if matcher.is_stopped() || matcher.is_accepting()? {
            // The grammar allows more than can be parsed, such as 1e999.
            let parses = serde_json::from_slice::<Value>(&json).is_ok();
            return Ok(parses.then(|| json.split_off(written.len())));
        }
        let mut next = matcher.compute_ff_bytes();
        if next.is_empty() {
            next.extend(allowed(&mut matcher, trie, &json).next());
        }
        let tokens = trie.greedy_tokenize(&next);
        if tokens.is_empty() || matcher.consume_tokens(&tokens).is_err() {
            break;
        }
        json.extend(next);
    }
    Ok(None)
}

/// The [`candidates`] that the grammar takes after `json`, which `matcher` has consumed.
fn allowed(matcher: &mut Matcher, trie: &TokTrie, json: &[u8]) -> impl Iterator<Item = u8> {
    candidates(json).into_iter().filter(move |&byte| {
        let token = trie.token_id(&[byte]);
        token.is_some_and(|token| matches!(matcher.validate_tokens(&[token]), Ok(1)))
    })
}

/// The bytes that could come after `json`, with those first that lead soonest to its end.
fn candidates(json: &[u8]) -> Vec<u8> {
    let (open, in_string) = still_open(json);
    if !in_string {
        return BETWEEN_STRINGS.to_vec();
    }
    // Not to repeat a choice gets past a pattern such as `a+b`, and out of a recursive type.
    let mut uses = [0_usize; 256];
    for pair in open.windows(2).filter(|pair| pair.first() == open.last()) {
        uses[usize::from(pair[1])] += 1;
    }
    let mut bytes: Vec<u8> = (b' '..=u8::MAX).collect();
    bytes.sort_by_key(|&byte| (byte != b'"', byte == b'\\', uses[usize::from(byte)]));
    bytes
}

/// `json` without its finished arrays and objects, and whether it ends inside a string.
fn still_open(json: &[u8]) -> (Vec<u8>, bool) {
    let (mut open, mut starts) = (Vec::new(), Vec::new());
    let (mut in_string, mut escaped) = (false, false);
    for &byte in json {
        open.push(byte);
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => starts.push(open.len() - 1),
            b']' | b'}' if !in_string => open.truncate(starts.pop().unwrap_or(0)),
            _ => {}
        }
    }
    (open, in_string)
}

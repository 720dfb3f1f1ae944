//! Splits a text into chunks that fit a token budget.

use std::ops::Range;

use super::Error;

/// What a chunk may end with, best first.
const BOUNDARIES: [&[&str]; 4] = [
    &["\n\n"],
    &[". ", ".\n", "? ", "?\n", "! ", "!\n", "。"],
    &["\n"],
    &[" ", "\t"],
];

/// A little more than English needs, so that the first guess at a chunk is usually too long.
const BYTES_PER_TOKEN: usize = 6;

pub(crate) fn split(
    text: &str,
    max_tokens: usize,
    count_tokens: impl Fn(&str) -> Result<usize, Error>,
) -> Result<Vec<Range<usize>>, Error> {
    let mut chunks = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let end = start + first_chunk(&text[start..], max_tokens, &count_tokens)?.len();
        chunks.push(start..end);
        start = end;
    }
    Ok(chunks)
}

/// Grows a guess until it is too long, then shrinks it until it fits. The last guess is counted
/// as it stands, because a cut can change how the text before it is tokenised.
fn first_chunk(
    text: &str,
    max_tokens: usize,
    count_tokens: impl Fn(&str) -> Result<usize, Error>,
) -> Result<&str, Error> {
    let mut chunk = prefix(text, max_tokens.saturating_mul(BYTES_PER_TOKEN));
    let mut tokens = count_tokens(chunk)?;
    while tokens <= max_tokens && chunk.len() < text.len() {
        chunk = prefix(text, chunk.len() * 2 + char::MAX.len_utf8());
        tokens = count_tokens(chunk)?;
    }
    while tokens > max_tokens {
        let shorter = up_to_boundary(prefix(chunk, chunk.len() * max_tokens / tokens));
        if shorter.len() == chunk.len() {
            return Err(Error::ChunkTooSmall {
                character: chunk.chars().next().unwrap_or_default(),
                max_tokens,
            });
        }
        chunk = shorter;
        tokens = count_tokens(chunk)?;
    }
    Ok(chunk)
}

/// The whole characters in the first `bytes` of the text, and always at least one.
fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text
        .floor_char_boundary(bytes)
        .max(text.ceil_char_boundary(1))]
}

/// Cuts at the best boundary in the second half, since an earlier one would waste the budget.
fn up_to_boundary(text: &str) -> &str {
    let end = BOUNDARIES.iter().find_map(|marks| {
        let ends = marks
            .iter()
            .filter_map(|mark| Some(text.rfind(mark)? + mark.len()));
        ends.max().filter(|&end| end > text.len() / 2)
    });
    &text[..end.unwrap_or(text.len())]
}

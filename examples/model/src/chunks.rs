//! Splits a text into chunks that fit a token budget.

use std::ops::Range;

use text_splitter::{ChunkConfig, TextSplitter, TryChunkSizer};

use super::Error;

struct Counter<F>(F);

impl<F: Fn(&str) -> Result<usize, Error>> TryChunkSizer for Counter<F> {
    type Error = Error;

    fn try_size(&self, chunk: &str) -> Result<usize, Error> {
        (self.0)(chunk)
    }
}

/// The places of chunks that add up to `text`, each of at most `max_tokens` by `count_tokens`.
pub fn split(
    text: &str,
    max_tokens: usize,
    count_tokens: impl Fn(&str) -> Result<usize, Error>,
) -> Result<Vec<Range<usize>>, Error> {
    let config = ChunkConfig::new(max_tokens).with_sizer(Counter(&count_tokens));
    let splitter = TextSplitter::new(config.with_trim(false));
    let range = |found: Result<(usize, &str), Error>| {
        let (start, chunk) = found?;
        // The splitter lets a chunk of one character be too large.
        if count_tokens(chunk)? > max_tokens {
            return Err(Error::ChunkTooSmall {
                character: chunk.chars().next().unwrap_or_default(),
                max_tokens,
            });
        }
        Ok(start..start + chunk.len())
    };
    splitter.try_chunk_indices(text).map(range).collect()
}

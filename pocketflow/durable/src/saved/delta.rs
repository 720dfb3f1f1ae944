//! Text as the parts that it shares with an earlier text, and the rest.

use std::collections::HashMap;

use pocketflow_json::MAX_BYTES;
use serde_json::{Value, json};

use crate::saved::cuts::Cuts;

const CUTS: Cuts = Cuts {
    min: 64,
    bits: 7,
    max: 1024,
};

/// A list of strings, and of the `[start, length]` of bytes in `base`. It is `None` if they share little.
pub(crate) fn delta(base: &str, text: &str) -> Option<Value> {
    let (old, new) = (base.as_bytes(), text.as_bytes());
    let mut places = HashMap::new();
    for (start, chunk) in chunks(old) {
        places.entry(chunk).or_insert(start);
    }
    let (mut parts, mut done, mut shared) = (Vec::new(), 0, 0);
    for (start, chunk) in chunks(new) {
        let Some(&from) = places.get(chunk).filter(|_| start >= done) else {
            continue;
        };
        // A match grows both ways past its chunk, and then shrinks to whole characters.
        let before = common(old[..from].iter().rev(), new[done..start].iter().rev());
        let after = common(old[from..].iter(), new[start..].iter());
        let first = text.ceil_char_boundary(start - before);
        let end = text.floor_char_boundary(start + after);
        if first < end {
            parts.extend((done < first).then(|| json!(text[done..first])));
            parts.push(json!([from + first - start, end - first]));
            (done, shared) = (end, shared + end - first);
        }
    }
    (shared > text.len() / 4).then(|| {
        parts.extend((done < text.len()).then(|| json!(text[done..])));
        parts.into()
    })
}

fn chunks(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    CUTS.split(bytes).scan(0, |end, chunk| {
        *end += chunk.len();
        Some((*end - chunk.len(), chunk))
    })
}

fn common<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// Gives `None` if `delta` does not fit `base`.
pub(crate) fn restore(base: &str, delta: &Value) -> Option<String> {
    let mut text = String::new();
    for part in delta.as_array()? {
        let number = |at: usize| usize::try_from(part[at].as_u64()?).ok();
        let copied = || base.get(number(0)?..)?.get(..number(1)?);
        text.push_str(part.as_str().or_else(copied)?);
        if text.len() > MAX_BYTES {
            return None;
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pocketflow_core::base::Key;

    #[test]
    fn random_edits_come_back_whole_and_cost_about_what_they_add() {
        let mut key = Key::default();
        let mut below = |limit: usize| {
            key = key.derive(b"", 0);
            key.short().unsigned_abs() as usize % limit
        };
        let letters = ['a', 'b', '"', 'é', 'è', '語', '🦀', '🦁'];
        let mut base: String = (0..4000).map(|_| letters[below(8)]).collect();
        for _ in 0..200 {
            let mut text = base.clone();
            for _ in 0..3 {
                let at = text.floor_char_boundary(below(text.len()));
                let cut = text.floor_char_boundary(at + below(20));
                let added: String = (0..below(10)).map(|_| letters[below(8)]).collect();
                text.replace_range(at..cut, &added);
            }
            let delta = delta(&base, &text).unwrap();
            assert!(delta.to_string().len() < 1500, "{delta}");
            assert_eq!(restore(&base, &delta).as_ref(), Some(&text));
            base = text;
        }
    }
}

//! Finds what a model probably meant by text that is not in a file.

use std::collections::HashSet;
use std::time::Duration;

use similar::TextDiff;

/// The lines of `text` that are most like `wanted`, and the number of the first.
pub fn closest(text: &str, wanted: &str) -> Option<(usize, String)> {
    let lines: Vec<&str> = text.lines().collect();
    let height = wanted.lines().count().min(lines.len()).max(1);

    // A diff at every line would be slow, so pairs of bytes in common make a short list.
    let pairs: HashSet<&[u8]> = wanted.as_bytes().windows(2).collect();
    let in_common = |line: &str| {
        line.as_bytes()
            .windows(2)
            .filter(|pair| pairs.contains(pair))
            .count()
    };
    let counts: Vec<_> = lines
        .iter()
        .map(|line| (in_common(line), line.len()))
        .collect();
    let mut places: Vec<(usize, f32)> = counts
        .windows(height)
        .map(|window| {
            let common: usize = window.iter().map(|line| line.0).sum();
            let length: usize = window.iter().map(|line| line.1).sum();
            common.min(wanted.len()) as f32 / (length + wanted.len()) as f32
        })
        .enumerate()
        .collect();
    places.sort_by(|a, b| b.1.total_cmp(&a.1));

    let scored = places.iter().take(10).map(|&(start, _)| {
        let found = lines[start..start + height].join("\n");
        let mut config = TextDiff::configure();
        let ratio = config
            .timeout(Duration::from_millis(200))
            .diff_chars(wanted, found.as_str())
            .ratio();
        (ratio, start + 1, found)
    });
    scored
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, line, found)| (line, found))
}

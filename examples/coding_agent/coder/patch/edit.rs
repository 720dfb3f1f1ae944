//! Replaces text, whichever line endings it has, and shows the change.

use std::path::Path;

use anyhow::{bail, ensure};
use similar::{DiffTag, TextDiff};

use super::closest::closest;

/// `before`, with the one place that holds `old` changed to `new`.
pub fn replace(before: &str, old: &str, new: &str) -> anyhow::Result<String> {
    let [text, old, new] = [before, old, new].map(with_line_feeds);
    ensure!(old != new, "old_text and new_text are the same");
    ensure!(
        !old.is_empty() || text.is_empty(),
        "the file exists, so old_text cannot be empty"
    );
    let (Some(first), Some(last)) = (text.find(&old), text.rfind(&old)) else {
        match closest(&text, &old) {
            Some((line, found)) => {
                bail!("old_text is not in the file. The closest text is at line {line}:\n{found}")
            }
            None => bail!("old_text is not in the file, which is empty"),
        }
    };
    // Comparing the ends also catches matches that overlap.
    let line = |at| text[..at].matches('\n').count() + 1;
    ensure!(
        first == last,
        "old_text is in the file more than once, first at line {} and last at line {}; \
         add some of the text around it",
        line(first),
        line(last)
    );
    Ok(restore_endings(
        before,
        &text,
        &text.replacen(&old, &new, 1),
    ))
}

/// An unchanged line keeps its own ending, and a new one takes that of the line in its place.
fn restore_endings(before: &str, text: &str, edited: &str) -> String {
    let (original, old, new) = (lines(before), lines(text), lines(edited));
    let mut after = String::new();
    for change in TextDiff::from_slices(&old, &new).ops() {
        let (tag, from, to) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            after += &original[from].concat();
            continue;
        }
        let up_to_here = original.iter().take(from.start + 1);
        let nearest = up_to_here.rev().find(|line| line.ends_with('\n'));
        let is_crlf = nearest.is_some_and(|line| line.ends_with("\r\n"));
        after += &new[to]
            .concat()
            .replace('\n', if is_crlf { "\r\n" } else { "\n" });
    }
    after
}

/// A unified diff, whose lines end only at line feeds.
pub fn diff(path: &Path, before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(with_line_feeds);
    let (old, new) = (lines(&before), lines(&after));
    let mut shown = format!("--- {path:?}\n+++ {path:?}");
    for hunk in TextDiff::from_slices(&old, &new)
        .unified_diff()
        .iter_hunks()
    {
        shown += &format!("\n{}", hunk.header());
        for change in hunk.iter_changes() {
            let (tag, line) = (change.tag(), change.value());
            shown += &match line.strip_suffix('\n') {
                Some(line) => format!("\n{tag}{line}"),
                None => format!("\n{tag}{line}\n\\ No newline at end of file"),
            };
        }
    }
    shown
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

//! The node that judges a draft.

use std::collections::HashSet;

use pocketflow::prelude::*;

use crate::job::{Document, Draft, Update};

/// A shorter phrase, such as a name, may well come twice in a good summary.
const LONG_PHRASE_WORDS: usize = 6;

#[derive(Action)]
pub enum Verdict {
    Accept,
    Retry,
    GiveUp,
}

pub fn check(document: &mut Document, cx: &NodeContext) -> Verdict {
    let Some(reason) = flaw(&document.draft, document.max_words) else {
        cx.emit(Update::Accepted {
            summary: document.draft.text.clone(),
        });
        return Verdict::Accept;
    };
    cx.emit(Update::Rejected {
        round: document.rounds,
        max_rounds: document.max_rounds,
        reason,
    });
    if document.rounds < document.max_rounds {
        Verdict::Retry
    } else {
        Verdict::GiveUp
    }
}

fn flaw(draft: &Draft, max_words: usize) -> Option<String> {
    let lowercase = draft.text.to_lowercase();
    let words: Vec<_> = lowercase
        .split_whitespace()
        .map(|word| word.trim_matches(|character: char| !character.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        Some("it is empty".to_owned())
    } else if let Some(phrase) = repeated_phrase(&words) {
        Some(format!("it repeats \"{}\"", phrase.join(" ")))
    } else if draft.cut_off {
        Some("it ran on until it was cut off".to_owned())
    } else if words.len() > max_words {
        Some(format!(
            "it has {} words, and the limit is {max_words}",
            words.len()
        ))
    } else {
        None
    }
}

/// Finds a word thrice in a row, a short phrase twice in a row, or a long one twice anywhere.
fn repeated_phrase<'w>(words: &'w [&'w str]) -> Option<&'w [&'w str]> {
    let in_a_row = |length: usize| {
        let times = if length == 1 { 3 } else { 2 };
        let mut runs = words.windows(length * times);
        let run = runs.find(|run| run.chunks(length).all(|phrase| phrase == &run[..length]))?;
        Some(&run[..length])
    };
    let mut seen = HashSet::new();
    (1..LONG_PHRASE_WORDS).find_map(in_a_row).or_else(|| {
        words
            .windows(LONG_PHRASE_WORDS)
            .find(|&phrase| !seen.insert(phrase))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flaw_in(text: &str, cut_off: bool) -> Option<String> {
        let text = text.to_owned();
        flaw(&Draft { text, cut_off }, 20)
    }

    fn words(count: usize) -> String {
        (0..count).map(|number| format!("w{number} ")).collect()
    }

    #[test]
    fn a_flaw_is_named_whatever_the_case_and_punctuation() {
        for (text, reason) in [
            ("", "it is empty"),
            ("...", "it is empty"),
            ("\" - \"", "it is empty"),
            (&words(21), "it has 21 words, and the limit is 20"),
            ("It is old, old, old.", r#"it repeats "old""#),
            (
                "Work starts soon. Work starts soon!",
                r#"it repeats "work starts soon""#,
            ),
            (
                "The town will pay the bill, and then the town will pay the bill.",
                r#"it repeats "the town will pay the bill""#,
            ),
        ] {
            assert_eq!(flaw_in(text, false).unwrap(), reason);
        }
        let cut_off = flaw_in("The council", true);
        assert_eq!(cut_off.unwrap(), "it ran on until it was cut off");
    }

    #[test]
    fn a_draft_may_reach_the_word_limit_and_use_a_word_or_a_name_again() {
        let prose =
            "The Port Averil town council said that the Port Averil town council had had enough.";
        assert_eq!(flaw_in(prose, false), None);
        assert_eq!(flaw_in(&words(20), false), None);
    }
}

//! What differs between two states. Equal parts are passed over as text, so it is quick.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::parts::{Parts, parts};
use super::tree::tree;

const MAX_CHANGES: usize = 60;
const MAX_DEPTH: usize = 128;

/// A shorter text is shown whole, before and after.
const LONG_TEXT_BYTES: usize = 160;
const CONTEXT_BYTES: usize = 80;
const MAX_PASSAGE_BYTES: usize = 4_000;

/// The first changes, each with the keys that lead to it, and how many there are in all.
pub fn changes(before: &str, after: &str) -> Value {
    let mut diff = Diff::default();
    diff.compare(before, after);
    json!({ "changes": diff.shown, "count": diff.count })
}

#[derive(Default)]
struct Diff {
    at: Vec<Value>,
    shown: Vec<Value>,
    count: usize,
}

impl Diff {
    fn note(&mut self, describe: impl FnOnce() -> Value) {
        self.count += 1;
        if self.shown.len() < MAX_CHANGES {
            let mut change = describe();
            change["at"] = self.at.clone().into();
            self.shown.push(change);
        }
    }

    fn replaced(&mut self, before: Option<&str>, after: Option<&str>) {
        let show = |json| tree(json, 0);
        self.note(|| json!({ "before": before.map(show), "after": after.map(show) }));
    }

    fn inside(&mut self, key: impl Into<Value>, before: Option<&str>, after: Option<&str>) {
        self.at.push(key.into());
        match before.zip(after) {
            Some((before, after)) if self.at.len() < MAX_DEPTH => self.compare(before, after),
            _ => self.replaced(before, after),
        }
        self.at.pop();
    }

    fn compare(&mut self, before: &str, after: &str) {
        if before == after {
            return;
        }
        match (parts(before), parts(after)) {
            (Parts::Object(old), Parts::Object(new)) => self.fields(&old, &new),
            (Parts::Array(old), Parts::Array(new)) => self.items(&old, &new),
            (Parts::Text(old), Parts::Text(new)) if old.len().min(new.len()) > LONG_TEXT_BYTES => {
                self.note(|| json!({ "passage": passage(&old, &new) }));
            }
            _ => self.replaced(Some(before), Some(after)),
        }
    }

    fn fields(&mut self, old: &[(String, &str)], new: &[(String, &str)]) {
        let before: HashMap<_, _> = old.iter().map(|(name, json)| (name, *json)).collect();
        let kept: HashSet<_> = new.iter().map(|(name, _)| name).collect();
        for (name, after) in new {
            self.inside(name.as_str(), before.get(name).copied(), Some(after));
        }
        for (name, before) in old.iter().filter(|(name, _)| !kept.contains(name)) {
            self.inside(name.as_str(), Some(before), None);
        }
    }

    /// Equal ends are set aside, so that one item put in or taken out is one change.
    fn items(&mut self, old: &[&str], new: &[&str]) {
        let (start, end) = equal_ends(old, new);
        let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
        for at in start..old.len().max(new.len()) {
            self.inside(at, old.get(at).copied(), new.get(at).copied());
        }
    }
}

/// How many items are equal at the start, and then at the end.
fn equal_ends<T: PartialEq>(old: &[T], new: &[T]) -> (usize, usize) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let backwards = old[start..].iter().rev().zip(new[start..].iter().rev());
    (start, backwards.take_while(|(a, b)| a == b).count())
}

/// What was removed from a long text and what was added, between a little of what stayed.
fn passage(old: &str, new: &str) -> Value {
    let (start, end) = equal_ends(old.as_bytes(), new.as_bytes());
    let start = new.floor_char_boundary(start);
    let end = new.len() - new.ceil_char_boundary(new.len() - end);
    let cut = |text: &str, most| match text.len() > most {
        true => format!("{}…", &text[..text.floor_char_boundary(most)]),
        false => text.to_owned(),
    };
    let lead = new.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES));
    json!({
        "lead": format!("{}{}", if lead > 0 { "…" } else { "" }, &new[lead..start]),
        "removed": cut(&old[start..old.len() - end], MAX_PASSAGE_BYTES),
        "added": cut(&new[start..new.len() - end], MAX_PASSAGE_BYTES),
        "tail": cut(&new[new.len() - end..], CONTEXT_BYTES),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_put_in_front_is_one_change() {
        let diff = changes(r#"{"a":[2,3],"b":1}"#, r#"{"b":1,"a":[1,2,3]}"#);
        assert_eq!(diff["count"], 1);
        assert_eq!(diff["changes"][0]["at"], json!(["a", 0]));
        assert_eq!(diff["changes"][0]["before"], Value::Null);
    }

    #[test]
    fn a_removed_field_has_no_after() {
        let change = &changes(r#"{"a":1}"#, "{}")["changes"][0];
        assert_eq!(
            (&change["before"]["text"], &change["after"]),
            (&json!("1"), &Value::Null)
        );
    }

    #[test]
    fn a_long_text_is_cut_between_letters_that_share_bytes() {
        let text = |letter| json!(format!("{0}{letter}{0}", "é".repeat(100))).to_string();
        for (old, new) in [("é", "è"), ("é", "ĩ"), ("", "é")] {
            let passage = &changes(&text(old), &text(new))["changes"][0]["passage"];
            assert_eq!(
                (&passage["removed"], &passage["added"]),
                (&json!(old), &json!(new))
            );
        }
    }

    #[test]
    fn many_changes_are_counted_and_few_are_shown() {
        let diff = changes("[]", &json!(vec![0; 1000]).to_string());
        assert_eq!(diff["count"], 1000);
        assert_eq!(diff["changes"].as_array().unwrap().len(), MAX_CHANGES);
    }
}

//! Saying where two values differ, as when a recording lacks a call and has only one that is near it.

use std::fmt;
use std::sync::Arc;

use pocketflow_core::base::{Json, NodePath};
use serde_json::Value;

use crate::draft::{Draft, node_at};
use crate::interruptions::called_with;

/// How many characters to show before a difference, and from it on.
const SHOWN: (usize, usize) = (30, 60);

/// The first place at which two values differ, and a short excerpt of each there.
pub struct Difference {
    /// Such as `input.items[2].name`.
    pub place: String,
    pub now: String,
    pub then: String,
}

impl Difference {
    /// `name` is what the whole values are called.
    pub fn of(name: &str, now: &Value, then: &Value) -> Self {
        let mut place = name.to_owned();
        let (now, then) = first_difference(Some(now), Some(then), &mut place);
        let (now, then) = excerpts(now, then);
        Self { place, now, then }
    }
}

/// A call that a recording lacks. The search for the nearest is left until it is shown.
pub(crate) struct Lack {
    pub(crate) node: NodePath,
    pub(crate) input: Json,
    pub(crate) entries: Arc<Vec<Arc<Draft>>>,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = (self.entries.iter())
            .filter_map(|entry| Some((entry, called_with(entry)?)))
            .filter(|(entry, _)| node_at(entry.path()) == self.node);
        let nearest = inputs
            .min_by_key(|(entry, input)| (distance(input, &self.input), entry.call.is_none()));
        let Some((entry, recorded)) = nearest else {
            return f.write_str("it has no call of this node");
        };
        if *recorded == self.input {
            return f.write_str(match entry.call {
                Some(_) => "each recorded call with this input has been used",
                None => "the recorded call with this input never ended",
            });
        }
        let value = |json: &str| serde_json::from_str(json).unwrap_or(Value::Null);
        let Difference { place, now, then } =
            Difference::of("input", &value(&self.input), &value(recorded));
        write!(
            f,
            "`{place}` is {now}, but the nearest recorded call, at `{}`, has {then}",
            entry.path()
        )
    }
}

impl fmt::Debug for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Lack {}

fn shared<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// How many bytes of the two lie between the start and the end that they share.
fn distance(a: &str, b: &str) -> usize {
    let start = shared(a.bytes(), b.bytes());
    let end = shared(a.bytes().skip(start).rev(), b.bytes().skip(start).rev());
    a.len() + b.len() - 2 * (start + end)
}

type Part<'a> = Option<&'a Value>;

/// The innermost parts that differ first. The way to them is added to `place`.
fn first_difference<'a>(a: Part<'a>, b: Part<'a>, place: &mut String) -> (Part<'a>, Part<'a>) {
    let inner = match (a, b) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            let name = a
                .keys()
                .chain(b.keys())
                .find(|name| a.get(*name) != b.get(*name));
            name.map(|name| (format!(".{name}"), a.get(name), b.get(name)))
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            let at = shared(a.iter(), b.iter());
            Some((format!("[{at}]"), a.get(at), b.get(at)))
        }
        _ => None,
    };
    let Some((step, a, b)) = inner else {
        return (a, b);
    };
    place.push_str(&step);
    first_difference(a, b, place)
}

/// Each as JSON, cut to the characters around their first difference.
fn excerpts(a: Part<'_>, b: Part<'_>) -> (String, String) {
    let [a, b] = [a, b].map(|part| part.map_or("nothing".to_owned(), Value::to_string));
    let skipped = shared(a.chars(), b.chars()).saturating_sub(SHOWN.0);
    let excerpt = |text: &str| {
        let mut rest = text.chars().skip(skipped);
        let shown: String = rest.by_ref().take(SHOWN.0 + SHOWN.1).collect();
        let dots = |is_cut| if is_cut { "…" } else { "" };
        format!(
            "{}{shown}{}",
            dots(skipped > 0),
            dots(rest.next().is_some())
        )
    };
    (excerpt(&a), excerpt(&b))
}

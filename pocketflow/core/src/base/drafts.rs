//! The paths whose output may yet be discarded.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

/// Some of a run's work, by its path.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// The work at this path, and all inside it.
    At(&'a str),
    /// Only the work inside it.
    Inside(&'a str),
}

impl Part<'_> {
    pub const ALL: Self = Self::At("");
}

/// A draft is what a path has emitted since its last `Finished`.
#[derive(Default)]
pub struct Drafts(BTreeMap<String, Draft>);

#[derive(Clone, Copy, PartialEq)]
enum Draft {
    Open,
    /// The work is saved, and so will not emit again, though its step has yet to finish.
    Saved {
        has_output: bool,
    },
}

impl Drafts {
    pub fn note_output(&mut self, path: &str) {
        match self.0.get_mut(path) {
            Some(Draft::Saved { has_output }) => *has_output = true,
            Some(Draft::Open) => {}
            None => _ = self.0.insert(path.to_owned(), Draft::Open),
        }
    }

    /// Notes that the work at `path` is saved, so that its output stays whatever becomes of its step.
    pub fn note_saved(&mut self, path: &str) {
        let has_output = self.finish(path);
        // An item has no `post` that could still emit.
        if has_output || !path.ends_with(']') {
            self.0.insert(path.to_owned(), Draft::Saved { has_output });
        }
    }

    /// The same for work that an earlier driver has saved, which may have emitted then.
    pub fn note_recalled(&mut self, path: &str) {
        self.finish(path);
        (self.0).insert(path.to_owned(), Draft::Saved { has_output: true });
    }

    /// Notes that the step at `path` has finished, and gives whether anything in it had emitted.
    #[inline]
    pub fn finish(&mut self, path: &str) -> bool {
        let has_output = |(_, draft): &_| *draft != Draft::Saved { has_output: false };
        !self.0.is_empty() && self.take(Part::At(path)).iter().any(has_output)
    }

    /// Gives the paths whose output no longer counts, now that this `part` of the work is lost.
    pub fn discard(&mut self, part: Part<'_>) -> Vec<String> {
        let drafts = self.take(part).into_iter();
        Vec::from_iter(drafts.filter_map(|(path, draft)| (draft == Draft::Open).then_some(path)))
    }

    /// The paths that would be discarded if the run died now.
    pub fn open(&self) -> impl Iterator<Item = &str> {
        let open = self.0.iter().filter(|(_, draft)| **draft == Draft::Open);
        open.map(|(path, _)| path.as_str())
    }

    fn take(&mut self, part: Part<'_>) -> Vec<(String, Draft)> {
        let (Part::At(outer) | Part::Inside(outer)) = part;
        let is_in_part = |rest: &str| match rest.is_empty() {
            true => matches!(part, Part::At(_)),
            false => outer.is_empty() || rest.starts_with(['/', '[']),
        };
        let later = self.0.range::<str, _>((Included(outer), Unbounded));
        let paths: Vec<String> = (later.map(|(path, _)| path))
            .take_while(|path| path.starts_with(outer))
            .filter(|path| is_in_part(&path[outer.len()..]))
            .cloned()
            .collect();
        Vec::from_iter(paths.iter().filter_map(|path| self.0.remove_entry(path)))
    }
}

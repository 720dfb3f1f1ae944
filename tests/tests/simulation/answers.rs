//! Which gates count as answered, when a drive may have stopped before it saved an answer.

use std::collections::HashSet;

#[derive(Default)]
pub struct Answers {
    given: HashSet<String>,
    /// These may never have been saved, so their questions may come back.
    unconfirmed: HashSet<String>,
    /// These stand until their `post` runs, which in a fan-out may be several drives later.
    bad: HashSet<String>,
    ever_given: HashSet<String>,
    ever_bad: HashSet<String>,
}

impl Answers {
    pub fn note(&mut self, name: &str, is_confirmed: bool, is_bad: bool) {
        self.given.insert(name.to_owned());
        self.unconfirmed
            .extend((!is_confirmed).then(|| name.to_owned()));
        self.bad.extend(is_bad.then(|| name.to_owned()));
        self.ever_given.insert(name.to_owned());
        self.ever_bad.extend(is_bad.then(|| name.to_owned()));
    }

    /// A failover may lose any answer, and may bring back one that was refused.
    pub fn doubt_all(&mut self) {
        self.given.clone_from(&self.ever_given);
        self.unconfirmed.clone_from(&self.ever_given);
        self.bad.clone_from(&self.ever_bad);
    }

    /// Takes back the answer to a question that is open, unless the run had to keep that answer.
    pub fn note_open(&mut self, name: &str) {
        if self.unconfirmed.remove(name) | self.bad.remove(name) {
            self.given.remove(name);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains(name)
    }

    pub fn has_bad_one(&self) -> bool {
        !self.bad.is_empty()
    }
}

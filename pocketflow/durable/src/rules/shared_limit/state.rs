//! What a limit's row holds, and its JSON.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde_json::json;

/// The digest of a group's name.
pub(crate) type Group = i64;

/// The numbers of a limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    pub(crate) at_once: Option<u32>,
    /// The most tries in a window, by its length in nanoseconds.
    pub(crate) rates: BTreeMap<i64, u32>,
}

impl Terms {
    /// Makes these at least as strict as the `other`.
    pub(crate) fn tighten(&mut self, other: &Self) {
        self.at_once = self.at_once.into_iter().chain(other.at_once).min();
        for (&window, &most) in &other.rates {
            let own = self.rates.entry(window).or_insert(most);
            *own = most.min(*own);
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct State {
    /// Those that hold or want a permit, by their numbers.
    pub(super) users: BTreeMap<i64, User>,
    /// The groups that wait. The first gets the next permit.
    pub(super) line: VecDeque<Turn>,
    /// For each length of window, when tries have begun and how many, oldest first.
    pub(super) uses: BTreeMap<i64, Vec<(i64, u64)>>,
    /// When a permit was last handed out.
    pub(super) last_offer: i64,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct User {
    pub(super) driver: i64,
    /// When it last wrote.
    pub(super) heard: i64,
    pub(super) terms: Terms,
    pub(super) held: u32,
    pub(super) unstarted: u32,
    /// Its tries before this number have been counted.
    pub(super) started: u64,
    /// The permits that it has yet to collect.
    pub(super) offered: BTreeMap<Group, u32>,
}

/// A group's place in the line.
#[derive(Clone, PartialEq)]
pub(super) struct Turn {
    pub(super) group: Group,
    /// How often the first of `waiting` has been passed over.
    pub(super) overtakes: u32,
    /// Each user with tries of this group, and how many.
    pub(super) waiting: VecDeque<(i64, u32)>,
}

impl User {
    pub(super) fn offers(&self) -> i64 {
        self.offered.values().copied().map(i64::from).sum()
    }

    pub(super) fn silence(&self, now: i64) -> Duration {
        Duration::from_nanos(now.abs_diff(self.heard))
    }
}

impl State {
    pub(super) fn to_text(&self) -> String {
        let user = |(id, user): (_, &User)| {
            let terms = (user.terms.at_once, &user.terms.rates);
            let counts = (user.held, user.unstarted, user.started);
            json!([id, user.driver, user.heard, terms, counts, user.offered])
        };
        let turn = |turn: &Turn| json!([turn.group, turn.overtakes, turn.waiting]);
        let users: Vec<_> = self.users.iter().map(user).collect();
        let line: Vec<_> = self.line.iter().map(turn).collect();
        json!([users, line, self.uses, self.last_offer]).to_string()
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (users, line, uses, last_offer): (Vec<_>, Vec<_>, _, _) =
            serde_json::from_str(text).ok()?;
        let user = |(id, driver, heard, (at_once, rates), (held, unstarted, started), offered)| {
            let user = User {
                driver,
                heard,
                terms: Terms { at_once, rates },
                held,
                unstarted,
                started,
                offered,
            };
            (id, user)
        };
        let turn = |(group, overtakes, waiting)| Turn {
            group,
            overtakes,
            waiting,
        };
        Some(Self {
            users: users.into_iter().map(user).collect(),
            line: line.into_iter().map(turn).collect(),
            uses,
            last_offer,
        })
    }
}

//! Who gets the permits of a limit that processes share.
//!
//! A limit is one row. Each open store that uses it is a *user*, which now and then sends a
//! [`Report`] of all that it holds and wants. A report replaces the last one, so it may be repeated
//! when its reply is lost. Whoever reports also hands out what is free: it gets its own share at
//! once, and leaves that of other users as offers, which they collect with their next report.

mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::state::{Group, Terms};
use self::state::{State, Turn, User};
use crate::rules::time::{between, later};

/// A user that has been silent for this long loses its place in the line, but not its permits.
const SILENT_AFTER: Duration = Duration::from_secs(5);

/// How often a user that waits, and one that only holds permits, writes that it is still there.
const WAITING_HEARTBEAT: Duration = Duration::from_secs(1);
const HOLDING_HEARTBEAT: Duration = Duration::from_secs(60);

/// How often a row is checked for whether it can go.
const REVIEW_INTERVAL: Duration = Duration::from_secs(60);

const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(500);

/// A permit that is offered to another process lies unused until that one looks. So the user that
/// reports may go ahead of others of the same group, this many times in a row.
const MAX_OVERTAKES: u32 = 3;

/// A window's uses are counted in this many parts, each with the time of its last use.
const PARTS_OF_A_WINDOW: i64 = 64;

/// All that one user holds and wants of one limit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    /// The row's name.
    pub(crate) name: Arc<str>,
    pub(crate) user: i64,
    pub(crate) terms: Terms,
    pub(crate) held: u32,
    /// Those of the permits held whose tries have not begun. A rate counts a try from the report
    /// that says it has, so a slow reply cannot push two tries into one window.
    pub(crate) unstarted: u32,
    /// The numbers of the tries that have begun since the last report that had a reply.
    pub(crate) started: Range<u64>,
    /// How many tries wait in each group. New groups join the line in this order.
    pub(crate) waiting: Vec<(Group, u32)>,
}

/// The reply to a [`Report`].
#[derive(Debug)]
pub(crate) enum Allowance {
    Settled {
        granted: BTreeMap<Group, u32>,
        /// When to report again, if the user has no news before then.
        report_in: Duration,
    },
    /// The report may not have been saved, and is to be sent again.
    Unsettled,
    /// The row cannot be read.
    Damaged,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LimitRow {
    pub(crate) state: String,
    /// From then on, any store that settles other limits settles this one too, so that it goes
    /// once it is idle.
    pub(crate) review_at: i64,
}

/// What a store knows besides the row.
pub(crate) struct Surroundings<'a> {
    pub(crate) now: i64,
    /// The number of this store's lease.
    pub(crate) driver: i64,
    /// Whether a user lives, given the number of its lease and for how long it has been silent.
    pub(crate) is_alive: &'a dyn Fn(i64, Duration) -> bool,
}

/// How many rows that are due for review a store reads, besides one for each report.
pub(crate) const REVIEWED_AT_ONCE: usize = 16;

/// Gives what the row is to be, or `None` if there is to be none. Without a `report`, it only tidies.
pub(crate) fn settle(
    row: Option<&LimitRow>,
    report: Option<&Report>,
    around: &Surroundings<'_>,
) -> (Option<LimitRow>, Allowance) {
    let now = around.now;
    let review_at = row.map(|row| row.review_at).filter(|at| *at > now);
    let before = match row.map(|row| State::parse(&row.state)) {
        // Nobody knows what it has given out, so it gives nothing until its review.
        Some(None) if review_at.is_some() => return (row.cloned(), Allowance::Damaged),
        parsed => parsed.flatten().unwrap_or_default(),
    };
    let mut state = before.clone();
    state.forget_old_uses(now);
    if let Some(report) = report {
        state.take_in(report, around);
    }
    state.drop_absent(report.map(|report| report.user), around);
    let allowance = report.map_or(Allowance::Unsettled, |report| {
        let granted = state.serve(report, now);
        let has_changed = state != before;
        state.note_heard(report.user, has_changed, now);
        let report_in = state.report_in(report.user, now);
        Allowance::Settled { granted, report_in }
    });
    let row = (!state.users.is_empty() || !state.uses.is_empty()).then(|| LimitRow {
        state: state.to_text(),
        review_at: review_at.unwrap_or_else(|| later(now, REVIEW_INTERVAL)),
    });
    (row, allowance)
}

/// How much of a limit is in use, by its row's `state`. It is `None` if that cannot be read.
#[cfg(feature = "inspect")]
pub(crate) fn usage(state: &str, now: i64) -> Option<serde_json::Value> {
    let mut state = State::parse(state)?;
    state.forget_old_uses(now);
    let terms = state.terms();
    let rate = |(window, uses): (&i64, &Vec<(i64, u64)>)| {
        let used: u64 = uses.iter().map(|(_, count)| count).sum();
        serde_json::json!({ "seconds": *window as f64 / 1e9, "used": used, "most": terms.rates.get(window) })
    };
    let waiting = state.line.iter().flat_map(|turn| &turn.waiting);
    Some(serde_json::json!({
        "held": state.users.values().map(|user| u64::from(user.held)).sum::<u64>(),
        "at_once": terms.at_once,
        "waiting": waiting.map(|(_, tries)| u64::from(*tries)).sum::<u64>(),
        "rates": Vec::from_iter(state.uses.iter().map(rate)),
    }))
}

impl State {
    fn terms(&self) -> Terms {
        let mut terms = Terms::default();
        (self.users.values()).for_each(|user| terms.tighten(&user.terms));
        terms
    }

    fn forget_old_uses(&mut self, now: i64) {
        self.uses.retain(|window, parts| {
            parts.retain_mut(|(time, _)| {
                // The clock may have been set back.
                *time = now.min(*time);
                time.saturating_add(*window) > now
            });
            !parts.is_empty()
        });
    }

    fn count_uses(&mut self, count: u64, terms: &Terms, now: i64) {
        for &window in terms.rates.keys().filter(|_| count > 0) {
            let part_of = |time: i64| time / (window / PARTS_OF_A_WINDOW + 1);
            let parts = self.uses.entry(window).or_default();
            let earlier = parts.pop_if(|(time, _)| part_of(*time) == part_of(now));
            parts.push((now, count + earlier.map_or(0, |(_, count)| count)));
        }
    }

    /// Puts the report in place of the user's last. It keeps the offers that it still wants.
    fn take_in(&mut self, report: &Report, around: &Surroundings<'_>) {
        let mut terms = self.terms();
        terms.tighten(&report.terms);
        let old = self.users.remove(&report.user).unwrap_or_default();
        let Range { start, end } = report.started;
        let counted = Some(old.started).filter(|counted| (start..=end).contains(counted));
        self.count_uses(end - counted.unwrap_or(start), &terms, around.now);
        let still_wanted =
            |&(group, wanted): &(Group, u32)| Some((group, wanted.min(*old.offered.get(&group)?)));
        let user = User {
            driver: around.driver,
            heard: old.heard,
            terms: report.terms.clone(),
            held: report.held,
            unstarted: report.unstarted,
            started: end,
            offered: report.waiting.iter().filter_map(still_wanted).collect(),
        };
        if report.held > 0 || !report.waiting.is_empty() {
            self.users.insert(report.user, user);
        }
    }

    /// Takes back the permits of dead users, and the offers and places of silent ones.
    fn drop_absent(&mut self, reporter: Option<i64>, around: &Surroundings<'_>) {
        let (terms, mut maybe_started, mut present) = (self.terms(), 0, Vec::new());
        self.users.retain(|&id, user| {
            let silence = user.silence(around.now);
            if Some(id) != reporter && !(around.is_alive)(user.driver, silence) {
                maybe_started += u64::from(user.unstarted);
                return false;
            }
            if Some(id) == reporter || silence < SILENT_AFTER {
                present.push(id);
                return true;
            }
            user.offered.clear();
            user.held > 0
        });
        self.count_uses(maybe_started, &terms, around.now);
        self.line.retain_mut(|turn| {
            turn.waiting.retain(|(id, _)| present.contains(id));
            !turn.waiting.is_empty()
        });
    }

    /// How many more permits `at_once` allows. It is below zero if too many are out.
    fn room_at_once(&self, terms: &Terms) -> i64 {
        let out = |user: &User| i64::from(user.held) + user.offers();
        let out: i64 = self.users.values().map(out).sum();
        terms.at_once.map_or(i64::MAX, |most| i64::from(most) - out)
    }

    fn room_in_window(&self, window: i64, most: u32) -> i64 {
        let coming = |user: &User| i64::from(user.unstarted) + user.offers();
        let used = self.uses.get(&window).into_iter().flatten();
        let used: u64 = used.map(|(_, count)| count).sum();
        i64::from(most) - used.cast_signed() - self.users.values().map(coming).sum::<i64>()
    }

    fn room(&self) -> i64 {
        let terms = self.terms();
        let rooms = (terms.rates.iter()).map(|(window, most)| self.room_in_window(*window, *most));
        rooms.fold(self.room_at_once(&terms), i64::min)
    }

    /// Hands out what is free, and gives the reporter's share.
    fn serve(&mut self, report: &Report, now: i64) -> BTreeMap<Group, u32> {
        // Stricter numbers have come, or permits that were given up for lost.
        if self.room() < 0 {
            (self.users.values_mut()).for_each(|user| user.offered.clear());
        }
        self.line_up(report);
        for _ in 0..self.room() {
            let Some((group, id)) = self.next_in_line(report.user) else {
                break;
            };
            if let Some(user) = self.users.get_mut(&id) {
                *user.offered.entry(group).or_default() += 1;
            }
            self.last_offer = now;
        }
        let Some(user) = self.users.get_mut(&report.user) else {
            return BTreeMap::new();
        };
        let count: u32 = user.offered.values().sum();
        user.held += count;
        user.unstarted += count;
        std::mem::take(&mut user.offered)
    }

    /// Writes what the reporter wants beyond its offers into the line, where it keeps its places.
    fn line_up(&mut self, report: &Report) {
        let reporter = report.user;
        let offers = |group| self.users.get(&reporter)?.offered.get(&group);
        let beyond_offers = |&(group, wanted): &(Group, u32)| {
            Some((group, wanted - offers(group).unwrap_or(&0))).filter(|want| want.1 > 0)
        };
        let mut wants: Vec<_> = report.waiting.iter().filter_map(beyond_offers).collect();
        self.line.retain_mut(|turn| {
            let want = wants.extract_if(.., |want| want.0 == turn.group).next();
            let place = turn.waiting.iter().position(|(id, _)| *id == reporter);
            match (want, place) {
                (Some((_, count)), Some(place)) => turn.waiting[place].1 = count,
                (Some((_, count)), None) => turn.waiting.push_back((reporter, count)),
                (None, _) => turn.waiting.retain(|(id, _)| *id != reporter),
            }
            !turn.waiting.is_empty()
        });
        self.line.extend(wants.iter().map(|&(group, count)| Turn {
            group,
            overtakes: 0,
            waiting: [(reporter, count)].into(),
        }));
    }

    /// Takes one want off the line, and sends its group and its user to the back.
    fn next_in_line(&mut self, reporter: i64) -> Option<(Group, i64)> {
        let mut turn = self.line.pop_front()?;
        let own_place = turn.waiting.iter().position(|(id, _)| *id == reporter);
        let place = own_place.filter(|_| turn.overtakes < MAX_OVERTAKES);
        let place = place.unwrap_or(0);
        turn.overtakes = if place > 0 { turn.overtakes + 1 } else { 0 };
        let (group, (id, count)) = (turn.group, turn.waiting.remove(place)?);
        if count > 1 {
            turn.waiting.push_back((id, count - 1));
        }
        if !turn.waiting.is_empty() {
            self.line.push_back(turn);
        }
        Some((group, id))
    }

    fn is_waiting(&self, user: i64) -> bool {
        let mut waiting = self.line.iter().flat_map(|turn| &turn.waiting);
        waiting.any(|(id, _)| *id == user)
    }

    /// Most reports change nothing, and need no write unless a heartbeat is due.
    fn note_heard(&mut self, id: i64, is_written_anyway: bool, now: i64) {
        let heartbeat = match self.is_waiting(id) {
            true => WAITING_HEARTBEAT,
            false => HOLDING_HEARTBEAT,
        };
        if let Some(user) = self.users.get_mut(&id)
            && (is_written_anyway || user.silence(now) >= heartbeat)
        {
            user.heard = now;
        }
    }

    fn report_in(&self, user: i64, now: i64) -> Duration {
        // A holder reports too, in case it has been taken for dead.
        if !self.is_waiting(user) {
            return LONGEST_POLL * 2;
        }
        let frees_in = |(&window, &most): (&i64, &u32)| {
            let (oldest, _) = self.uses.get(&window)?.first()?;
            let is_full = self.room_in_window(window, most) <= 0;
            is_full.then(|| between(now, oldest.saturating_add(window)))
        };
        let wait = match self.terms().rates.iter().filter_map(frees_in).max() {
            Some(wait) => wait,
            None if self.users.len() == 1 => LONGEST_POLL,
            // The longer the tries take, the less a late look costs.
            None => (between(self.last_offer, now) / 16).max(SHORTEST_POLL),
        };
        wait.min(LONGEST_POLL)
    }
}

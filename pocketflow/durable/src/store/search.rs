//! The ways to find the runs that match a query.
//!
//! No index has all that a query may ask for, and a store cannot know beforehand which of its parts
//! is the rarest. So it tries every way in turns that may read ever more runs, and takes the first
//! that comes to an end. A page then costs a few times what the best way would.

use crate::backend::Query;
use crate::rules::Condition;

/// A part of an index.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The runs that name a driver, alive or not.
    Driven,
    /// The runs that are stored with this status.
    Status(&'static str),
    /// The paused runs that have no timer.
    Untimed,
    /// The paused runs whose timer is due, which count as ready.
    Due,
    NotDue,
    /// The runs with this status and no driver that are old enough for the query.
    Old(&'static str),
    Group,
    /// The runs that have the query's tag with this index.
    Tag(usize),
}

impl Source {
    /// Whether it has the runs in the order of their numbers, so that a full page ends the search.
    pub(super) fn is_in_order(self) -> bool {
        !matches!(self, Self::Due | Self::NotDue | Self::Old(_))
    }
}

/// The sources of each way hold every match between them, and other runs too.
pub(super) fn ways(query: &Query) -> Vec<Vec<Source>> {
    let mut ways = Vec::from_iter((0..query.tags.len()).map(|tag| vec![Source::Tag(tag)]));
    if query.group.as_ref().is_some_and(|group| !group.is_empty()) {
        ways.push(vec![Source::Group]);
    }
    let (ready, paused) = (
        query.wants(Condition::Ready),
        query.wants(Condition::Paused),
    );
    let statuses = [
        ("ready", ready),
        ("finished", query.wants(Condition::Finished)),
        ("failed", query.wants(Condition::Failed)),
        ("cancelled", query.wants(Condition::Cancelled)),
    ];
    let statuses = statuses.into_iter().filter(|(_, is_wanted)| *is_wanted);
    let statuses = Vec::from_iter(statuses.map(|(status, _)| status));
    let any_paused = (ready || paused).then_some("paused");
    if query.updated_before.is_some() {
        let old = statuses.iter().copied().chain(any_paused).map(Source::Old);
        ways.push(old.chain([Source::Driven]).collect());
    }
    let is_narrowed = !query.conditions.is_empty();
    if is_narrowed || !ways.iter().any(|way| way[0].is_in_order()) {
        let mut others = Vec::from_iter(statuses.into_iter().map(Source::Status));
        others.extend(query.wants(Condition::Running).then_some(Source::Driven));
        let with = |sources: &[Source]| [&others, sources].concat();
        match (ready, paused) {
            (true, false) => ways.push(with(&[Source::Due])),
            (false, true) => ways.push(with(&[Source::Untimed, Source::NotDue])),
            _ => {}
        }
        ways.push(with(any_paused.map(Source::Status).as_slice()));
    }
    ways
}

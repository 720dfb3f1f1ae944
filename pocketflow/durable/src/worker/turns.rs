//! Taking runs from the groups in turn, in the order of the groups' names.
//!
//! While the worker has fetched the whole queue, that needs nothing more. Otherwise a group may be
//! far behind another's runs, so it surveys the first runs of the groups whose turn comes next.

use std::collections::{BTreeMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pocketflow_core::base::Error;
use tokio::time::Sleep;

use super::fetched::Fetched;
use crate::backend::{Backend, GroupHeads, QueuePlace, ReadyRun, Reply, name_after};

/// How long the worker goes by what it has read of the queue.
pub(super) const FRESH_FOR: Duration = Duration::from_millis(100);

pub(super) struct Turns {
    /// About how many runs a survey reads.
    survey_size: usize,
    /// The next turn is that of the first group from this name on.
    next: String,
    survey: Option<Survey>,
    /// About how many groups have ready runs, and whether one survey has taken in all of them.
    group_count: usize,
    fits_one_survey: bool,
    /// Whether a run has been taken since the turn last went back to the first name.
    has_taken: bool,
    /// After a round in which no group could start a run, the next survey waits until then.
    rest_until: Instant,
    request: Option<(GroupHeads, Instant, Reply<Vec<ReadyRun>>)>,
    timer: Option<Pin<Box<Sleep>>>,
}

struct Survey {
    /// It has seen the groups with names `from` one, and before any `end`.
    from: String,
    end: Option<String>,
    /// The groups that have more runs than it has read.
    cut_short: HashSet<Arc<str>>,
    runs_each: usize,
    /// The next is asked for in good time, so that a free slot need not wait for it.
    renew_at: Instant,
    expires: Instant,
}

impl Survey {
    fn covers(&self, group: &str) -> bool {
        *self.from <= *group && self.end.as_deref().is_none_or(|end| group < end)
    }
}

impl Turns {
    pub(super) fn new(page_size: usize) -> Self {
        Self {
            survey_size: page_size * 4,
            next: String::new(),
            survey: None,
            group_count: 0,
            fits_one_survey: true,
            has_taken: false,
            rest_until: Instant::now(),
            request: None,
            timer: None,
        }
    }

    pub(super) fn forget_survey(&mut self) {
        (self.survey, self.request) = (None, None);
    }

    /// The run whose turn it is. Unless `fetched` `is_whole_queue`, that takes a fresh survey.
    pub(super) fn take(
        &mut self,
        fetched: &mut Fetched,
        is_whole_queue: bool,
        has_room: impl Fn(&str) -> bool,
    ) -> Option<ReadyRun> {
        let now = Instant::now();
        let group = loop {
            let survey =
                (self.survey.as_ref()).filter(|it| now < it.expires && it.covers(&self.next));
            let end = match is_whole_queue {
                true => None,
                false => survey?.end.clone(),
            };
            let is_known = |group: &&Arc<str>| end.as_deref().is_none_or(|end| &***group < end);
            let found = (fetched.groups(&self.next).take_while(is_known)).find(|it| has_room(it));
            match (found.cloned(), end) {
                (Some(group), _) => break group,
                (None, Some(end)) => self.next = end,
                (None, None) if self.next.is_empty() => return None,
                (None, None) => {
                    self.next.clear();
                    if !std::mem::take(&mut self.has_taken) {
                        self.rest_until = now + FRESH_FOR;
                    }
                }
            }
        };
        (self.next, self.has_taken) = (name_after(&group), true);
        let run = fetched.take(&group);
        if let Some(survey) = (self.survey.as_mut()).filter(|it| it.cut_short.contains(&group)) {
            match fetched.count_in(&group) {
                0 => self.survey = None,
                left if left <= survey.runs_each / 2 => survey.renew_at = now,
                _ => {}
            }
        }
        run
    }

    /// Surveys the groups if that `is_needed` and due, and is ready once it has. It sets a timer only
    /// if the worker `is_starved`, since it is otherwise polled as each task ends.
    pub(super) fn poll_survey(
        &mut self,
        (store, flow): (&dyn Backend, &Arc<str>),
        fetched: &mut Fetched,
        (is_needed, is_starved): (bool, bool),
        is_misfit: impl FnMut(&ReadyRun) -> bool,
        task: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let now = Instant::now();
        if self.request.is_none() && is_needed {
            let survey = (self.survey.as_ref()).filter(|survey| survey.covers(&self.next));
            let due = survey.map_or(self.rest_until, |survey| survey.renew_at);
            if due <= now {
                let heads = self.next_question();
                let answer = store.group_heads(Arc::clone(flow), heads.clone());
                self.request = Some((heads, now, answer));
            } else if is_starved {
                let timer = (self.timer).insert(Box::pin(tokio::time::sleep(due - now)));
                return timer.as_mut().poll(task).map(Ok);
            }
        }
        let Some((_, _, answer)) = &mut self.request else {
            return Poll::Pending;
        };
        let answer = ready!(answer.as_mut().poll(task));
        if let Some((heads, asked, _)) = self.request.take() {
            self.take_in(heads, asked, answer?, fetched, is_misfit);
        }
        Poll::Ready(Ok(()))
    }

    /// A lone group needs no runs from a survey, since the worker reads the queue in its order anyway.
    fn next_question(&self) -> GroupHeads {
        let runs_each = match self.group_count {
            0 | 1 => 2,
            groups => (self.survey_size / groups.max(4)).max(2),
        };
        GroupHeads {
            from: match self.fits_one_survey {
                true => String::new(),
                false => self.next.clone(),
            },
            groups: self.survey_size * 2 / runs_each,
            runs_each,
        }
    }

    fn take_in(
        &mut self,
        heads: GroupHeads,
        asked: Instant,
        mut runs: Vec<ReadyRun>,
        fetched: &mut Fetched,
        mut is_misfit: impl FnMut(&ReadyRun) -> bool,
    ) {
        runs.sort_by_key(|run| run.place);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for run in runs {
            groups.entry(Arc::clone(&run.group)).or_default().push(run);
        }
        let end = groups.keys().nth(heads.groups - 1).map(|it| name_after(it));
        self.fits_one_survey = heads.from.is_empty() && end.is_none();
        self.group_count = match end {
            None if self.fits_one_survey => groups.len(),
            None => self.group_count.max(groups.len()),
            Some(_) => groups.len() * 4,
        };
        // A slow store is asked less often.
        let (now, lifetime) = (Instant::now(), FRESH_FOR.max(asked.elapsed() * 4));
        let mut survey = Survey {
            from: heads.from,
            end,
            cut_short: HashSet::new(),
            runs_each: heads.runs_each,
            renew_at: now + lifetime / 2,
            expires: now + lifetime,
        };
        // Whatever it should have shown, and has not, has left the queue.
        fetched.forget(|group| {
            let last = groups
                .get(group)
                .and_then(|runs| runs.get(heads.runs_each - 1));
            (survey.covers(group)).then(|| last.map_or(QueuePlace::END, |run| run.place))
        });
        for (group, mut runs) in groups {
            let has_more = runs.len() >= heads.runs_each && self.group_count > 1;
            runs.truncate(heads.runs_each);
            runs.retain(|run| {
                survey.covers(&group) && !fetched.was_begun(run, asked) && !is_misfit(run)
            });
            (survey.cut_short).extend((has_more && !runs.is_empty()).then_some(group));
            runs.into_iter().for_each(|run| fetched.add(run));
        }
        self.survey = Some(survey);
    }
}

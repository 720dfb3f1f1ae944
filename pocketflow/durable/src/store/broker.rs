//! The tries of this process that hold or want the permits of shared limits.
//!
//! A thread tells the store of them all in one request at a time, so the number of requests does
//! not grow with the number of tries. It has a runtime of its own, and sleeps while there are none.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::ops::Range;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use pocketflow_core::base::{Error, ErrorKind, Key, lock};
use tokio::sync::Notify;

use crate::backend::Backend;
use crate::rules::shared_limit::{Allowance, Group, Report, Terms};

/// How long a try waits for a store that fails.
const PATIENCE: Duration = Duration::from_secs(30);

const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_millis(250);

/// How long a broker that is dropped waits for its last permits to be given back.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(2);

/// A report names only the groups that are next, which keeps the limit's row small.
const MAX_REPORTED_GROUPS: usize = 64;

pub(crate) struct Broker {
    shared: Arc<Shared>,
    /// Once the thread has started, this disconnects when it ends.
    thread: Mutex<Option<mpsc::Receiver<()>>>,
}

struct Shared {
    backend: Arc<dyn Backend>,
    /// The number by which the rows know this broker.
    user: i64,
    limits: Mutex<Limits>,
    news: Notify,
}

#[derive(Default)]
struct Limits {
    /// A limit stays here until the store has heard that nothing of it is held or wanted.
    by_name: HashMap<Arc<str>, Usage>,
    next_try: u64,
    is_closing: bool,
}

/// This process's use of one limit.
struct Usage {
    /// By their numbers, and so oldest first.
    tries: BTreeMap<u64, Try>,
    /// Each group that the store has kept waiting, with its place among the tries' numbers.
    refused: HashMap<Group, u64>,
    started: Range<u64>,
    /// When the next report is due. It may go early, from `range.start` on, with another limit's.
    due: Range<Instant>,
    has_news: bool,
}

struct Try {
    group: Group,
    terms: Arc<Terms>,
    phase: Phase,
    waker: Option<Waker>,
    failing_since: Option<Instant>,
}

#[derive(Clone, PartialEq)]
enum Phase {
    Asking,
    Refused,
    Granted,
    Started,
    Failed(String),
}

/// A try's place in the line, and then its permit. Dropping it gives up either.
pub(crate) struct Ticket {
    broker: Arc<Broker>,
    name: Arc<str>,
    number: u64,
}

impl Broker {
    pub(super) fn new(backend: Arc<dyn Backend>) -> Self {
        let shared = Shared {
            backend,
            user: Key::random().short(),
            limits: Mutex::default(),
            news: Notify::new(),
        };
        Self {
            shared: Arc::new(shared),
            thread: Mutex::default(),
        }
    }

    /// Lines up for a permit of the limit whose row has this `name`.
    pub(crate) fn ask(
        self: &Arc<Self>,
        name: Arc<str>,
        group: Group,
        terms: Arc<Terms>,
    ) -> Result<Ticket, Error> {
        let cannot_start =
            |cause| Error::of(ErrorKind::Store, "cannot start a thread").because(cause);
        self.start_thread().map_err(cannot_start)?;
        let mut limits = lock(&self.shared.limits);
        let number = limits.next_try;
        limits.next_try += 1;
        let usage = limits.by_name.entry(Arc::clone(&name));
        let usage = usage.or_insert_with(Usage::new);
        // Behind a try of its group that was refused, there is no need to ask.
        let phase = if usage.refused.contains_key(&group) {
            Phase::Refused
        } else {
            self.shared.tell(usage);
            Phase::Asking
        };
        let waiter = Try {
            group,
            terms,
            phase,
            waker: None,
            failing_since: None,
        };
        usage.tries.insert(number, waiter);
        Ok(Ticket {
            broker: Arc::clone(self),
            name,
            number,
        })
    }

    fn start_thread(&self) -> io::Result<()> {
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            let (shared, (alive, ended)) = (Arc::clone(&self.shared), mpsc::channel());
            let serve = move || {
                let mut runtime = tokio::runtime::Builder::new_current_thread();
                let runtime = runtime.enable_time().build();
                (runtime.expect("a runtime without I/O needs no resources"))
                    .block_on(shared.serve());
                drop((shared, alive));
            };
            (thread::Builder::new().name("pocketflow-limit".into())).spawn(serve)?;
            *thread = Some(ended);
        }
        Ok(())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(ended) = lock(&self.thread).take() {
            lock(&self.shared.limits).is_closing = true;
            self.shared.news.notify_one();
            let _ = ended.recv_timeout(CLOSING_TIMEOUT);
        }
    }
}

impl Ticket {
    /// Waits for the permit. If the store refuses it at first, it holds what `idle` gives meanwhile.
    pub(crate) async fn granted<G>(&self, idle: impl Fn() -> G) -> Result<(), Error> {
        let (shared, mut guard) = (&self.broker.shared, None);
        poll_fn(|task| {
            let phase = self.with_usage(|usage| {
                let this = usage.tries.get_mut(&self.number)?;
                let phase = this.phase.clone();
                this.waker = Some(task.waker().clone());
                if phase == Phase::Granted {
                    (this.phase, this.waker) = (Phase::Started, None);
                    usage.started.end += 1;
                    if !this.terms.rates.is_empty() {
                        shared.tell(usage);
                    }
                }
                Some(phase)
            });
            match phase {
                Some(Phase::Granted) => return Poll::Ready(Ok(())),
                Some(Phase::Failed(why)) => {
                    return Poll::Ready(Err(Error::of(ErrorKind::Store, why)));
                }
                Some(Phase::Refused) => _ = guard.get_or_insert_with(&idle),
                _ => {}
            }
            Poll::Pending
        })
        .await
    }

    fn with_usage<T>(&self, work: impl FnOnce(&mut Usage) -> Option<T>) -> Option<T> {
        work(
            lock(&self.broker.shared.limits)
                .by_name
                .get_mut(&self.name)?,
        )
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.with_usage(|usage| {
            self.broker.shared.tell(usage);
            usage.tries.remove(&self.number)
        });
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.name).finish()
    }
}

impl Shared {
    fn tell(&self, usage: &mut Usage) {
        usage.has_news = true;
        self.news.notify_one();
    }

    async fn serve(&self) {
        while let Some((reports, next_try)) = self.next_reports().await {
            let reply = self.backend.settle_limits(reports.clone()).await;
            let mut wakers = Vec::new();
            let has_failed = {
                let mut limits = lock(&self.limits);
                limits.take_reply(&reports, next_try, reply, &mut wakers)
            };
            // Waking a task may drop it, and so its ticket, which takes the lock.
            wakers.into_iter().for_each(Waker::wake);
            if has_failed {
                // If nothing else keeps the store open, the end of its lease frees the permits.
                if lock(&self.limits).is_closing && Arc::strong_count(&self.backend) == 1 {
                    return;
                }
                tokio::time::sleep(PAUSE_AFTER_A_FAILURE).await;
            }
        }
    }

    /// Waits until a report is due. Also gives the number of the first try that none of them has.
    async fn next_reports(&self) -> Option<(Vec<Report>, u64)> {
        loop {
            let wait = {
                let (mut limits, now) = (lock(&self.limits), Instant::now());
                let due = |usage: &Usage| if usage.has_news { now } else { usage.due.end };
                match limits.by_name.values().map(due).min() {
                    None if limits.is_closing => return None,
                    None => Duration::MAX,
                    Some(due) if due > now => due - now,
                    Some(_) => {
                        let reports = (limits.by_name.iter_mut())
                            .filter(|(_, usage)| usage.has_news || usage.due.start <= now)
                            .map(|(name, usage)| usage.report(name, self.user));
                        return Some((reports.collect(), limits.next_try));
                    }
                }
            };
            let _ = tokio::time::timeout(wait, self.news.notified()).await;
        }
    }
}

impl Limits {
    /// Gives whether the store has failed.
    fn take_reply(
        &mut self,
        reports: &[Report],
        first_unreported: u64,
        reply: Result<Vec<Allowance>, Error>,
        wakers: &mut Vec<Waker>,
    ) -> bool {
        let failure = reply.as_ref().err().map(Error::to_string);
        let mut allowances = reply.into_iter().flatten();
        for report in reports {
            let allowance = allowances.next();
            let Some(usage) = self.by_name.get_mut(&report.name) else {
                continue;
            };
            match allowance {
                Some(Allowance::Settled { granted, report_in }) => {
                    usage.started.start = report.started.end;
                    usage.report_in(report_in);
                    usage.hand_out(report, granted, first_unreported, wakers);
                }
                Some(Allowance::Unsettled) => usage.has_news = true,
                Some(Allowance::Damaged) => {
                    usage.report_in(PAUSE_AFTER_A_FAILURE);
                    let why = format!("the store's row of the limit {} is damaged", report.name);
                    usage.note_failure(&why, wakers);
                }
                None => {
                    usage.has_news = true;
                    usage.note_failure(failure.as_deref().unwrap_or_default(), wakers);
                }
            }
            if usage.tries.is_empty() && !usage.has_news {
                self.by_name.remove(&report.name);
            }
        }
        failure.is_some()
    }
}

impl Try {
    fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Asking | Phase::Refused)
    }

    fn enter(&mut self, phase: Phase, wakers: &mut Vec<Waker>) {
        if self.phase != phase {
            self.phase = phase;
            wakers.extend(self.waker.take());
        }
    }
}

impl Usage {
    fn new() -> Self {
        // The row may still have the count of an earlier use, which must not pass for this one's.
        let first = Key::random().short().unsigned_abs() / 2;
        Self {
            tries: BTreeMap::new(),
            refused: HashMap::new(),
            started: first..first,
            due: Instant::now()..Instant::now(),
            has_news: false,
        }
    }

    fn report_in(&mut self, wait: Duration) {
        let now = Instant::now();
        self.due = now + wait / 2..now + wait;
    }

    fn report(&mut self, name: &Arc<str>, user: i64) -> Report {
        self.has_news = false;
        let mut report = Report {
            name: Arc::clone(name),
            user,
            started: self.started.clone(),
            ..Report::default()
        };
        let mut groups = HashMap::<Group, (u64, u32)>::new();
        for (&number, each) in &self.tries {
            report.terms.tighten(&each.terms);
            report.held += u32::from(matches!(each.phase, Phase::Granted | Phase::Started));
            report.unstarted += u32::from(each.phase == Phase::Granted);
            if each.is_waiting() {
                let place = self.refused.get(&each.group).unwrap_or(&number);
                groups.entry(each.group).or_insert((*place, 0)).1 += 1;
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_unstable_by_key(|&(group, (place, _))| (place, group));
        let next = groups.into_iter().take(MAX_REPORTED_GROUPS);
        report.waiting = next.map(|(group, (_, count))| (group, count)).collect();
        report
    }

    /// Gives each group's permits to its oldest tries, and tells the others if they must wait.
    /// A permit whose try has gone is left out of the next report, and so goes back.
    fn hand_out(
        &mut self,
        report: &Report,
        mut granted: BTreeMap<Group, u32>,
        first_unreported: u64,
        wakers: &mut Vec<Waker>,
    ) {
        let wanted: u32 = report.waiting.iter().map(|(_, count)| count).sum();
        let is_used_up = granted.values().sum::<u32>() < wanted;
        let places = std::mem::take(&mut self.refused);
        for (&number, each) in self.tries.iter_mut().filter(|(_, each)| each.is_waiting()) {
            each.failing_since = None;
            let is_reported = number < first_unreported;
            match granted.get_mut(&each.group) {
                Some(left @ 1..) if is_reported => {
                    *left -= 1;
                    each.enter(Phase::Granted, wakers);
                }
                served if is_used_up && (is_reported || self.refused.contains_key(&each.group)) => {
                    // A group that has been served goes behind all that were waiting.
                    let place = match served {
                        Some(_) => first_unreported,
                        None => *places.get(&each.group).unwrap_or(&number),
                    };
                    self.refused.entry(each.group).or_insert(place);
                    each.enter(Phase::Refused, wakers);
                }
                _ => self.has_news = true,
            }
        }
    }

    /// Fails the tries that have heard nothing but failures for too long.
    fn note_failure(&mut self, why: &str, wakers: &mut Vec<Waker>) {
        for each in self.tries.values_mut().filter(|each| each.is_waiting()) {
            if each
                .failing_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                >= PATIENCE
            {
                each.enter(Phase::Failed(why.to_owned()), wakers);
            }
        }
    }
}

//! Interrupting a member of a stored run by one of its `Signal` edges.
//!
//! The driver looks at the queue before each step in the member, whenever a message comes, and as
//! the member ends. It takes the signal only once the member has stopped, with a gate, so that the
//! signal leaves the inbox in the write that saves the step.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Either, select, select_all};
use pocketflow_core::base::{Error, ErrorKind, Halt, Key, NodePath, Suspension};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Heard, Listener};

use super::in_flight::Journal;
use super::listeners::{Fired, Listening, State};
use super::signal_order::{NextStep, Queue, due_signal, held_signal};
use crate::saved::Writer;

/// `owner` saves the steps of the member `at` some place.
pub(super) fn listen(
    journal: Arc<Journal>,
    edges: Vec<Heard>,
    owner: Key,
    at: &Scope<'_>,
) -> Option<Box<dyn Listener>> {
    at.progress.and(journal.inbox.as_ref())?;
    let member = Arc::new(Listening {
        path: at.place.node_path(),
        key: at.key(),
        owner,
        edges,
        state: Default::default(),
    });
    journal.listeners.add(&member);
    Some(Box::new(StoredListener { journal, member }))
}

/// Looks before a `step` of `owner`. It halts the step if that may not begin.
pub(super) fn look_before_step<'a>(
    journal: &'a Journal,
    owner: Key,
    step: &Scope<'_>,
    takes_signal: bool,
) -> Option<BoxFuture<'a, Result<(), Halt>>> {
    let around = journal.listeners.around(|| step.place.node_path());
    let readers = journal.signals.as_ref().filter(|_| !around.is_empty())?;
    let path = step.place.node_path();
    Some(Box::pin(async move {
        if around.iter().any(|member| member.has_fired()) {
            return Err(Suspension::Closing.into());
        }
        let traits = readers.traits_of(&path);
        let own = || around.iter().filter(|member| member.owner == owner);
        for member in own() {
            member.state.send_modify(|state| {
                (state.step, state.seen_by_step) = (traits.clone(), None);
                state.is_delivering = takes_signal;
            });
        }
        let next = NextStep {
            flow: path.parent(),
            first_waits: traits.first_waits,
        };
        look(journal, &around, Some(&next)).await?;
        own().for_each(|member| {
            member
                .state
                .send_modify(|state| state.seen_by_step = state.seen)
        });
        match around.iter().find(|member| member.has_fired()) {
            Some(member) if !(traits.must_post && member.owner == owner) => {
                Err(Suspension::Closing.into())
            }
            _ => Ok(()),
        }
    }))
}

pub(super) fn note_step_began(journal: &Journal, owner: Key, step: &Scope<'_>) {
    let path = || step.place.node_path();
    change_own(journal, owner, path, |state| {
        state.is_delivering = false;
        state.seen.get_or_insert(0);
    });
}

/// After this, nothing in the step has a `post` to run or a signal to take.
pub(super) fn note_step_ended(journal: &Journal, owner: Key, step: &Scope<'_>) {
    let path = || step.place.node_path();
    change_own(journal, owner, path, |state| {
        state.step.must_post = false;
        state.step.first_waits.clear();
    });
}

/// Changes the members around `path` whose steps `owner` saves.
fn change_own(
    journal: &Journal,
    owner: Key,
    path: impl FnOnce() -> NodePath,
    change: impl Fn(&mut State),
) {
    let around = journal.listeners.around(path);
    let own = around.iter().filter(|member| member.owner == owner);
    own.for_each(|member| member.state.send_modify(&change));
}

/// Finishes once the `keep_going` step of `owner` that is `at` some place is interrupted.
pub(super) fn interruption(
    journal: &Journal,
    owner: Key,
    at: &Scope<'_>,
) -> Option<BoxFuture<'static, ()>> {
    let mut around = journal.listeners.around(|| at.place.node_path());
    around.retain(|member| member.owner == owner && member.state.borrow().step.must_post);
    (at.progress.is_some() && !around.is_empty())
        .then(|| Box::pin(async move { until_one_fires(&around).await }) as _)
}

async fn until_one_fires(members: &[Arc<Listening>]) {
    // A watch gives way to other tasks now and then, but work must not begin for that reason.
    if !members.iter().any(|member| member.has_fired()) {
        let each =
            (members.iter()).map(|member| Box::pin(member.until(|state| state.fired.is_some())));
        tokio::task::unconstrained(select_all(each)).await;
    }
}

/// Fires the outermost of the members `around` some work that has a signal to take.
async fn look(
    journal: &Journal,
    around: &[Arc<Listening>],
    next: Option<&NextStep>,
) -> Result<(), Error> {
    let Some((inbox, readers)) = journal.inbox.as_deref().zip(journal.signals.as_deref()) else {
        return Ok(());
    };
    let mut queue = Queue::of(inbox).await?;
    let may_fire = |member: &Arc<Listening>| {
        member.edges.iter().any(|edge| queue.has(edge.name))
            || held_signal(member, journal).is_some()
    };
    let mut looked_at = Vec::from_iter(around);
    if around.iter().any(may_fire) {
        // A member that has fired keeps the turn until its work has stopped, and this is such work.
        let turn = pin!(Arc::clone(&journal.gates.turn_at_queue).lock_owned());
        let Either::Right((_turn, _)) = select(pin!(until_one_fires(around)), turn).await else {
            return Ok(());
        };
        looked_at.retain(|member| !member.state.borrow().is_delivering);
        for member in &looked_at {
            let due = match held_signal(member, journal) {
                None => due_signal(member, next, &mut queue, (journal, readers)).await?,
                held => held,
            };
            if let Some((edge, number)) = due {
                let fired = Some(Fired {
                    edge,
                    number,
                    _turn,
                });
                member.state.send_modify(|state| state.fired = fired);
                break;
            }
        }
    }
    for member in looked_at {
        (member.state).send_modify(|state| state.seen = state.seen.max(Some(queue.last_message)));
    }
    Ok(())
}

struct StoredListener {
    journal: Arc<Journal>,
    member: Arc<Listening>,
}

impl StoredListener {
    fn around(&self) -> Vec<Arc<Listening>> {
        self.journal.listeners.around(|| self.member.path.clone())
    }

    /// Looks whenever a message comes. A store that fails shows in the run's next write.
    async fn watch(&self) {
        let mut skipped = None;
        while let Some(inbox) = &self.journal.inbox
            && !self.journal.listeners.has_fired_around(&self.member.path)
        {
            let is_open = |state: &State| state.seen.is_some() && !state.is_delivering;
            self.member.until(is_open).await;
            let seen = skipped
                .max(self.member.state.borrow().seen)
                .unwrap_or_default();
            if inbox.until_message(seen).await.is_err() {
                break;
            }
            if look(&self.journal, &self.around(), None).await.is_err() {
                skipped = Some(seen + 1);
            }
        }
        pending().await
    }
}

impl Listener for StoredListener {
    fn until_dropped(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let is_over = self
                .member
                .until(|state| state.fired.is_some() && !state.step.must_post);
            select(pin!(is_over), pin!(self.watch())).await;
        })
    }

    fn look_again(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            (self.member.state).send_modify(|state| state.is_delivering = false);
            // What a gate has been given counts, so later signals are for the next node.
            let has_gate = self.member.state.borrow().step.has_gate;
            if !has_gate && !self.journal.listeners.has_fired_around(&self.member.path) {
                let _ = look(&self.journal, &self.around(), None).await;
            }
        })
    }

    fn is_interrupted(&self) -> bool {
        let state = self.member.state.borrow();
        state.fired.is_some() && !state.step.must_post
    }

    fn take(&self) -> BoxFuture<'_, Result<(usize, String), Error>> {
        Box::pin(async {
            let Self { journal, member } = self;
            let fired = (member.state.borrow().fired.as_ref()).map(|it| (it.edge, it.number));
            let (edge, number) = fired.expect("only a member that is interrupted takes a signal");
            let gate = journal
                .save_gate(member.gate(edge), Some(number - 1))
                .await?
                .gate;
            journal.gates.note_used(gate.owner, || gate.key);
            let path = || member.path.clone();
            change_own(journal, member.owner, path, |state| {
                state.is_delivering = true
            });
            let json = gate.answer.ok_or_else(|| lost_signal(&member.path))?;
            Ok((edge, json))
        })
    }

    fn wait_on(&self) {
        let state = self.member.state.borrow();
        for edge in 0..self.member.edges.len() {
            let passed_over = state.passed_over.get(&edge).copied();
            (self.journal.gates).wait_at_edge(self.member.gate(edge), passed_over);
        }
    }
}

/// Only a failover that loses commits can do this. The step is then taken again.
fn lost_signal(path: &NodePath) -> Error {
    let summary = format!("the store has lost the signal that interrupted `{path}`");
    Error::of(ErrorKind::Store, summary).at(path).in_outage()
}

impl Drop for StoredListener {
    fn drop(&mut self) {
        self.journal.listeners.remove(&self.member);
    }
}

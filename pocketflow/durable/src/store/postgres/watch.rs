//! Waiting for runs to change.
//!
//! A change by this store is looked at as soon as it is committed, and all watched runs are looked
//! at on a tick. Nothing depends on `LISTEN`, which a pool in transaction mode would break.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pocketflow_core::base::lock;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};

use crate::rules::RunName;

/// A follower has no watch while it reads a page, but still counts for this long.
const FOLLOWER_RETURNS_WITHIN: Duration = Duration::from_secs(2);

/// What a watch waits for.
#[derive(Clone, Copy)]
pub(super) enum Want {
    /// The run is gone, or has no driver and has ended or needs an answer or a signal.
    Rest,
    /// The run is no longer both cancelled and driven.
    LetGo,
    /// The run is cancelled, while this is its lease token.
    Cancel(i64),
    /// The run has accepted a signal or an answer with a higher number than this.
    Message(i64),
    /// The run is gone, or its story no longer has this revision.
    Story(i64),
}

/// A driver can die with no write, so the revision of a story also says whether the run has one.
pub(super) fn story_revision(of_run: i64, is_driven: bool) -> i64 {
    of_run ^ i64::from(is_driven)
}

impl Want {
    /// `run` is from `pocketflow.look`.
    fn is_met_by(self, run: &Value) -> bool {
        let (standing, is_driven) = (&run["standing"], run["is_driven"] == true);
        match self {
            Self::Rest if standing == "paused" => run["needs_input"] == true,
            Self::Rest => !is_driven && standing != "ready",
            Self::LetGo => !(is_driven && standing == "cancelled"),
            Self::Cancel(token) => standing == "cancelled" && run["lease_token"] == token,
            Self::Message(after) => run["last_message"].as_i64() > Some(after),
            Self::Story(seen) => (run["revision"].as_i64())
                .is_none_or(|revision| story_revision(revision, is_driven) != seen),
        }
    }
}

#[derive(Default)]
pub(super) struct Watches {
    state: Mutex<State>,
    /// Wakes the task that does the looking.
    pub(super) news: Notify,
}

#[derive(Default)]
struct State {
    by_run: HashMap<RunName, Vec<(Want, oneshot::Sender<()>)>>,
    changed: HashSet<RunName>,
    /// When a follower was last seen to wait.
    last_follower: Option<Instant>,
}

impl Watches {
    pub(super) fn add(&self, run: RunName, want: Want) -> oneshot::Receiver<()> {
        let (met, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        if let Want::Story(_) = want {
            state.last_follower = Some(Instant::now());
        }
        if state.by_run.is_empty() {
            self.news.notify_one();
        }
        state
            .by_run
            .entry(run.clone())
            .or_default()
            .push((want, met));
        drop(state);
        // Followers come back after every page, so they share the look of the next tick.
        if !matches!(want, Want::Story(_)) {
            self.note_changed(&run, false);
        }
        receiver
    }

    /// A driver's own watch is looked at only for a cancel, since its run changes all the time.
    pub(super) fn note_changed(&self, run: &RunName, is_cancel: bool) {
        let mut state = lock(&self.state);
        let mut watches = state.by_run.get(run).into_iter().flatten();
        if watches.any(|(want, _)| is_cancel || !matches!(want, Want::Cancel(_))) {
            state.changed.insert(run.clone());
            self.news.notify_one();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.state).by_run.is_empty()
    }

    pub(super) fn has_followers(&self) -> bool {
        let last = lock(&self.state).last_follower;
        last.is_some_and(|last| last.elapsed() < FOLLOWER_RETURNS_WITHIN)
    }

    /// The runs to look at.
    pub(super) fn due(&self, is_tick: bool) -> Vec<RunName> {
        let mut state = lock(&self.state);
        let changed = std::mem::take(&mut state.changed);
        if !is_tick {
            return changed.into_iter().collect();
        }
        state.by_run.retain(|_, watches| {
            watches.retain(|(_, met)| !met.is_closed());
            !watches.is_empty()
        });
        if (state.by_run.values().flatten()).any(|(want, _)| matches!(want, Want::Story(_))) {
            state.last_follower = Some(Instant::now());
        }
        state.by_run.keys().cloned().collect()
    }

    /// Ends the watches that `found` meets, unless the run has changed during the look.
    pub(super) fn settle(&self, run: &RunName, found: &Value) {
        let mut state = lock(&self.state);
        if state.changed.contains(run) {
            return;
        }
        let watches = state.by_run.get_mut(run).into_iter();
        let met =
            watches.flat_map(|watches| watches.extract_if(.., |(want, _)| want.is_met_by(found)));
        let met: Vec<_> = met.collect();
        // A task that is woken may be dropped at once, and come back here.
        drop(state);
        for (_, met) in met {
            let _ = met.send(());
        }
    }
}

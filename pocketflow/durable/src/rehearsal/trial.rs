//! One run of the flow, from its start to its end, through any crash.

use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::BoxFuture;
use futures_util::task::AtomicWaker;
use pocketflow_core::base::{Action, Awaits, Error, ErrorKind, Key, NodePath, Question, lock};
use pocketflow_core::run::Options;
use pocketflow_core::runtime::hooks::Hooks;
use pocketflow_json::{KeyScheme, decode_plainly};
use serde_json::{Value, json};

use super::hooks::{Script, Seen, TrialHooks};
use super::memory::{Memory, Stop, Upset};
use super::variation::Variation;
use crate::definition::{Definition, action, read_state_whole};
use crate::journal::{Driver, Ending, Journal};
use crate::runs::catch_panic;
use crate::saved::Stage;

/// How many steps make a run endless, as on a worker.
pub(super) const ENDLESS: u64 = 10_000;

pub(super) type Build<'a, S, A> = Box<dyn FnMut() -> Definition<S, A> + Send + 'a>;
pub(super) type Reset<'a> = Box<dyn FnMut() + Send + 'a>;
pub(super) type Answer<'a> = Box<dyn FnMut(Question) -> BoxFuture<'a, Value> + Send + 'a>;
pub(super) type Replay<'a> = Box<dyn Fn() -> Arc<dyn Hooks> + Send + 'a>;

/// Carries out the trials of one rehearsal.
pub(super) struct Runner<'a, S, A> {
    pub(super) build: Build<'a, S, A>,
    pub(super) reset: Reset<'a>,
    pub(super) first_state: Vec<u8>,
    pub(super) answer: Option<Answer<'a>>,
    pub(super) replay: Option<Replay<'a>>,
    pub(super) script: Arc<Script>,
    /// After so many steps a run has come to the end that the user wants.
    pub(super) max_steps: Option<u64>,
    /// After so many it is taken to be endless.
    pub(super) endless: u64,
    pub(super) timeout: Duration,
    pub(super) alarm: Arc<AtomicWaker>,
    /// The gates whose question has been given time to change.
    pub(super) aged: HashSet<NodePath>,
}

pub(super) enum End {
    /// With this label, and the JSON that its action holds.
    Finished(String, Option<String>),
    /// It has taken the steps that it was asked to, or all that its recording has.
    CutOff,
    Waits(NodePath, Awaits),
    Failed(Error),
    Panicked(String),
    Endless,
    TimedOut(Duration),
}

pub(super) struct Trial {
    pub(super) end: End,
    /// The last state that it saved.
    pub(super) state: Value,
    pub(super) saves: Vec<String>,
    pub(super) steps: u64,
    pub(super) last_step: String,
    pub(super) seen: Seen,
    pub(super) took: Duration,
}

impl End {
    /// It completes a sentence that starts with "the run". It has no cause, which may hold a time.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Finished(label, _) if label == "default" => "finishes".to_owned(),
            Self::Finished(label, _) => format!("finishes with {label:?}"),
            Self::CutOff => "goes on".to_owned(),
            Self::Waits(path, _) => format!("waits at `{}`", path.clone().without_items()),
            Self::Failed(error) if error.kind() == ErrorKind::NotRecorded => {
                "leaves the recording".to_owned()
            }
            Self::Failed(error) => format!(
                "fails at `{}`",
                NodePath::from_stored(error.path()).without_items()
            ),
            Self::Panicked(_) => "panics".to_owned(),
            Self::Endless => "never ends".to_owned(),
            Self::TimedOut(limit) => format!("has not ended after {limit:?}"),
        }
    }
}

impl Trial {
    /// All that must be the same with a crash as without.
    pub(super) fn summary(&self) -> Value {
        let keys = (self.seen.keys.iter()).map(|(node, keys)| (node.clone(), keys.len()));
        let action = match &self.end {
            End::Finished(_, Some(data)) => decode_plainly(data.as_bytes()).unwrap_or_default(),
            _ => Value::Null,
        };
        json!({ "end": self.end.describe(), "keys": Value::from_iter(keys), "state": self.state, "action": action })
    }
}

/// Wakes the rehearsal now and then, so that it notices a run that hangs. Tokio's clock may be paused.
pub(super) fn start_alarm() -> Result<Arc<AtomicWaker>, Error> {
    let alarm = Arc::<AtomicWaker>::default();
    let weak = Arc::downgrade(&alarm);
    let ring = move || {
        while weak.upgrade().inspect(|alarm| alarm.wake()).is_some() {
            std::thread::sleep(Duration::from_millis(100));
        }
    };
    match std::thread::Builder::new().spawn(ring) {
        Ok(_) => Ok(alarm),
        Err(cause) => Err(
            Error::of(ErrorKind::Failed, "the rehearsal could not start a thread").because(cause),
        ),
    }
}

impl<S: Send + 'static, A: Action> Runner<'_, S, A> {
    /// It begins with the `live` state if there is one, and else reads the first state from its JSON.
    pub(super) async fn run(
        &mut self,
        variations: &[Variation],
        upset: Option<Upset>,
        mut live: Option<S>,
    ) -> Trial {
        (self.reset)();
        let first = Stage::Before(self.script.top().first_position(), None);
        let most = self.max_steps.unwrap_or(self.endless);
        let memory = Arc::new(Memory::new(first, self.first_state.clone(), most, upset));
        let hooks = Arc::new(TrialHooks::new(&self.script, &memory, variations));
        let (key, began) = (Key::random(), Instant::now());
        let end = loop {
            let ended = catch_panic(self.drive(key, live.take(), &memory, &hooks)).await;
            match (ended, lock(&memory.0).stop.take()) {
                (Err(panic), _) => break End::Panicked(panic),
                (Ok(Ok(Some(end))), _) => break end,
                (Ok(Err(error)), _) => break End::Failed(error),
                (Ok(Ok(None)), Some(Stop::Crashed)) => {}
                (Ok(Ok(None)), _) if self.max_steps.is_some() => break End::CutOff,
                (Ok(Ok(None)), _) => break End::Endless,
            }
            self.let_questions_age(&lock(&hooks.seen));
        };
        let (mut saved, mut seen) = (lock(&memory.0), lock(&hooks.seen));
        Trial {
            end,
            state: decode_plainly(&saved.state).unwrap_or_default(),
            saves: std::mem::take(&mut saved.saves),
            steps: saved.steps,
            last_step: std::mem::take(&mut saved.last_step),
            seen: std::mem::take(&mut seen),
            took: began.elapsed(),
        }
    }

    /// A question that holds the time in seconds changes only if a second passes.
    fn let_questions_age(&mut self, seen: &Seen) {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let is_clock = |text: &[u8]| matches!(text, [a, b':', b, c, b':', d] if [a, b, c, d].into_iter().all(u8::is_ascii_digit));
        let holds_time = |text: String| {
            text.contains(&(now / 1000).to_string()) || text.as_bytes().windows(6).any(is_clock)
        };
        for (path, asked) in seen.questions.values() {
            // Only the gate that the run stands at asks again.
            if path.to_string() == seen.last_begun
                && holds_time(asked.to_string())
                && self.aged.insert(path.clone().without_items())
            {
                std::thread::sleep(Duration::from_millis(1010));
            }
        }
    }

    /// Does what a new process would with the saved run. Gives `None` if its memory has stopped it.
    async fn drive(
        &mut self,
        key: Key,
        live: Option<S>,
        memory: &Arc<Memory>,
        hooks: &Arc<TrialHooks>,
    ) -> Result<Option<End>, Error> {
        let definition = (self.build)();
        let (stage, state, pieces, spent) = {
            let saved = &mut *lock(&memory.0);
            saved.spent.clone_from(&saved.saved_spent);
            let pieces = saved
                .pieces
                .values()
                .flat_map(|owned| owned.values().cloned());
            (
                saved.stage.clone(),
                saved.state.clone(),
                Vec::from_iter(pieces),
                saved.spent.clone(),
            )
        };
        definition.check_storable(self.answer.is_some())?;
        definition.check_compatible(&stage, &pieces, &[], None)?;
        let mut state = match live {
            Some(state) => state,
            None => read_state_whole(&definition.codec, &state, &"the run")?,
        };
        let Stage::Before(position, carried) = stage else {
            return Ok(Some(finished::<A>(stage)?));
        };

        let mut options = Box::<Options<'_>>::default();
        options
            .monitor
            .hooks
            .extend(self.replay.iter().map(|replay| replay()));
        options.monitor.hooks.push(Arc::clone(hooks) as _);
        if let Some(answer) = &mut self.answer {
            options.answer_with(answer);
        }
        let mut driver = Driver::new(key.to_string().into(), options, false);
        driver.monitor().restore_spending(spent, Default::default());
        driver
            .monitor()
            .limit_loops(ENDLESS.max(self.max_steps.unwrap_or(0)));
        let journal = Arc::new(Journal::new(
            key,
            KeyScheme::V3,
            Arc::clone(memory) as _,
            pieces,
            Vec::new(),
        ));
        let mut driving =
            pin!(driver.drive(&definition, &mut state, (position, carried), &journal));
        let (began, timeout, alarm) = (Instant::now(), self.timeout, &self.alarm);
        let ending = poll_fn(|task| {
            alarm.register(task.waker());
            match driving.as_mut().poll(task) {
                _ if lock(&memory.0).stop.is_some() => Poll::Ready(Err(None)),
                Poll::Pending if began.elapsed() >= timeout => {
                    Poll::Ready(Err(Some(End::TimedOut(timeout))))
                }
                polled => polled.map(Ok),
            }
        });
        Ok(Some(match ending.await {
            Err(end) => return Ok(end),
            Ok(Ending::Finished(_)) => finished::<A>(lock(&memory.0).stage.clone())?,
            Ok(Ending::Suspended(_, gates)) => {
                let gate = gates.open.into_iter().next();
                gate.map_or(End::CutOff, |gate| End::Waits(gate.path, gate.awaits))
            }
            Ok(Ending::Refused(error, _) | Ending::Failed(error) | Ending::Interrupted(error)) => {
                match error.kind() {
                    ErrorKind::OutOfSteps => End::Endless,
                    ErrorKind::EndOfRecording => End::CutOff,
                    _ => End::Failed(error),
                }
            }
        }))
    }
}

/// Whoever waits for the run reads its action back.
fn finished<A: Action>(stage: Stage) -> Result<End, Error> {
    let Stage::Done(label, data) = stage else {
        unreachable!("a run's own stage is before a step, or else done")
    };
    action::<A>(&label, data.as_deref()).map(|_| End::Finished(label, data))
}

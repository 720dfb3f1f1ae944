//! `Rehearsal`, the builder and the future of a test of a durable flow.

use std::collections::HashSet;
use std::future::{Future, IntoFuture};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pocketflow_core::Node;
use pocketflow_core::base::{Action, Error, ErrorKind, Question};
use pocketflow_core::run::{AsRecording, block_on};
use pocketflow_json::{Saved, to_json};
use pocketflow_recording::Recording;
use serde::Serialize;

use super::hooks::Script;
use super::report::Report;
use super::search::Search;
use super::trial::{Answer, Build, ENDLESS, Replay, Reset, Runner, start_alarm};
use crate::definition::{Definition, encode_state};

/// A test that crashes a durable flow before and after each of its saves, and reports where the run
/// then ends otherwise. It also makes each `exec` fail, each deadline pass and each `Signal` edge
/// be taken, one at a time. Await it for its [`Report`].
///
/// It needs no store, and skips sleeps and the pauses between tries. The flow runs a few hundred
/// times, so give it a stand-in for whatever costs money, or [`replay`](Self::replay) a recording.
#[must_use = "a rehearsal does nothing until it is awaited"]
pub struct Rehearsal<'a, S, A = ()> {
    build: Build<'a, S, A>,
    state: S,
    reset: Reset<'a>,
    answer: Option<Answer<'a>>,
    /// Each with its JSON, or why it has none.
    signals: Vec<(String, Result<String, String>)>,
    recording: Option<Recording>,
    max_steps: Option<u64>,
    timeout: Duration,
    seed: u64,
}

impl<'a, S: Send + 'static, A: Action> Rehearsal<'a, S, A> {
    /// `build` makes the flow anew for each run and after each crash, as a new process would. Each
    /// run begins with `state`.
    pub fn new<N: Node<S, A> + 'static>(mut build: impl FnMut() -> N + Send + 'a, state: S) -> Self
    where
        S: Saved,
    {
        Self {
            build: Box::new(move || Definition::new(build().boxed(), S::CODEC)),
            state,
            reset: Box::new(|| {}),
            answer: None,
            signals: Vec::new(),
            recording: None,
            max_steps: None,
            timeout: Duration::from_secs(30),
            seed: 0,
        }
    }

    /// Calls `reset` before each run begins, and not after a crash. Use it to put back what the flow
    /// changes outside its state and then reads, such as a file, so that every run finds the same.
    pub fn before_each_run(mut self, reset: impl FnMut() + Send + 'a) -> Self {
        self.reset = Box::new(reset);
        self
    }

    /// Answers the flow's questions. Each is put once, and its answer holds for every run. Without
    /// this, a question with a deadline passes it, and any other is a fault.
    pub fn answer_with<F>(mut self, mut answer: impl FnMut(Question) -> F + Send + 'a) -> Self
    where
        F: Future<Output: Serialize> + Send + 'a,
    {
        let to_value = |answer| serde_json::to_value(answer).unwrap_or_default();
        self.answer = Some(Box::new(move |question| {
            Box::pin(answer(question).map(to_value))
        }));
        self
    }

    /// Adds a signal. Each wait takes the next one that has its name, and a `Signal` edge is tried with
    /// the first. A run that has taken all of them, and waits for another, has ended well.
    pub fn send(mut self, name: impl AsRef<str>, value: impl Serialize) -> Self {
        self.signals
            .push((name.as_ref().to_owned(), to_json(&value)));
        self
    }

    /// Takes the results of `record` nodes, and all answers and signals, from `recording`. No
    /// `record` node is called.
    pub fn replay(mut self, recording: &Recording) -> Self {
        self.recording = Some(recording.clone());
        self
    }

    /// Ends each run once its history has this many steps, for a flow that is meant to go on for
    /// ever. Without this, a run that takes 10,000 is a fault.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.max_steps = Some(steps as u64);
        self
    }

    /// How long one run may take, in real time, before it counts as hanging. The default is 30 seconds.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Picks another sample of a long run's saves. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Rehearses on this thread, for a test that is not async.
    ///
    /// # Panics
    ///
    /// If it is called from async code. Await the rehearsal there.
    #[track_caller]
    pub fn blocking(self) -> Result<Report, Error> {
        block_on(self.into_future())
    }
}

/// It gives an error only for what it was given: a signal that the flow cannot take, or a first
/// state that cannot be saved.
impl<'a, S: Send + 'static, A: Action> IntoFuture for Rehearsal<'a, S, A> {
    type Output = Result<Report, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            let definition = (self.build)();
            let mut signals = Vec::new();
            for (name, json) in self.signals {
                let json = json.map_err(|cause| {
                    Error::of(
                        ErrorKind::BadAnswer,
                        format!("the signal {name:?} cannot be saved"),
                    )
                    .because(cause)
                })?;
                definition.check_signal(&name, &json)?;
                signals.push((name, json));
            }
            let script = Script {
                flow: definition.shape(),
                signals,
                has_answerer: self.answer.is_some(),
                is_replay: self.recording.is_some(),
                answers: Default::default(),
            };
            let player =
                |recording: Recording| Box::new(move || recording.__player(false)) as Replay<'a>;
            let runner = Runner {
                build: self.build,
                reset: self.reset,
                first_state: encode_state(&definition.codec, &self.state, &"the rehearsal")?,
                answer: self.answer,
                replay: self.recording.map(player),
                script: Arc::new(script),
                max_steps: self.max_steps,
                endless: ENDLESS,
                timeout: self.timeout,
                alarm: start_alarm()?,
                aged: HashSet::new(),
            };
            // Some of what a node holds may not exist twice.
            drop(definition);
            Ok(Search::new(runner, self.seed).carry_out(self.state).await)
        })
    }
}

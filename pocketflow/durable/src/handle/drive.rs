//! `Drive`, the builder and the future of one call that drives a durable run.

use std::future::{Future, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pocketflow_core::base::{Action, Error, ErrorKind, Event, Question};
use pocketflow_core::builder_methods;
use pocketflow_core::run::{AsRecording, Options, RunStream, block_on};
use pocketflow_core::runtime::trace;

use crate::journal::Driver;
use crate::rules::{Marks, RunName, SavedOptions, Tags};
use crate::runs::{Admitted, Driven, DriverSettings, Intent, Request, StoredFlow, Submitter};
use crate::saved::Outcome;

/// A durable run that is about to be driven, from [`start`](crate::Durable::start),
/// [`resume`](crate::Durable::resume) or [`answer`](crate::Durable::answer). It is a future: await
/// it or spawn it.
///
/// Dropping it part-way is like a crash. The run becomes `Ready`, and can be resumed. A builder method
/// that is called after its first poll stops it in the same way, and it then gives an error.
#[must_use = "a run does nothing until it is awaited, spawned or enqueued"]
pub struct Drive<'a, S, A = ()> {
    plan: Option<Box<Plan<S, A>>>,
    options: Box<Options<'a>>,
    driving: Option<BoxFuture<'a, Result<Outcome<S, A>, Error>>>,
    /// Whether `driving` only gives the error for a misused builder.
    is_refused: bool,
}

struct Plan<S, A> {
    flow: Arc<StoredFlow<S, A>>,
    run: RunName,
    request: Request<S>,
    tags: Tags,
    group: Option<String>,
}

impl<'a, S: Send + 'static, A: Action> Drive<'a, S, A> {
    pub(super) fn new(
        flow: &Arc<StoredFlow<S, A>>,
        id: impl AsRef<str>,
        request: Request<S>,
    ) -> Self {
        let (flow, run) = (Arc::clone(flow), flow.run_name(id));
        Self {
            plan: Some(Box::new(Plan {
                flow,
                run,
                request,
                tags: Tags::new(),
                group: None,
            })),
            options: Box::default(),
            driving: None,
            is_refused: false,
        }
    }

    fn options(&mut self) -> &mut Options<'a> {
        self.plan();
        &mut self.options
    }

    /// Gives `None` if it is too late to change it, which is then this call's error.
    fn plan(&mut self) -> Option<&mut Plan<S, A>> {
        if self.plan.is_none() && !self.is_refused {
            self.refuse("a builder method was called on a run that had already been polled");
        }
        self.plan.as_deref_mut()
    }

    fn refuse(&mut self, summary: &str) {
        let error = Error::of(ErrorKind::Failed, summary);
        (self.plan, self.is_refused) = (None, true);
        self.driving = Some(Box::pin(ready(()).map(|()| Err(error))));
    }

    builder_methods!();

    /// After [`start`](crate::Durable::start): if the run exists, goes on with it as
    /// [`resume`](crate::Durable::resume) does, and drops the new state.
    ///
    /// It never undoes a [`cancel`](crate::Durable::cancel), but gives `Cancelled`. A run that has
    /// not stopped keeps its count of failed tries. One that has a driver gives `Busy`, but with
    /// [`enqueue`](Self::enqueue) it gives `Ok`.
    pub fn or_resume(mut self) -> Self {
        if let Some(plan) = self.plan() {
            match std::mem::replace(&mut plan.request, Request::Resume) {
                Request::Start(state) | Request::StartOrResume(state) => {
                    plan.request = Request::StartOrResume(state);
                }
                _ => self.refuse("`or_resume` can only follow `start`"),
            }
        }
        self
    }

    /// Labels the run, so that [`find`](crate::Durable::find) can pick it out. A key has one value,
    /// and a later tag replaces it.
    pub fn tag(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        if let Some(plan) = self.plan() {
            let (key, value) = (key.as_ref(), value.as_ref());
            plan.tags.insert(key.to_owned(), value.to_owned());
        }
        self
    }

    /// Puts the run in a group, such as its tenant. Workers take runs from the groups in turn, and
    /// the runs that have none are one group. The name has at most 256 bytes, and an empty one is none.
    pub fn group(mut self, name: impl AsRef<str>) -> Self {
        if let Some(plan) = self.plan() {
            plan.group = Some(name.as_ref().to_owned());
        }
        self
    }

    /// Checks the request and saves it, but runs nothing: a [`worker`](crate::Durable::worker) or a
    /// `resume` does that. A gate's `post` has its say on an answer only then.
    ///
    /// [`max_steps`](Self::max_steps) and [`timeout`](Self::timeout) are saved with the run. They
    /// hold for each later driver that has none of its own, from when it takes the run until that
    /// pauses. `observe`, `answer_with`, `cancel_on`, `record`, `replay` and `reuse` cannot be
    /// saved, so with any of them it gives `Failed`, and writes nothing.
    pub async fn enqueue(mut self) -> Result<(), Error> {
        let (plan, intent) = self.plan_to_save("enqueue")?;
        let mut driver = plan.flow.driver(&plan.run, self.options);
        let admitted = plan.flow.admit(&plan.run, plan.request, &intent);
        driver.wait_for_store(admitted).await.map(drop)
    }

    /// After [`start`](crate::Durable::start): checks the request as [`enqueue`](Self::enqueue) does,
    /// and gives it as text for `SELECT pocketflow.submit($1)`, which makes the run in a Postgres
    /// transaction of your own. Nothing is read or written here. SQLite gives `Store`.
    ///
    /// The function gives `started`, or else `exists`, and leaves the run that has this id as it is.
    /// So [`or_resume`](Self::or_resume) gives `Failed` here, as does what `enqueue` cannot save.
    pub fn to_request(mut self) -> Result<String, Error> {
        let (plan, intent) = self.plan_to_save("to_request")?;
        let summary = match &plan.request {
            Request::Start(state) => {
                plan.flow.check_build(false)?;
                let start = (plan.flow.encode(state, &plan.run)?.bytes, intent.marks);
                return plan.flow.to_request(plan.run, Some(start), None);
            }
            Request::StartOrResume(_) => {
                "`to_request` cannot submit `or_resume`; leave it out, and a taken id gives `exists`"
            }
            _ => "`to_request` can only follow `start` or `send`",
        };
        Err(Error::of(ErrorKind::Failed, summary))
    }

    /// Takes the plan, for a `method` that saves the request and runs nothing.
    fn plan_to_save(&mut self, method: &str) -> Result<(Box<Plan<S, A>>, Intent), Error> {
        if let Some(option) = unsavable(self.options()).filter(|_| !self.is_refused) {
            self.refuse(&format!(
                "`{method}` cannot save `{option}` with the run; leave it out, or await the run"
            ));
        }
        let Some(mut plan) = self.plan.take() else {
            let refusal = self.now_or_never().and_then(Result::err);
            return Err(refusal.expect("a drive with no plan has been refused"));
        };
        let mut intent = plan.intent(&self.options, false);
        intent.marks.options = SavedOptions {
            max_steps: self.options.monitor.max_steps,
            timeout: self.options.timeout,
        };
        Ok((plan, intent))
    }

    /// Adds to `recording` what this call does. [`recorded`](crate::Durable::recorded) keeps a
    /// recording of the whole run in its store.
    pub fn record(mut self, recording: &impl AsRecording) -> Self {
        if let Some(plan) = self.plan() {
            let recorder = recording.__recorder(&|| plan.flow.definition.shape());
            self.options.monitor.hooks.push(recorder);
            self.options.recording_method = Some("record");
        }
        self
    }

    /// After [`replay`](Self::replay): calls `node` for real, as in [a plain run](pocketflow_core::Run::live).
    pub fn live(mut self, node: impl AsRef<str>) -> Self {
        if let Some(flow) = self.plan().map(|plan| plan.flow.definition.shape()) {
            self.options.live(node.as_ref(), flow);
        }
        self
    }

    /// The run as a `Stream` of its events, which drives it as it is read. Await the stream
    /// afterwards for the outcome.
    pub fn stream(self) -> RunStream<'a, Outcome<S, A>> {
        RunStream::new(|observer| Box::pin(self.observe(observer)))
    }

    /// Drives the run on this thread, for code that is not async.
    ///
    /// # Panics
    ///
    /// If it is called from async code. Await the run there.
    #[track_caller]
    pub fn blocking(self) -> Result<Outcome<S, A>, Error> {
        block_on(self)
    }
}

/// The name of an option that is code or memory of this process, and so cannot be saved.
fn unsavable(options: &Options<'_>) -> Option<&'static str> {
    let given = [
        ("observe", !options.monitor.observers.is_empty()),
        ("answer_with", options.monitor.answerer.is_some()),
        ("cancel_on", !options.cancels.is_empty()),
    ];
    let first = given.into_iter().find(|(_, is_given)| *is_given);
    first.map(|(name, _)| name).or(options.recording_method)
}

impl<'a, S: Send + 'static, A: Action> Future for Drive<'a, S, A> {
    type Output = Result<Outcome<S, A>, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(plan) = self.plan.take() {
            let options = std::mem::take(&mut self.options);
            self.driving = Some(Box::pin(trace::run(plan.carry_out(options))));
        }
        self.driving
            .as_mut()
            .expect("a drive has its plan or its future")
            .as_mut()
            .poll(task)
    }
}

impl<S: Send + 'static, A: Action> Plan<S, A> {
    fn intent(&mut self, options: &Options<'_>, drives: bool) -> Intent {
        Intent {
            drives,
            has_answerer: options.monitor.answerer.is_some(),
            marks: Marks {
                tags: std::mem::take(&mut self.tags),
                budget: options.monitor.budget.clone(),
                options: SavedOptions::default(),
                group: self.group.take(),
            },
        }
    }

    async fn carry_out(
        mut self: Box<Self>,
        options: Box<Options<'_>>,
    ) -> Result<Outcome<S, A>, Error> {
        let intent = self.intent(&options, true);
        let mut driver = self.flow.driver(&self.run, options);
        let result = self.drive_until_it_rests(intent, &mut driver).await;
        if let Ok(outcome) = &result {
            (driver.monitor()).note_pause(matches!(outcome, Outcome::Paused { .. }));
        }
        driver.end(result)
    }

    async fn drive_until_it_rests(
        self: Box<Self>,
        mut intent: Intent,
        driver: &mut Driver<'_>,
    ) -> Result<Outcome<S, A>, Error> {
        let Self {
            flow,
            run,
            mut request,
            ..
        } = *self;
        let mut paused = None;
        loop {
            let admitted = driver.wait_for_store(flow.admit(&run, request, &intent));
            let claimed = match (admitted.await, paused) {
                (Ok(Admitted::Claimed(claimed)), _) => claimed,
                (Ok(Admitted::Settled(result)), _) => return result,
                (Ok(Admitted::Enqueued), _) => unreachable!("the intent was to drive"),
                // A worker was quicker to go on with it.
                (Err(error), Some(outcome)) if error.kind() == ErrorKind::Busy => {
                    return Ok(outcome);
                }
                (Err(error), _) => return Err(error),
            };
            let Driven { outcome, is_ready } = flow
                .drive(*claimed, driver, DriverSettings::default())
                .await?;
            if !is_ready {
                return Ok(outcome);
            }
            (request, paused) = (Request::GoOn, Some(outcome));
            intent.marks = Marks::default();
        }
    }
}

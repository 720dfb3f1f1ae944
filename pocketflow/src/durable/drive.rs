//! `Drive`, the builder and the future of one call that drives a durable run.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::admit::{Admitted, Intent, Request};
use super::backend::RunName;
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error};
use crate::record::Outcome;
use crate::run::{Driver, Options, block_on, builder_methods};
use crate::runtime::trace;

/// A durable run that is about to be driven, from [`start`](crate::Durable::start),
/// [`resume`](crate::Durable::resume) or [`answer`](crate::Durable::answer). It is a future: await
/// it or spawn it.
///
/// Dropping it part-way is like a crash. The run becomes `Ready`, and can be resumed.
#[must_use = "a run does nothing until it is awaited, spawned or enqueued"]
pub struct Drive<'a, S, A = ()> {
    plan: Option<Box<Plan<S, A>>>,
    options: Box<Options<'a>>,
    driving: Option<BoxFuture<'a, Result<Outcome<S, A>, Error>>>,
}

struct Plan<S, A> {
    flow: Arc<StoredFlow<S, A>>,
    run: RunName,
    request: Request<S>,
}

impl<'a, S: Send + 'static, A: Action> Drive<'a, S, A> {
    pub(super) fn new(
        flow: &Arc<StoredFlow<S, A>>,
        id: impl AsRef<str>,
        request: Request<S>,
    ) -> Self {
        let (flow, run) = (Arc::clone(flow), flow.run_name(id));
        let options = Options::of_run(Arc::clone(&run.id));
        Self {
            plan: Some(Box::new(Plan { flow, run, request })),
            options,
            driving: None,
        }
    }

    fn options(&mut self) -> &mut Options<'a> {
        &mut self.options
    }

    builder_methods!();

    /// Checks the request and saves it, but runs nothing. A server can then reply, and spawn
    /// [`resume`](crate::Durable::resume). A gate's `post` has its say on an answer only then.
    ///
    /// # Panics
    ///
    /// If this future has already been polled.
    pub async fn enqueue(self) -> Result<(), Error> {
        let Plan { flow, run, request } = *self
            .plan
            .expect("a run is enqueued instead of being awaited");
        let intent = Intent {
            drives: false,
            has_answerer: self.options.monitor.answerer.is_some(),
        };
        let admitted = flow.admit(&run, request, intent);
        Driver::new(Some(self.options))
            .wait_for_store(admitted)
            .await
            .map(drop)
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
    async fn carry_out(self: Box<Self>, options: Box<Options<'_>>) -> Result<Outcome<S, A>, Error> {
        let Self { flow, run, request } = *self;
        let intent = Intent {
            drives: true,
            has_answerer: options.monitor.answerer.is_some(),
        };
        let mut driver = Driver::new(Some(options));
        let result = match driver
            .wait_for_store(flow.admit(&run, request, intent))
            .await
        {
            Ok(Admitted::Claimed(claimed)) => flow.drive(*claimed, &mut driver).await,
            Ok(Admitted::Settled(outcome)) => Ok(outcome),
            Ok(Admitted::Enqueued) => unreachable!("the intent was to drive"),
            Err(error) => Err(error),
        };
        driver.end(result)
    }
}

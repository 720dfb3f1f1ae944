//! What surrounds a run: its options, and stopping it from outside.

use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep};

use crate::error::{Error, ErrorKind};
use crate::scope::{Origin, Root};
use crate::watch::{Answerer, Observer, Watch};

/// What a run's builder has been told.
#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) max_steps: Option<u64>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancels: Vec<BoxFuture<'a, ()>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) caller: Option<Arc<Watch>>,
    pub(crate) origin: Option<Origin>,
    pub(crate) run_id: Option<Arc<str>>,
    /// The future serves the questions, and never finishes.
    pub(crate) answerer: Option<(Answerer, BoxFuture<'a, ()>)>,
}

/// Sets a run up. Any time limit starts now.
pub(crate) fn begin(options: Option<Box<Options<'_>>>) -> (Root, Stop<'_>) {
    let Some(options) = options else {
        return (Root::new(None, None), Stop(None));
    };
    let Options {
        max_steps,
        timeout,
        mut cancels,
        observers,
        caller,
        origin,
        run_id,
        answerer,
    } = *options;
    let (answerer, serving) = answerer.unzip();
    cancels.extend(serving);
    let stoppable = timeout.is_some() || !cancels.is_empty();
    let watch = Arc::new(Watch {
        run_id: run_id.or_else(|| caller.as_ref()?.run_id.clone()),
        answerer: answerer.or_else(|| caller.as_ref()?.answerer.clone()),
        observed: !observers.is_empty() || caller.as_ref().is_some_and(|caller| caller.observed),
        stoppable: stoppable || caller.as_ref().is_some_and(|caller| caller.stoppable),
        observers: Mutex::new(observers),
        max_steps,
        caller,
        ..Watch::default()
    });
    let triggers = Triggers {
        deadline: timeout.map(|limit| (limit, Box::pin(tokio::time::sleep(limit)))),
        cancels,
        watch: Arc::clone(&watch),
    };
    (
        Root::new(Some(watch), origin),
        Stop(stoppable.then(|| Box::new(triggers))),
    )
}

/// Tells the observers how the run ended.
pub(crate) fn end<T>(root: &Root, mut result: Result<T, Error>) -> Result<T, Error> {
    if let Some(watch) = &root.watch {
        if let Err(error) = &mut result {
            watch.report(error);
        }
        watch.end();
    }
    result
}

/// What can stop a run from outside, if anything can.
pub(crate) struct Stop<'a>(Option<Box<Triggers<'a>>>);

struct Triggers<'a> {
    deadline: Option<(Duration, Pin<Box<Sleep>>)>,
    cancels: Vec<BoxFuture<'a, ()>>,
    watch: Arc<Watch>,
}

/// A run was stopped. It becomes an error once the work is dropped and has said where it was.
pub(crate) struct Stopped(Option<Duration>);

impl Triggers<'_> {
    fn fired(&mut self, task: &mut Context<'_>) -> Option<Stopped> {
        if self
            .cancels
            .iter_mut()
            .any(|cancel| cancel.as_mut().poll(task).is_ready())
        {
            return Some(Stopped(None));
        }
        let (limit, sleep) = self.deadline.as_mut()?;
        // The clock is read too, as the timer lags behind nodes that never wait.
        let passed = Instant::now() >= sleep.deadline() || sleep.as_mut().poll(task).is_ready();
        passed.then_some(Stopped(Some(*limit)))
    }
}

impl Stop<'_> {
    /// Polls `work` until it is done or the run is stopped.
    pub(crate) fn race<F: Future + Send>(
        &mut self,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = Result<F::Output, Stopped>> + Send {
        poll_fn(move |task| {
            if let Some(triggers) = &mut self.0
                && let Some(stopped) = triggers.fired(task)
            {
                triggers.watch.stopping.store(true, Relaxed);
                return Poll::Ready(Err(stopped));
            }
            work.as_mut().poll(task).map(Ok)
        })
    }
}

impl Stopped {
    pub(crate) fn into_error(self, root: &Root) -> Error {
        let path = root.watch.as_ref().and_then(|watch| watch.stopped_at.get());
        let path = path.map_or("", |path| path.as_str());
        let place = if path.is_empty() {
            String::new()
        } else {
            format!(" at `{path}`")
        };
        match self.0 {
            None => Error::of(
                ErrorKind::Cancelled,
                format!("the run was cancelled{place}"),
            ),
            Some(limit) => Error::of(
                ErrorKind::OutOfTime,
                format!("the run passed its time limit of {limit:?}{place}"),
            ),
        }
        .at(path)
    }
}

/// Waits for `run` on a runtime of its own.
#[track_caller]
pub(crate) fn block_on<T>(run: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        Error::of(ErrorKind::Failed, "could not start a runtime").because(error)
    })?;
    let result = runtime.block_on(run);
    // Dropping the runtime would wait for abandoned work on its blocking threads.
    runtime.shutdown_background();
    result
}

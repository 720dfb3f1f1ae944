use std::collections::BTreeSet;
use std::sync::Mutex;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind};
use pocketflow_tests::Recorder;
use tokio::time::{Instant, sleep};

use crate::core::fixtures::{Down, Log, Slow, Status, first, last, second, secs};

/// Runs a flow from inside its `exec`.
struct Call(BoxNode<Log>);

#[node]
impl Call {
    async fn exec(&self, cx: &NodeContext) -> Result<(), Error> {
        self.0.run(&mut Log::new()).within(cx).await
    }
}

#[tokio::test]
async fn the_callers_observers_hear_inner_steps_under_its_path_and_one_end() {
    let call = Call(flow! { first }.boxed());
    let outer = flow! { call };
    let events = Recorder::default();
    flow! { outer }
        .run(&mut ())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(
        events.outline(),
        [
            "started outer/call",
            "started outer/call/first",
            "finished outer/call/first",
            "finished outer/call",
            "ended",
        ]
    );
}

#[tokio::test]
async fn an_inner_observer_hears_only_the_inner_run() {
    async fn call(events: &mut Recorder, cx: &NodeContext) -> Result<(), Error> {
        flow! { first }
            .run(&mut Log::new())
            .within(cx)
            .observe(events.observer())
            .await
    }
    let mut events = Recorder::default();
    flow! { call }.run(&mut events).await.unwrap();
    assert_eq!(
        events.outline(),
        ["started call/first", "finished call/first", "ended"]
    );
}

#[tokio::test]
async fn without_within_an_inner_run_is_on_its_own() {
    async fn call(log: &mut Log) -> Result<(), Error> {
        flow! { first >> last }.run(log).await
    }
    let (mut log, events) = (Log::new(), Recorder::default());
    flow! { call }
        .run(&mut log)
        .max_steps(1)
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(log, ["first", "last"]);
    assert_eq!(events.started(), ["call"]);
}

#[tokio::test]
async fn inner_steps_count_against_the_callers_limit_at_any_depth() {
    let deep = Call(flow! { first >> second }.boxed());
    let call = Call(flow! { deep }.boxed());
    let flow = flow! { call >> last };
    flow.run(&mut Log::new()).max_steps(5).await.unwrap();
    for (limit, path) in [(4, "last"), (3, "call/deep/second")] {
        let error = flow
            .run(&mut Log::new())
            .max_steps(limit)
            .await
            .unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::OutOfSteps, path));
    }
}

/// Runs an endless flow, with this limit of its own.
struct Stubborn(usize);

#[node(attempts = 3)]
impl Stubborn {
    async fn exec(&self, cx: &NodeContext) -> anyhow::Result<&'static str> {
        let looping = flow! { first - _ >> first };
        let result = looping
            .run(&mut Log::new())
            .within(cx)
            .max_steps(self.0)
            .await;
        // Flattened to text, so that the run cannot tell the limit from the error's type.
        result.map_err(|error| anyhow::anyhow!("{error}"))?;
        Ok("exec")
    }
    fn fallback(_: &(), _: Error) -> &'static str {
        "fallback"
    }
    fn post(log: &mut Log, from: &'static str) {
        log.push(from);
    }
}

#[tokio::test]
async fn the_callers_step_limit_is_neither_retried_nor_hidden_by_a_fallback() {
    let (mut log, events) = (Log::new(), Recorder::default());
    let error = Stubborn(100)
        .run(&mut log)
        .max_steps(5)
        .observe(events.observer())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfSteps, "Stubborn/first")
    );
    assert_eq!((log, events.waits()), (vec![], vec![]));
    assert_eq!(events.started().len(), 5);
}

#[tokio::test]
async fn an_inner_runs_own_limit_is_an_ordinary_failure_of_the_caller() {
    let (mut log, events) = (Log::new(), Recorder::default());
    Stubborn(2)
        .run(&mut log)
        .max_steps(100)
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!((log, events.waits().len()), (vec!["fallback"], 2));
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_caller_stops_the_inner_run() {
    let call = Call(flow! { Slow >> last }.boxed());
    let (events, start) = (Recorder::default(), Instant::now());
    let error = call
        .run(&mut ())
        .observe(events.observer())
        .cancel_on(sleep(secs(5)))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), start.elapsed()),
        (ErrorKind::Cancelled, secs(5))
    );
    assert_eq!(events.started(), ["Call", "Call/Slow"]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_failure_is_the_source_of_the_callers() {
    let error = Call(Down.boxed()).run(&mut ()).await.unwrap_err();
    assert_eq!(error.path(), "Call");
    assert_eq!(error.downcast_ref::<Error>().unwrap().path(), "Call/Down");
    assert_eq!(error.downcast_ref(), Some(&Status(503)));
}

fn note(keys: &mut Vec<String>, cx: &NodeContext) {
    keys.push(cx.key());
}

#[tokio::test]
async fn inner_keys_repeat_on_the_callers_retry_and_nowhere_else() {
    struct Twice(Mutex<Vec<Vec<String>>>);
    #[node(attempts = 2)]
    impl Twice {
        async fn exec(&self, cx: &NodeContext) -> anyhow::Result<()> {
            let (flow, mut keys) = (flow! { note }, vec![cx.key()]);
            flow.run(&mut keys).within(cx).await?;
            flow.run(&mut keys).within(&cx.clone()).await?;
            self.0.lock().unwrap().push(keys);
            anyhow::ensure!(cx.attempt() == 2);
            Ok(())
        }
    }
    let node = Twice(Mutex::default());
    node.run(&mut ()).await.unwrap();
    node.run(&mut ()).await.unwrap();
    let tries = node.0.into_inner().unwrap();
    assert_eq!((&tries[0], &tries[2]), (&tries[1], &tries[3]));
    assert_eq!(BTreeSet::from_iter(tries.concat()).len(), 6);
}

#[tokio::test]
async fn inner_runs_from_different_phases_have_different_keys() {
    struct Both;
    #[node]
    impl Both {
        async fn exec(cx: &NodeContext) -> Result<Vec<String>, Error> {
            let mut keys = Vec::new();
            flow! { note }.run(&mut keys).within(cx).await?;
            Ok(keys)
        }
        async fn post(
            keys: &mut Vec<String>,
            from_exec: Vec<String>,
            cx: &NodeContext,
        ) -> Result<(), Error> {
            *keys = from_exec;
            flow! { note }.run(keys).within(cx).await
        }
    }
    let mut keys = Vec::new();
    Both.run(&mut keys).await.unwrap();
    assert_ne!(keys[0], keys[1]);
}

#[tokio::test]
async fn the_callers_step_limit_is_told_once() {
    let events = Recorder::default();
    Stubborn(100)
        .run(&mut Log::new())
        .max_steps(1)
        .observe(events.observer())
        .await
        .unwrap_err();
    assert_eq!(
        events.outline(),
        ["started Stubborn", "failed Stubborn/first", "ended"]
    );
}

#[tokio::test]
async fn the_callers_step_limit_stops_the_run_even_if_the_node_ignores_it() {
    async fn careless(log: &mut Log, cx: &NodeContext) {
        let _ = flow! { first >> last }.run(log).within(cx).await;
    }
    let result = flow! { careless }.run(&mut Log::new()).max_steps(2).await;
    assert_eq!(
        result.map_err(|error| error.kind()),
        Err(ErrorKind::OutOfSteps)
    );
}

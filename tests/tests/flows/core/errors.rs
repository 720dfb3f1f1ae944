use anyhow::Context;
use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};

use crate::core::fixtures::{Down, Log, Status, first, last};

#[tokio::test(start_paused = true)]
async fn an_error_says_what_failed_where_and_why() {
    let research = flow! { first >> Down };
    let mut log = Log::new();
    let error = flow! { research >> last }.run(&mut log).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path(), error.attempts()),
        (ErrorKind::Failed, "research/Down", 3)
    );
    assert_eq!(
        error.to_string(),
        "`research/Down` failed in exec after 3 tries: status 503"
    );
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&Status(503)));
    assert!(error.downcast_ref::<std::io::Error>().is_none());
    assert_eq!(log, ["first"]);
}

/// Fails in the phase that it is given.
struct Fail(&'static str);

#[node(attempts = 2)]
impl Fail {
    fn prep(&self, _: &Log) -> anyhow::Result<()> {
        self.enter("prep")
    }
    fn exec(_: &()) -> Result<(), Status> {
        Err(Status(503))
    }
    fn fallback(&self, _: &(), _: Error) -> anyhow::Result<()> {
        self.enter("fallback")
    }
    fn post(&self, _: &mut Log) -> anyhow::Result<()> {
        self.enter("post")
    }
    fn enter(&self, phase: &str) -> anyhow::Result<()> {
        anyhow::ensure!(phase != self.0, Status(400));
        Ok(())
    }
}

#[tokio::test]
async fn a_failure_outside_exec_names_its_phase_and_is_final() {
    for phase in ["prep", "fallback", "post"] {
        let error = Fail(phase).run(&mut Log::new()).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("`Fail` failed in {phase}: status 400")
        );
        assert_eq!(
            (error.attempts(), error.downcast_ref()),
            (1, Some(&Status(400)))
        );
    }
}

#[tokio::test]
async fn downcasting_sees_inside_a_nodes_anyhow_error() {
    struct Fetch(fn() -> anyhow::Result<()>);
    #[node]
    impl Fetch {
        async fn exec(&self) -> anyhow::Result<()> {
            self.0()
        }
    }
    let bare = Fetch(|| Err(Status(404).into()))
        .run(&mut ())
        .await
        .unwrap_err();
    assert_eq!(bare.downcast_ref(), Some(&Status(404)));

    let explained = Fetch(|| Err(Status(404)).context("no page"))
        .run(&mut ())
        .await
        .unwrap_err();
    assert_eq!(explained.downcast_ref(), Some(&Status(404)));
    assert_eq!(
        explained.to_string(),
        "`Fetch` failed in exec: no page: status 404"
    );
}

#[tokio::test]
async fn downcasting_sees_inside_a_functions_anyhow_error() {
    fn now(_: &mut ()) -> anyhow::Result<()> {
        Err(Status(404).into())
    }
    fn now_with_context(state: &mut (), _: &NodeContext) -> anyhow::Result<()> {
        now(state)
    }
    async fn later(state: &mut ()) -> anyhow::Result<()> {
        now(state)
    }
    async fn later_with_context(state: &mut (), _: &NodeContext) -> anyhow::Result<()> {
        now(state)
    }
    let closure = |state: &mut ()| now(state);
    for flow in [
        flow! { now }.boxed(),
        flow! { now_with_context }.boxed(),
        flow! { later }.boxed(),
        flow! { later_with_context }.boxed(),
        flow! { closure }.boxed(),
    ] {
        let error = flow.run(&mut ()).await.unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Status(404)), "{error}");
    }
}

#[tokio::test]
async fn a_boxed_error_or_a_string_will_do() {
    let boxed =
        |_: &mut ()| Err::<(), Box<dyn std::error::Error + Send + Sync>>(Status(404).into());
    let error = flow! { boxed }.run(&mut ()).await.unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Status(404)));

    let text = |_: &mut ()| Err::<(), _>("no page");
    let error = flow! { text }.run(&mut ()).await.unwrap_err();
    assert_eq!(error.to_string(), "`text` failed in post: no page");
}

#[tokio::test]
async fn a_stopped_run_has_no_source_and_no_attempts() {
    let error = flow! { first }
        .run(&mut Log::new())
        .max_steps(0)
        .await
        .unwrap_err();
    assert!(error.source().is_none());
    assert_eq!(error.attempts(), 0);
}

#[test]
fn an_error_can_be_made_for_a_unit_test() {
    let error = Error::new(Status(500));
    assert_eq!((error.kind(), error.path()), (ErrorKind::Failed, ""));
    assert_eq!(error.downcast_ref(), Some(&Status(500)));
}

#[test]
fn anyhow_reports_each_cause_once_and_the_error_keeps_them() {
    let report = anyhow::Error::new(Error::new(Status(500))).context("no report");
    assert_eq!(
        format!("{report:#}"),
        "no report: a node failed: status 500"
    );
    let error = report.downcast_ref::<Error>().unwrap();
    assert_eq!(error.downcast_ref(), Some(&Status(500)));
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&Status(500)));
}

#[test]
fn downcasting_sees_through_a_nested_error_however_it_is_wrapped() {
    let inner = || Error::new(Status(404));
    for outer in [
        Error::new(inner()),
        Error::new(Box::new(inner())),
        Error::new(std::sync::Arc::new(inner())),
        Error::new(anyhow::Error::new(inner())),
    ] {
        assert_eq!(outer.downcast_ref(), Some(&Status(404)));
        assert_eq!(
            outer.to_string(),
            "a node failed: a node failed: status 404"
        );
        assert!(std::error::Error::source(&outer).is_none());
    }
}

#[tokio::test]
async fn nothing_in_a_flow_takes_a_mistake_in_the_program() {
    #[derive(Clone, Copy)]
    struct Wrong(usize, f64, usize);
    #[node(batch, attempts = self.0, wait = "1s", backoff = self.1, concurrency = self.2)]
    impl Wrong {
        fn prep(_: &()) -> Vec<()> {
            vec![()]
        }
        async fn exec() {}
    }
    struct Around(Wrong);
    #[node(keep_going)]
    impl Around {
        fn flow(&self) -> Wrong {
            self.0
        }
        fn fallback(_: Error) {}
        fn post(_: &mut (), _: Result<(), Error>) {}
    }
    struct Swallows(Wrong);
    #[node(attempts = 2)]
    impl Swallows {
        async fn exec(&self, cx: &NodeContext) {
            let _ = self.0.run(&mut ()).within(cx).await;
        }
        fn fallback(_: Error) {}
    }
    for (wrong, option) in [
        (Wrong(0, 2.0, 1), "attempts"),
        (Wrong(1, f64::NAN, 1), "backoff"),
        (Wrong(1, 2.0, 0), "concurrency"),
    ] {
        for node in [
            wrong.boxed(),
            Around(wrong).boxed(),
            Swallows(wrong).boxed(),
        ] {
            let flow = flow! { node - Err >> return };
            let error = flow.run(&mut ()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Failed);
            assert!(
                error.to_string().contains(&format!("needs `{option}`")),
                "{error}"
            );
        }
    }
}

#[test]
fn an_error_that_causes_another_gives_each_cause_once() {
    let inner = || Error::new(anyhow::Error::new(Status(404)).context("no page"));
    let expected = "a node failed: a node failed: no page: status 404";
    assert_eq!(Error::new(inner()).to_string(), expected);
    assert_eq!(
        Error::new(anyhow::Error::new(inner())).to_string(),
        expected
    );

    let explained = anyhow::Error::new(inner()).context("no report");
    let outer = Error::new(explained);
    assert_eq!(
        outer.to_string(),
        "a node failed: no report: a node failed: no page: status 404"
    );
    assert_eq!(outer.downcast_ref(), Some(&Status(404)));
}

#[test]
fn a_cause_that_quotes_its_source_is_not_followed_by_it() {
    let cause = anyhow::Error::new(Status(404)).context("no page");
    let error = Error::new(cause.context("no report: no page"));
    assert_eq!(
        error.to_string(),
        "a node failed: no report: no page: status 404"
    );
}

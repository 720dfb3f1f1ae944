//! `Retry::Stop`, which nothing in a flow can take for an ordinary failure.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Retry};

fn stop(_: &io::Error) -> Retry {
    Retry::Stop
}

#[derive(Clone, Default)]
struct Doomed(Arc<AtomicU32>);

#[node(retry = stop)]
impl Doomed {
    fn exec(&self) -> io::Result<()> {
        self.0.fetch_add(1, Relaxed);
        Err(io::Error::other("bad key"))
    }
    fn post(_: &mut u32) {}
}

fn handled(state: &mut u32) {
    *state += 1;
}

async fn assert_stops(flow: impl Node<u32>, calls: &AtomicU32) {
    let mut state = 0;
    let quiet = flow.run(&mut state).await.unwrap_err();
    let observed = flow.run(&mut state).observe(|_| {}).await.unwrap_err();
    for error in [quiet, observed] {
        assert_eq!(error.kind(), ErrorKind::Stopped, "{error}");
        assert!(error.to_string().ends_with("bad key"), "{error}");
    }
    assert_eq!((state, calls.load(Relaxed)), (0, 2));
}

#[tokio::test]
async fn retry_needs_no_attempts_and_the_error_keeps_its_cause() {
    let error = Doomed::default().run(&mut 0).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "`Doomed` stopped the run in exec: bad key"
    );
    assert!(error.downcast_ref::<io::Error>().is_some());
}

#[tokio::test]
async fn it_passes_by_attempts_fallback_keep_going_and_err_edges() {
    struct Hardy(AtomicU32);
    #[node(batch, keep_going, attempts = 5, retry = stop)]
    impl Hardy {
        fn prep(_: &u32) -> Vec<()> {
            vec![(); 100]
        }
        fn exec(&self) -> io::Result<()> {
            self.0.fetch_add(1, Relaxed);
            Err(io::Error::other("bad key"))
        }
        fn fallback(_: Error) {}
        fn post(state: &mut u32, _: Vec<Result<(), Error>>) {
            *state += 1;
        }
    }
    let hardy = &Hardy(AtomicU32::new(0));
    assert_stops(flow! { hardy - Err >> handled }, &hardy.0).await;
}

#[tokio::test]
async fn an_exec_cannot_hide_it_within() {
    struct Swallows(Doomed);
    #[node(attempts = 3)]
    impl Swallows {
        async fn exec(&self, cx: &NodeContext) {
            for _ in 0..3 {
                let _ = self.0.run(&mut 0).within(cx).await;
            }
        }
        fn post(state: &mut u32) {
            *state += 1;
        }
    }
    let swallows = &Swallows(Doomed::default());
    assert_stops(flow! { swallows - Err >> handled }, &swallows.0.0).await;
}

#[tokio::test]
async fn nor_can_prep_or_a_function_two_runs_out() {
    struct Prepares(Doomed);
    #[node]
    impl Prepares {
        async fn prep(&self, _: &u32, cx: &NodeContext) -> Result<(), Error> {
            self.0.run(&mut 0).within(cx).await
        }
    }
    static CALLS: std::sync::LazyLock<Doomed> = std::sync::LazyLock::new(Doomed::default);
    async fn outer(_: &mut u32, cx: &NodeContext) {
        let _ = Prepares(CALLS.clone()).run(&mut 0).within(cx).await;
    }
    assert_stops(flow! { outer >> handled }, &CALLS.0).await;
}

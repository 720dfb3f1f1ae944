//! Sub-flows that recurse further than a thread's stack would hold.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, ErrorKind};

/// How many levels are left to go down, and how long the last one takes.
type Descent = (u32, Duration);

#[derive(Action)]
enum Level {
    Deeper,
    Bottom,
}

fn level((left, _): &mut Descent) -> Level {
    if *left == 0 {
        Level::Bottom
    } else {
        Level::Deeper
    }
}

async fn bottom((_, pause): &mut Descent, cx: &NodeContext) {
    assert_eq!(cx.key().len(), 32);
    tokio::time::sleep(*pause).await;
}

struct Down;

#[node]
impl Down {
    fn prep(&(left, pause): &Descent) -> Descent {
        (left - 1, pause)
    }

    fn flow() -> BoxNode<Descent> {
        descend()
    }

    fn post(descent: &mut Descent, (deepest, _): Descent) {
        descent.0 = deepest;
    }
}

fn descend() -> BoxNode<Descent> {
    flow! { level - "deeper" >> Down; level - "bottom" >> bottom }.boxed()
}

/// Runs on a stack as small as a tokio worker's, and drops the run after a minute.
fn descend_by(levels: u32, pause: Duration) -> Option<u32> {
    let run = move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let (flow, mut descent) = (descend(), (levels, pause));
        let limit = Duration::from_secs(60);
        let run = async { tokio::time::timeout(limit, flow.run(&mut descent)).await };
        runtime.block_on(run).ok()?.unwrap();
        Some(descent.0)
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(run).unwrap().join().unwrap()
}

#[test]
fn two_thousand_levels_run_on_a_small_stack() {
    assert_eq!(descend_by(2_000, Duration::from_secs(1)), Some(0));
}

#[test]
fn a_deep_run_can_be_dropped() {
    assert_eq!(descend_by(4_000, Duration::from_secs(3600)), None);
}

#[test]
fn a_recursion_with_no_end_fails_with_a_clear_error() {
    let (flow, mut descent) = (descend(), (u32::MAX, Duration::ZERO));
    let flow = flow! { flow - Err >> return };
    let error = flow.run(&mut descent).blocking().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(
        error
            .to_string()
            .starts_with("sub-flows are nested too deeply at `Down`"),
        "{error}"
    );
}

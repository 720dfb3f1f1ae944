//! A worker stops a flow that goes on and on without a wait.

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind, Outcome};

use crate::durable::fixtures::*;
use crate::durable::waits::Working;

const LIMIT: u32 = 10_000;

#[derive(Action)]
enum Round {
    Again,
    Done,
}

/// Takes as many steps as the state says.
fn countdown() -> impl Node<u32> {
    fn tick(left: &mut u32) -> Round {
        *left -= 1;
        if *left == 0 {
            Round::Done
        } else {
            Round::Again
        }
    }
    flow! { tick - "again" >> tick; tick - "done" >> return }
}

/// Runs its flow on each of these states. None of its steps is saved, so they are quick.
struct Within(Vec<u32>, BoxNode<u32>);

#[node]
impl Within {
    async fn exec(&self, cx: &NodeContext) {
        for mut state in self.0.clone() {
            let _ = self.1.run(&mut state).within(cx).await;
        }
    }

    fn post(_: &mut u32) {}
}

async fn on_a_worker(
    flow: impl Node<u32> + 'static,
    state: u32,
    max_steps: Option<usize>,
) -> Result<Outcome<u32>, Error> {
    let runs = flow.durable(in_memory(), "f");
    let start = runs.start("r", state);
    let start = max_steps
        .into_iter()
        .fold(start, |start, max| start.max_steps(max));
    start.enqueue().await.unwrap();
    let worker = Working::on(&runs);
    let outcome = runs.wait("r").await;
    worker.shut_down().await;
    outcome
}

#[tokio::test]
async fn a_saved_loop_fails_at_the_limit_and_counts_afresh_when_it_is_resumed() {
    let runs = countdown().durable(in_memory(), "f");
    runs.start("r", LIMIT + 5).enqueue().await.unwrap();
    let worker = Working::on(&runs);
    let error = fails(runs.wait("r").await, ErrorKind::OutOfSteps);
    assert_says(&error, "10000 steps without a wait");
    assert_eq!(runs.state("r").await.unwrap(), 5);
    runs.resume("r").enqueue().await.unwrap();
    assert_eq!(finished(runs.wait("r").await), 0);
    worker.shut_down().await;
}

#[tokio::test]
async fn each_flow_counts_apart_and_no_node_can_hide_the_error() {
    let within = |states: &[u32]| Within(states.to_vec(), countdown().boxed());
    finished(on_a_worker(within(&[LIMIT; 3]), 0, None).await);
    let error = on_a_worker(within(&[LIMIT + 1]), 0, None).await;
    assert_eq!(fails(error, ErrorKind::OutOfSteps).path(), "Within/tick");
}

#[tokio::test]
async fn the_items_of_a_batch_count_apart() {
    struct Items(Vec<u32>);
    #[node(batch, concurrency = 3)]
    impl Items {
        fn prep(&self, _: &u32) -> Vec<u32> {
            self.0.clone()
        }
        fn flow() -> impl Node<u32> {
            countdown()
        }
        fn post(_: &mut u32, _: Vec<u32>) {}
    }
    let within = |items: &[u32]| Within(vec![0], Items(items.to_vec()).boxed());
    finished(on_a_worker(within(&[LIMIT; 3]), 0, None).await);
    let error = on_a_worker(within(&[LIMIT, LIMIT + 1]), 0, None).await;
    assert_eq!(
        fails(error, ErrorKind::OutOfSteps).path(),
        "Within/Items[1]/tick"
    );
}

#[tokio::test]
async fn a_loop_of_nothing_but_a_nested_flow_is_stopped() {
    fn idle(_: &mut u32) {}
    let inner = flow! { idle };
    let endless: BoxNode<u32> = flow! { inner - _ >> inner }.boxed();
    let outcome = on_a_worker(Within(vec![0], endless), 0, None).await;
    fails(outcome, ErrorKind::OutOfSteps);
}

#[tokio::test]
async fn a_gate_that_is_passed_without_a_pause_counts_for_the_flows_around_it() {
    struct Blink;
    #[node(sleep)]
    impl Blink {
        fn prep(_: &u32) -> std::time::Duration {
            std::time::Duration::ZERO
        }
    }
    #[derive(Action)]
    enum Next {
        Again,
        Rest,
        Done,
    }
    fn tick(left: &mut u32) -> Next {
        *left -= 1;
        match *left {
            0 => Next::Done,
            left if left % (LIMIT - 1) == 0 => Next::Rest,
            _ => Next::Again,
        }
    }
    let rest = flow! { Blink };
    let flow =
        flow! { tick - "again" >> tick; tick - "rest" >> rest >> tick; tick - "done" >> return };
    finished(on_a_worker(Within(vec![3 * LIMIT], flow.boxed()), 0, None).await);
}

#[tokio::test]
async fn max_steps_or_a_caller_allows_more() {
    let long = || Within(vec![2 * LIMIT], countdown().boxed());
    finished(on_a_worker(long(), 0, Some(usize::MAX)).await);
    finished(long().durable(in_memory(), "f").start("r", 0).await);
}

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, EventKind};
use pocketflow_tests::Recorder;

#[derive(Action, Debug, PartialEq)]
enum Lap {
    Again,
    Done,
}

async fn count(left: &mut u32, cx: &NodeContext) -> Lap {
    cx.emit(*left);
    tokio::time::sleep(Duration::from_secs(1)).await;
    *left -= 1;
    if *left == 0 { Lap::Done } else { Lap::Again }
}

fn countdown() -> impl Node<u32, Lap> {
    flow! { count - "again" >> count; count - "done" >> return Lap::Done }
}

#[tokio::test(start_paused = true)]
async fn a_stream_gives_what_an_observer_hears_and_then_the_result() {
    let (flow, recorder, mut left) = (countdown(), Recorder::default(), 3);
    let mut stream = flow.run(&mut left).observe(recorder.observer()).stream();
    let lines: Vec<_> = (&mut stream).map(|event| event.to_string()).collect().await;
    assert!(stream.next().await.is_none());
    assert_eq!(stream.await.unwrap(), Lap::Done);
    let heard: Vec<_> = recorder.events().iter().map(ToString::to_string).collect();
    assert_eq!((lines.len(), lines), (10, heard));
}

#[tokio::test(start_paused = true)]
async fn output_arrives_while_its_step_is_still_running() {
    let (flow, mut left, began) = (countdown(), 1, tokio::time::Instant::now());
    let mut stream = flow.run(&mut left).stream();
    stream.next().await;
    let event = stream.next().await.unwrap();
    assert!(matches!(event.kind(), EventKind::Output { .. }));
    assert_eq!(began.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn awaiting_a_stream_early_runs_the_rest_and_dropping_it_does_not() {
    let (flow, mut left) = (countdown(), 3);
    let mut dropped = flow.run(&mut left).stream();
    dropped.next().await;
    drop(dropped);
    assert_eq!(left, 3);
    let mut awaited = flow.run(&mut left).stream();
    awaited.next().await;
    awaited.await.unwrap();
    assert_eq!(left, 0);
}

#[tokio::test(start_paused = true)]
async fn a_failure_ends_the_stream_and_is_its_result() {
    let (flow, mut left) = (countdown(), 3);
    let mut stream = flow.run(&mut left).max_steps(1).stream();
    let events: Vec<_> = (&mut stream).collect().await;
    assert_eq!(*events.last().unwrap().kind(), EventKind::Ended);
    assert_eq!(stream.await.unwrap_err().kind(), ErrorKind::OutOfSteps);
}

#[tokio::test]
async fn a_slow_reader_holds_the_run_back() {
    let steps = AtomicU32::new(0);
    let spin = |_: &mut ()| {
        steps.fetch_add(1, Relaxed);
    };
    let (flow, state) = (flow! { spin - _ >> spin }, &mut ());
    flow.run(state).stream().take(100).count().await;
    assert!((50..1000).contains(&steps.load(Relaxed)));
}

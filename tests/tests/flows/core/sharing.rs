use std::collections::BTreeMap;
use std::sync::Arc;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error};
use pocketflow_tests::Recorder;
use tokio::sync::Barrier;

use crate::core::fixtures::{Log, first, last};

struct Push(&'static str);

#[node]
impl Push {
    fn post(&self, log: &mut Log) {
        log.push(self.0);
    }
}

#[tokio::test]
async fn pointers_to_nodes_are_nodes() {
    let (borrowed, owned, shared) = (&Push("&"), Box::new(Push("Box")), Arc::new(Push("Arc")));
    let erased = Push("boxed").boxed();
    let mut log = Log::new();
    flow! { borrowed >> owned >> shared >> erased }
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(log, ["&", "Box", "Arc", "boxed"]);
}

#[tokio::test]
async fn a_pointer_keeps_the_nodes_name() {
    async fn name(node: impl Node<Log>) -> String {
        let events = Recorder::default();
        node.run(&mut Log::new())
            .observe(events.observer())
            .await
            .unwrap();
        events.started().concat()
    }
    assert_eq!(name(&Push("")).await, "Push");
    assert_eq!(name(Box::new(Push(""))).await, "Push");
    assert_eq!(name(Arc::new(Push(""))).await, "Push");
    assert_eq!(name(Push("").boxed().boxed()).await, "Push");
}

#[tokio::test]
async fn one_flow_may_be_nested_twice_by_reference() {
    let inner = flow! { first };
    let (before, after) = (&inner, &inner);
    let events = Recorder::default();
    flow! { before >> after }
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(events.started(), ["before/first", "after/first"]);
}

#[tokio::test]
async fn boxed_flows_of_different_types_fit_in_one_map() {
    let flows: BTreeMap<&str, BoxNode<Log>> = [
        ("long", flow! { first >> last }.boxed()),
        ("short", Push("only").boxed()),
    ]
    .into();
    let mut log = Log::new();
    flows["short"].clone().run(&mut log).await.unwrap();
    flows["long"].run(&mut log).await.unwrap();
    assert_eq!(log, ["only", "first", "last"]);
}

#[tokio::test]
async fn a_boxed_flow_keeps_its_action_and_can_recurse() {
    #[derive(Action, Debug, PartialEq)]
    enum Depth {
        Deeper,
        Bottom,
    }
    fn countdown() -> BoxNode<u32, Depth> {
        let check = |left: &mut u32| {
            if *left == 0 {
                Depth::Bottom
            } else {
                Depth::Deeper
            }
        };
        flow! { check - "deeper" >> descend; check - "bottom" >> return Depth::Bottom }.boxed()
    }
    async fn descend(left: &mut u32, cx: &NodeContext) -> Result<Depth, Error> {
        *left -= 1;
        countdown().run(left).within(cx).await
    }
    let events = Recorder::default();
    let action = countdown()
        .run(&mut 2)
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(action, Depth::Bottom);
    assert_eq!(events.started().last().unwrap(), "descend/descend/check");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_flow_serves_many_runs_at_once() {
    struct Meet(Barrier);
    #[node]
    impl Meet {
        fn prep(number: &usize) -> usize {
            *number
        }
        async fn exec(&self, number: &usize) -> usize {
            self.0.wait().await;
            number * 2
        }
        fn post(number: &mut usize, doubled: usize) {
            *number = doubled;
        }
    }
    let meet = Meet(Barrier::new(20));
    let flow = Arc::new(flow! { meet });
    let spawn = |mut number| {
        let flow = Arc::clone(&flow);
        tokio::spawn(async move { flow.run(&mut number).await.map(|()| number) })
    };
    let runs: Vec<_> = (0..20).map(spawn).collect();
    for (number, run) in runs.into_iter().enumerate() {
        assert_eq!(run.await.unwrap().unwrap(), number * 2);
    }
}

//! What the library costs: no allocation per step, linear memory in a batch, and few crates.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::process::Command;

use pocketflow::prelude::*;

#[derive(Action)]
enum Lap {
    Again,
    Done,
}

fn count(left: &mut u32) -> Lap {
    *left -= 1;
    if *left == 0 { Lap::Done } else { Lap::Again }
}

/// Tokio allocates on a runtime's first yield, which a short run would otherwise never reach.
async fn yield_once(_: &mut u32) {
    tokio::task::yield_now().await;
}

/// How many more allocations a loop over `body` makes in 10,000 laps than in 10.
fn extra_allocations(body: impl Node<u32>, max_steps: Option<usize>) -> i64 {
    let flow = flow! { yield_once >> body >> count; count - "again" >> body };
    let allocations = |mut left: u32| {
        let counted = allocation_counter::measure(|| {
            let run = flow.run(&mut left);
            let run = match max_steps {
                Some(steps) => run.max_steps(steps),
                None => run,
            };
            run.blocking().unwrap();
        });
        assert_eq!(left, 0);
        counted.count_total as i64
    };
    // A thread's first run sets up thread-locals.
    allocations(10);
    allocations(10_000) - allocations(10)
}

struct Plain;

#[node]
impl Plain {
    fn prep(left: &u32) -> u32 {
        *left
    }
    fn exec(left: &u32) -> u32 {
        *left
    }
    fn post(left: &mut u32, same: u32) {
        *left = same;
    }
}

struct Guarded;

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "1h")]
impl Guarded {
    async fn exec() -> std::io::Result<()> {
        tokio::task::yield_now().await;
        Ok(())
    }
    fn fallback(_: &(), _: pocketflow::Error) {}
}

struct Talkative;

#[node]
impl Talkative {
    async fn exec(cx: &NodeContext) {
        cx.emit("unheard");
        black_box((cx.attempt(), cx.is_cancelled()));
    }
}

async fn later(_: &mut u32) {}

fn speak(_: &mut u32, cx: &NodeContext) {
    cx.emit("unheard");
}

#[test]
fn the_counter_sees_a_step_that_does_allocate() {
    let allocate = |_: &mut u32| drop(black_box(Box::new(1)));
    assert_eq!(extra_allocations(flow! { allocate }, None), 9_990);
}

#[test]
fn a_sync_step_allocates_nothing() {
    assert_eq!(extra_allocations(Plain, None), 0);
}

#[test]
fn an_async_step_allocates_nothing() {
    assert_eq!(extra_allocations(flow! { later >> Guarded }, None), 0);
}

#[test]
fn a_step_that_takes_a_context_allocates_nothing() {
    assert_eq!(extra_allocations(flow! { speak >> Talkative }, None), 0);
}

#[test]
fn a_nested_step_allocates_nothing() {
    let inner = flow! { Plain >> Talkative };
    let middle = flow! { later >> inner };
    assert_eq!(extra_allocations(flow! { middle }, None), 0);
}

#[test]
fn a_step_under_a_step_limit_allocates_nothing() {
    assert_eq!(
        extra_allocations(flow! { Plain >> Talkative }, Some(1_000_000)),
        0
    );
}

#[test]
fn a_fan_out_allocates_nothing() {
    assert_eq!(extra_allocations(flow! { [Plain, Guarded] }, None), 0);
}

#[derive(Action)]
enum Tool {
    Skip,
    Add(u32),
}

fn skip(_: &mut u32) -> Tool {
    Tool::Skip
}

fn add_nothing(_: &mut u32) -> Tool {
    Tool::Add(0)
}

fn add(left: &mut u32, amount: u32) {
    *left += amount;
}

#[test]
fn an_edge_with_data_allocates_twice() {
    let body = flow! { add_nothing - "add" >> add; add_nothing - _ >> return };
    assert_eq!(extra_allocations(body, None), 2 * 9_990);
}

#[test]
fn a_labelled_edge_allocates_nothing_though_other_variants_hold_data() {
    for max_steps in [None, Some(1_000_000)] {
        let body = flow! { skip - "skip" >> later; skip - "add" >> add };
        assert_eq!(extra_allocations(body, max_steps), 0);
        let one_edge = flow! { skip - "skip" | "add" >> Plain };
        assert_eq!(extra_allocations(one_edge, max_steps), 0);
    }
}

#[test]
fn data_that_a_rest_edge_drops_allocates_nothing() {
    assert_eq!(
        extra_allocations(flow! { add_nothing - _ >> Plain }, None),
        0
    );
    let inner = flow! { add_nothing };
    let body = flow! { inner - "skip" >> return; inner - _ >> later };
    assert_eq!(extra_allocations(body, None), 0);
}

#[test]
fn an_err_edge_that_is_not_taken_allocates_nothing() {
    let report = |_: &mut u32, error: pocketflow::Error| -> () { panic!("{error}") };
    for max_steps in [None, Some(1_000_000)] {
        let inner = flow! { later >> Guarded };
        let body = flow! {
            Plain >> inner >> [Talkative, Guarded];
            Plain - Err >> report;
            inner - Err >> report;
            [Talkative, Guarded] - Err >> return;
        };
        assert_eq!(extra_allocations(body, max_steps), 0);
    }
}

#[test]
fn waiting_for_a_permit_allocates_nothing() {
    struct Limited(tokio::sync::Semaphore);
    #[node(attempts = 2, permit = self.0.acquire())]
    impl Limited {
        async fn exec(&self) {
            assert_eq!(self.0.available_permits(), 0);
        }
    }
    assert_eq!(
        extra_allocations(Limited(tokio::sync::Semaphore::new(1)), None),
        0
    );
}

#[test]
fn entering_a_sub_flow_allocates_once() {
    struct Enter;
    #[node]
    impl Enter {
        fn prep(left: &u32) -> u32 {
            *left
        }
        fn flow() -> impl Node<u32> {
            flow! { Plain >> later }
        }
    }
    assert_eq!(extra_allocations(Enter, None), 9_990);
}

/// A batch whose futures are far larger than its items.
struct Bulky;

#[node(batch, concurrency = 8)]
impl Bulky {
    fn prep(items: &u64) -> std::ops::Range<u64> {
        0..*items
    }
    async fn exec(item: &u64) -> u64 {
        let buffer = [0_u8; 1024];
        std::future::ready(()).await;
        item + u64::from(black_box(&buffer)[0])
    }
    fn post(items: &mut u64, results: Vec<u64>) {
        assert!(results.into_iter().eq(0..*items));
    }
}

#[test]
fn a_batch_holds_its_items_and_results_but_only_the_futures_in_flight() {
    for items in [100_000, 1_000_000] {
        let counted = allocation_counter::measure(|| Bulky.run(&mut { items }).blocking().unwrap());
        assert!(
            counted.bytes_max <= 64 * items,
            "{items} items: {counted:?}"
        );
        assert!(
            counted.count_total <= items + 100,
            "{items} items: {counted:?}"
        );
    }
}

#[test]
fn the_default_dependency_tree_has_at_most_22_crates() {
    let output = Command::new(env!("CARGO"))
        .args("tree -p pocketflow -e normal --prefix none --offline".split(' '))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let tree = String::from_utf8(output.stdout).unwrap();
    // Name and version, so that two versions of one crate count twice.
    let crates: BTreeSet<Vec<&str>> = tree
        .lines()
        .map(|line| line.split(' ').take(2).collect())
        .collect();
    assert!(crates.iter().any(|name| name[0] == "tokio"), "{tree}");
    assert!(crates.len() <= 22, "{} crates:\n{tree}", crates.len());
}

//! Small nodes and probes that many topics use.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pocketflow::prelude::*;
use tokio::time::sleep;

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Counts pieces of work as they begin and end. Clones share the counts.
#[derive(Clone, Default)]
pub struct Gauge(Arc<Mutex<Counts>>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub started: usize,
    pub running: usize,
    pub peak: usize,
}

/// One piece of work, which ends when this is dropped.
pub struct Running(Gauge);

impl Gauge {
    pub fn enter(&self) -> Running {
        let mut counts = self.0.lock().unwrap();
        counts.started += 1;
        counts.running += 1;
        counts.peak = counts.peak.max(counts.running);
        Running(self.clone())
    }

    pub fn counts(&self) -> Counts {
        *self.0.lock().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().running -= 1;
    }
}

/// Sleeps for each number of seconds in the state, then multiplies them by ten. Fails on 13.
pub struct Naps {
    bound: usize,
    pub gauge: Gauge,
}

pub fn naps(bound: usize) -> Naps {
    let gauge = Gauge::default();
    Naps { bound, gauge }
}

pub type Numbers = Vec<u64>;

#[node(batch, concurrency = self.bound)]
impl Naps {
    fn prep(numbers: &Numbers) -> &[u64] {
        numbers
    }

    async fn exec(&self, seconds: &u64) -> Result<u64, &'static str> {
        let _running = self.gauge.enter();
        sleep(secs(*seconds)).await;
        lucky(*seconds).map(|seconds| seconds * 10)
    }

    fn post(numbers: &mut Numbers, results: Numbers) {
        *numbers = results;
    }
}

pub fn lucky(number: u64) -> Result<u64, &'static str> {
    if number == 13 {
        Err("unlucky")
    } else {
        Ok(number)
    }
}

pub async fn nap(seconds: &mut u64) {
    sleep(secs(*seconds)).await;
}

pub fn double(number: &mut u64) -> Result<(), &'static str> {
    *number = lucky(*number)? * 2;
    Ok(())
}

/// A sub-flow of two steps for each number, two numbers at a time.
pub struct Each;

#[node(batch, concurrency = 2)]
impl Each {
    fn prep(numbers: &Numbers) -> Numbers {
        numbers.clone()
    }

    fn flow() -> impl Node<u64> {
        flow! { nap >> double }
    }

    fn post(numbers: &mut Numbers, results: Numbers) {
        *numbers = results;
    }
}

/// Sleeps for its number of seconds, then appends that number. Fails on 13.
pub struct Push(pub u64);

#[node]
impl Push {
    async fn exec(&self) -> Result<u64, &'static str> {
        sleep(secs(self.0)).await;
        lucky(self.0)
    }

    fn post(numbers: &mut Numbers, number: u64) {
        numbers.push(number);
    }
}

pub fn push_zero(numbers: &mut Numbers) {
    numbers.push(0);
}

#[derive(Clone)]
pub struct Tree {
    pub size: usize,
    pub children: Vec<Tree>,
}

/// A tree in which each parent has `width` children, and nothing is counted yet.
pub fn tree(depth: usize, width: usize) -> Tree {
    let children = (0..if depth == 0 { 0 } else { width }).map(|_| tree(depth - 1, width));
    Tree {
        size: 0,
        children: children.collect(),
    }
}

/// Counts a tree by running itself on each child.
pub struct Count;

#[node(batch, concurrency = 2)]
impl Count {
    fn prep(tree: &Tree) -> Vec<Tree> {
        tree.children.clone()
    }

    fn flow() -> pocketflow::BoxNode<Tree> {
        flow! { Count }.boxed()
    }

    fn post(tree: &mut Tree, children: Vec<Tree>) {
        tree.size = 1 + children.iter().map(|child| child.size).sum::<usize>();
    }
}

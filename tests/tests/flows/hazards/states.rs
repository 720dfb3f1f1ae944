//! None of these states has serde.

use std::cell::Cell;

use pocketflow::prelude::*;

struct Unshared {
    count: Cell<u32>,
}

struct Bump;

#[node(attempts = 2)]
impl Bump {
    fn prep(state: &Unshared) -> u32 {
        state.count.get()
    }
    async fn exec(count: &u32) -> u32 {
        count + 1
    }
    async fn post(state: &mut Unshared, count: u32) {
        tokio::task::yield_now().await;
        state.count.set(count);
    }
}

struct Peek;

#[node]
impl Peek {
    fn prep(state: &Unshared) -> &Cell<u32> {
        &state.count
    }
    fn exec(count: &Cell<u32>) -> u32 {
        count.get() * 10
    }
    fn post(state: &mut Unshared, count: u32) {
        state.count.set(count);
    }
}

#[tokio::test]
async fn a_state_is_send_but_not_sync() {
    let run = tokio::spawn(async {
        let mut state = Unshared {
            count: Cell::new(1),
        };
        flow! { Bump >> Peek }
            .run(&mut state)
            .await
            .map(|()| state.count.get())
    });
    assert_eq!(run.await.unwrap().unwrap(), 20);
}

struct Job<'a> {
    text: &'a str,
    words: Vec<&'a str>,
    longest: usize,
}

async fn split(job: &mut Job<'_>, _: &NodeContext) {
    job.words = job.text.split(' ').collect();
}

fn sort(job: &mut Job<'_>) {
    job.words.sort_unstable();
}

struct Measure;

#[node(attempts = 2, timeout = "1s")]
impl Measure {
    fn prep<'a, 'b>(job: &'a Job<'b>) -> &'a [&'b str] {
        &job.words
    }
    async fn exec(words: &[&str]) -> usize {
        tokio::task::yield_now().await;
        words.iter().map(|word| word.len()).max().unwrap()
    }
    fn post(job: &mut Job<'_>, longest: usize) {
        job.longest = longest;
    }
}

fn measuring<'a>() -> impl Node<Job<'a>> {
    flow! { sort >> Measure }
}

#[tokio::test]
async fn a_state_borrows_in_a_spawned_task() {
    let run = tokio::spawn(async {
        let text = String::from("one three a");
        let mut job = Job {
            text: &text,
            words: Vec::new(),
            longest: 0,
        };
        let measuring = measuring();
        flow! { split >> measuring }.run(&mut job).await.unwrap();
        (job.words.join(" "), job.longest)
    });
    assert_eq!(run.await.unwrap(), ("a one three".to_owned(), 5));
}

struct Lengths;

#[node(batch, concurrency = 2, attempts = 2, keep_going)]
impl Lengths {
    fn prep<'a>(job: &'a Job<'_>) -> impl Iterator<Item = &'a str> {
        job.words
            .iter()
            .flat_map(|word| word.split('-'))
            .filter(|part| !part.is_empty())
    }
    async fn exec(part: &str, _: &NodeContext) -> usize {
        tokio::task::yield_now().await;
        part.len()
    }
    fn post(job: &mut Job<'_>, lengths: Vec<Result<usize, pocketflow::Error>>) {
        job.longest += lengths.into_iter().flatten().sum::<usize>();
    }
}

struct MeasureEach;

#[node(batch, concurrency = 2)]
impl MeasureEach {
    fn prep<'a>(job: &'a Job<'_>) -> Vec<Job<'a>> {
        job.words
            .iter()
            .map(|text| Job {
                text,
                words: Vec::new(),
                longest: 0,
            })
            .collect()
    }
    fn flow<'a>() -> impl Node<Job<'a>> {
        flow! { split >> Measure }
    }
    fn post(job: &mut Job<'_>) {
        job.longest *= 10;
    }
}

#[tokio::test]
async fn a_spawned_run_holds_concurrent_batches_over_borrowed_items() {
    let run = tokio::spawn(async {
        let text = String::from("one-two three");
        let mut job = Job {
            text: &text,
            words: Vec::new(),
            longest: 0,
        };
        flow! { split >> [Lengths, MeasureEach] }
            .run(&mut job)
            .await
            .unwrap();
        job.longest
    });
    assert_eq!(run.await.unwrap(), 110);
}

struct OrDefault(String);

#[node]
impl OrDefault {
    fn prep<'a>(&'a self, job: &'a Job<'_>) -> &'a str {
        if job.text.is_empty() {
            &self.0
        } else {
            job.text
        }
    }
    async fn exec(text: &str) -> usize {
        text.len()
    }
    fn post(job: &mut Job<'_>, length: usize) {
        job.longest = length;
    }
}

#[tokio::test]
async fn an_input_borrows_from_both_the_node_and_the_state() {
    let mut job = Job {
        text: "",
        words: Vec::new(),
        longest: 0,
    };
    OrDefault("four".into()).run(&mut job).await.unwrap();
    assert_eq!(job.longest, 4);
}

//! Runs that keep only their last steps.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};
use pocketflow_tests::Random;

use crate::durable::fixtures::*;

const LINES: usize = 24;

/// Text that shares nothing with that of another seed.
fn line(seed: usize) -> String {
    let mut random = Random::new(seed as u64);
    let words = (0..1 + random.below(30)).map(|_| format!("{:x}", random.next_u64()));
    words.collect()
}

/// A state of some KB, so that its tree of chunks has several levels.
fn page() -> Trail {
    (0..LINES).map(line).collect()
}

struct Listen;

/// It never changes the first third of the page, whose chunks thus outlive the step that added them.
#[node(signal = "message")]
impl Listen {
    fn post(page: &mut Trail, seed: usize) {
        page[LINES / 3 + seed % (2 * LINES / 3)] = line(LINES + seed);
    }
}

struct Think;

/// Its input is long enough to be recorded as what has changed since the last.
#[node(record)]
impl Think {
    fn prep(page: &Trail) -> String {
        page.concat()
    }

    fn exec(prompt: &str) -> usize {
        prompt.len()
    }

    fn post(page: &mut Trail, length: usize) {
        page[LINES - 1] = length.to_string();
    }
}

struct Reply;

#[node]
impl Reply {
    fn prep(page: &Trail) -> Trail {
        page.clone()
    }

    fn flow() -> impl Node<Trail> {
        flow! { Think >> Listen }
    }

    fn post(page: &mut Trail, changed: Trail) {
        *page = changed;
    }
}

/// Each message takes two steps.
fn chat(store: Store) -> Durable<Trail> {
    flow! { Listen >> Think - _ >> Listen }.durable(store, "chat")
}

async fn talk(chat: &Durable<Trail>, id: &str, seeds: impl IntoIterator<Item = usize>) {
    for seed in seeds {
        chat.send(id, "message", seed)
            .or_start(page())
            .await
            .unwrap();
    }
    chat.resume(id).await.unwrap();
}

async fn numbers(runs: &Durable<Trail>, id: &str) -> Vec<u64> {
    let history = runs.history(id).await.unwrap();
    history.iter().map(|step| step.number).collect()
}

/// Each recorded entry as its path, visit, input and output.
async fn entries(runs: &Durable<Trail>, id: &str) -> Vec<String> {
    let text = runs.recording(id).await.unwrap().to_text();
    let entry = |line| {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        let fields = ["path", "visit", "input", "output"];
        fields.map(|field| entry[field].to_string()).join(" ")
    };
    text.lines().skip(1).map(entry).collect()
}

/// A sum over one table of the store.
fn total(disk: &Disk, sum: &str, table: &str) -> i64 {
    #[cfg(feature = "postgres")]
    if pocketflow_tests::uses_postgres() {
        let session = pocketflow_tests::postgres::Session::open(disk.location());
        let rows = session.query(&format!("SELECT {sum} FROM pocketflow.{table}"));
        return rows.unwrap()[0].parse().unwrap();
    }
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    let sql = format!("SELECT {sum} FROM {table}");
    file.query_row(&sql, [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn old_steps_are_gone_and_the_others_keep_their_numbers() {
    let chat = chat(in_memory()).keep_steps(3);
    talk(&chat, "a", 0..5).await;
    assert_eq!(numbers(&chat, "a").await, [8, 9, 10]);
    assert_eq!(chat.info("a").await.unwrap().steps, 10);
    for step in [0, 7] {
        let error = fails(chat.state_at("a", step).await, ErrorKind::NotFound);
        assert_says(&error, "`keep_steps` has removed those before step 8");
        fails(chat.fork("a", step, "b").await, ErrorKind::NotFound);
        let edited = chat.fork_with("a", step, "b", Trail::clear);
        fails(edited.await, ErrorKind::NotFound);
    }
    assert_eq!(chat.state_at("a", 8).await.unwrap()[0], line(0));
    let later = fails(chat.state_at("a", 11).await, ErrorKind::NotFound);
    assert!(later.to_string().ends_with("has no step 11"), "{later}");
}

#[tokio::test]
async fn the_last_step_is_always_kept_and_a_huge_number_keeps_all() {
    for (steps, kept) in [(0, &[4][..]), (1, &[4]), (usize::MAX, &[1, 2, 3, 4])] {
        let chat = chat(in_memory()).keep_steps(steps);
        talk(&chat, "a", [0]).await;
        talk(&chat, "a", [1]).await;
        assert_eq!(numbers(&chat, "a").await, kept);
        assert_eq!(chat.state("a").await.unwrap()[0], line(0));
    }
}

#[tokio::test]
async fn keys_and_once_keys_outlast_their_steps() {
    let calls = Calls::default();
    let pay = calls.work("pay");
    let runs = flow! { Listen >> pay - _ >> Listen }.durable(in_memory(), "chat");
    let runs = runs.keep_steps(1);
    calls.fail_once("pay");
    let first = || runs.send("a", "message", 0).once("key").or_start(page());
    first().await.unwrap();
    fails(runs.resume("a").await, ErrorKind::Failed);
    talk(&runs, "a", [1]).await;
    let keys = calls.keys("pay");
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");

    first().await.unwrap();
    runs.fork("a", 4, "b").await.unwrap();
    runs.send("b", "message", 0).once("key").await.unwrap();
    for id in ["a", "b"] {
        assert!(runs.info(id).await.unwrap().inbox.is_empty());
    }
}

#[tokio::test]
async fn only_a_driver_that_asks_for_it_trims() {
    let whole = chat(in_memory());
    let trimming = whole.keep_steps(2);
    talk(&whole.recorded(), "a", 0..3).await;
    trimming.send("a", "message", 3).await.unwrap();
    assert_eq!(numbers(&trimming, "a").await.len(), 6);

    let worker = tokio::spawn(trimming.worker().run());
    whole.wait("a").await.unwrap();
    worker.abort();
    assert!(worker.await.is_err());
    assert_eq!(numbers(&whole, "a").await, [7, 8]);
    talk(&trimming, "b", 0..3).await;
    talk(&whole, "b", [3]).await;
    assert_eq!(numbers(&whole, "b").await, [5, 6, 7, 8]);
}

#[tokio::test]
async fn a_recording_keeps_the_entries_of_the_kept_steps_and_no_others() {
    let whole = chat(in_memory()).recorded();
    let trimming = whole.keep_steps(4);
    for seed in 0..6 {
        talk(&whole, "whole", [seed]).await;
        talk(&trimming, "a", [seed]).await;
    }
    // The wait that is in flight has an entry too.
    let all = entries(&whole, "whole").await;
    assert_eq!(entries(&whole, "a").await, all[all.len() - 5..]);
    assert!(all[all.len() - 2].contains(&line(0)));

    let disk = Disk::new();
    talk(&chat(disk.open()).recorded(), "a", 0..2).await;
    talk(&chat(disk.open()).keep_steps(2), "a", 2..4).await;
    assert_eq!(total(&disk, "count(*)", "tape"), 0);
}

#[tokio::test]
async fn the_store_stops_growing_and_a_delete_leaves_nothing() {
    let disk = Disk::new();
    let chat = chat(disk.open()).recorded().keep_steps(32);
    let size = || {
        let mut sizes = vec![
            total(&disk, "count(*)", "steps"),
            total(&disk, "sum(length(bytes))", "chunks"),
            total(&disk, "sum(length(lines))", "tape"),
        ];
        if !pocketflow_tests::uses_postgres() {
            sizes.push(total(&disk, "page_count", "pragma_page_count"));
        }
        sizes
    };
    // The same messages come round again, so that both times the kept states are the same.
    let size_after = async |rounds| {
        for _ in 0..rounds {
            talk(&chat, "a", 0..32).await;
        }
        size()
    };
    let (early, late) = (size_after(2).await, size_after(6).await);
    let is_level = |(early, late): (&i64, &i64)| late * 5 <= early * 6;
    assert!(early.iter().zip(&late).all(is_level), "{early:?} {late:?}");

    chat.delete("a").await.unwrap();
    for table in ["steps", "chunks", "tape"] {
        assert_eq!(total(&disk, "count(*)", table), 0, "{table}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_state_can_be_read_while_each_step_removes_the_one_before() {
    let disk = Disk::new();
    let (chat, reader) = (chat(disk.open()).keep_steps(1), chat(disk.open()));
    talk(&chat, "a", [0]).await;
    let talking = tokio::spawn(async move { talk(&chat, "a", 1..60).await });
    while !talking.is_finished() {
        assert_eq!(reader.state("a").await.unwrap()[0], line(0));
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    talking.await.unwrap();
}

#[tokio::test]
async fn a_branch_whose_step_was_trimmed_is_not_taken_for_new_work() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (pay, note) = (calls.work("pay"), calls.work("note"));
    let before = flow! { pay >> note >> Listen }.durable(disk.open(), "chat");
    before.keep_steps(1).start("a", page()).await.unwrap();
    let (pay, note) = (calls.work("pay"), calls.work("note"));
    let after = flow! { note >> [pay, Listen] }.durable(disk.open(), "chat");
    let error = fails(after.resume("a").await, ErrorKind::Incompatible);
    assert_says(&error, "`pay` may have run already");
}

/// What is kept of the run `id` must be just what its untrimmed twin has there.
async fn compare(trimmed: &Durable<Trail>, twin: &Durable<Trail>, id: &str, kept: usize) {
    let (some, all) = (steps(trimmed, id).await, steps(twin, id).await);
    assert!(all.ends_with(&some) && some.len() >= kept.min(all.len()));
    let kept_numbers = numbers(trimmed, id).await;
    for number in numbers(twin, id).await {
        let state = trimmed.state_at(id, number).await;
        match kept_numbers.contains(&number) {
            true => assert_eq!(state.unwrap(), twin.state_at(id, number).await.unwrap()),
            false => drop(fails(state, ErrorKind::NotFound)),
        }
    }
    let (some, all) = (entries(trimmed, id).await, entries(twin, id).await);
    assert!(all.ends_with(&some) && some.len() >= kept.min(all.len()));
}

#[tokio::test]
async fn random_runs_forks_and_edits_keep_what_their_untrimmed_twins_have() {
    for (seed, kept) in [(0, 1), (1, 3), (2, 16), (3, 25)] {
        let (mut random, disk) = (Random::new(seed), Disk::new());
        let open = |name| {
            let runs = flow! { Listen >> Think >> Reply - _ >> Listen }.durable(disk.open(), name);
            runs.recorded()
        };
        let both = [open("trimmed").keep_steps(kept), open("twin")];
        let [trimmed, twin] = &both;
        let mut ids = vec!["first".to_owned()];
        for runs in &both {
            talk(runs, &ids[0], 0..2).await;
        }
        for turn in 0..24 {
            let (id, value) = (random.pick(&ids).clone(), random.below(1000));
            let (choice, count) = (random.below(10), 1 + random.below(8));
            let step = *random.pick(&numbers(trimmed, &id).await);
            for runs in &both {
                match choice {
                    0 => runs.fork(&id, step, turn.to_string()).await.unwrap(),
                    1 => runs
                        .update(&id, |page| page[value % LINES] = line(value))
                        .await
                        .unwrap(),
                    2 if ids.len() > 1 => runs.delete(&id).await.unwrap(),
                    _ => talk(runs, &id, value..value + count).await,
                }
            }
            match choice {
                0 => ids.push(turn.to_string()),
                2 if ids.len() > 1 => ids.retain(|other| *other != id),
                _ if turn % 6 == 0 => compare(trimmed, twin, &id, kept).await,
                _ => {}
            }
        }
        for id in &ids {
            for runs in &both {
                talk(runs, id, 0..4).await;
            }
            compare(trimmed, twin, id, kept).await;
            assert!(numbers(trimmed, id).await.len() <= kept + kept / 8);
            for runs in &both {
                runs.delete(id).await.unwrap();
            }
        }
        assert_eq!(total(&disk, "count(*)", "chunks"), 0, "seed {seed}");
    }
}

//! A `checkpoint` sub-flow whose state is large enough to be saved as changes.

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};
use pocketflow_tests::Random;

use crate::durable::fixtures::*;

const TURNS: usize = 120;

#[derive(Action)]
enum Turn {
    Again,
    Stop,
}

/// Counts its turns in the first word. It mostly adds a message, and at times drops or rewrites all.
fn speak(chat: &mut Trail) -> Turn {
    let turn = chat[0].parse::<usize>().unwrap() + 1;
    let mut random = Random::new(turn as u64);
    let letter = |random: &mut Random| *random.pick(&['a', 'é', '"', '語', '\0', '🦀']);
    match turn {
        50..53 => chat
            .iter_mut()
            .for_each(|message| *message = message.chars().rev().collect()),
        80 => chat.truncate(3),
        _ => chat.push((0..300).map(|_| letter(&mut random)).collect()),
    }
    chat[0] = turn.to_string();
    if turn < TURNS {
        Turn::Again
    } else {
        Turn::Stop
    }
}

fn chats() -> impl Node<Trail> {
    for_each(&["0", "20"], flow! { speak - "again" >> speak })
}

fn open(store: Store) -> Durable<Trail> {
    chats().durable(store, "chats")
}

async fn expected() -> Trail {
    let mut trail = Trail::new();
    chats().run(&mut trail).await.unwrap();
    trail
}

#[tokio::test]
async fn it_goes_on_from_any_step() {
    let (runs, mut random) = (open(in_memory()), Random::new(1));
    let mut outcome = runs.start("r", Trail::new()).max_steps(2).await;
    while outcome.is_err() {
        fails(outcome, ErrorKind::OutOfSteps);
        assert!(runs.check().await.unwrap().is_empty());
        outcome = runs.resume("r").max_steps(2 + random.below(12)).await;
    }
    assert_eq!(finished(outcome), expected().await);
}

#[tokio::test]
async fn it_goes_on_whichever_of_a_steps_two_writes_fails() {
    let disk = Disk::sqlite();
    let (runs, mut random) = (open(disk.open()), Random::new(2));
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    let (mut outcome, mut changes) = (runs.start("r", Trail::new()).max_steps(2).await, 0);
    while outcome.is_err() {
        let stage = random.pick(&["items", "before"]);
        let refuse = |write| {
            format!("CREATE TRIGGER no_{write} BEFORE {write} ON pieces WHEN new.stage LIKE '[\"{stage}%'
                     BEGIN SELECT raise(ABORT, 'refused'); END;")
        };
        file.execute_batch(&(refuse("insert") + &refuse("update")))
            .unwrap();
        let _ = runs.resume("r").max_steps(8).await;
        file.execute_batch("DROP TRIGGER no_insert; DROP TRIGGER no_update")
            .unwrap();
        assert!(runs.check().await.unwrap().is_empty());
        let count = "SELECT count(*) FROM pieces WHERE substr(data, 1, 1) = x'40'";
        changes += file
            .query_row(count, [], |row| row.get::<_, i64>(0))
            .unwrap();
        outcome = runs.resume("r").max_steps(2 + random.below(6)).await;
    }
    assert_eq!(finished(outcome), expected().await);
    assert!(changes > 10, "{changes}");
}

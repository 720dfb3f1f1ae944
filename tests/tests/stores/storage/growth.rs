use std::fs;
use std::path::Path;

use pocketflow::prelude::*;
use pocketflow::{Durable, Store};
use pocketflow_tests::Random;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Action)]
enum Turn {
    Again,
    Stop,
}

#[derive(Serialize, Deserialize, Default, PartialEq, Clone)]
struct Chat {
    turns: u64,
    messages: Vec<String>,
    last_length: usize,
}

fn text(random: &mut Random, length: usize) -> String {
    (0..length)
        .map(|_| char::from(b'a' + random.below(26) as u8))
        .collect()
}

fn speak(chat: &mut Chat) -> Turn {
    chat.turns += 1;
    chat.messages.push(text(&mut Random::new(chat.turns), 1024));
    chat.last_length += 1024;
    if chat.turns < 500 {
        Turn::Again
    } else {
        Turn::Stop
    }
}

/// Inserts, removes, repeats or rewrites a message anywhere in the chat.
fn edit(chat: &mut Chat) -> Turn {
    chat.turns += 1;
    let mut random = Random::new(chat.turns);
    let (at, length) = (random.below(chat.messages.len() + 1), random.below(3000));
    match (random.below(5), chat.messages.get(at).cloned()) {
        (0, Some(_)) => drop(chat.messages.remove(at)),
        (1, Some(message)) => chat.messages.push(message),
        (2, Some(_)) => chat.messages[at] = "x".repeat(length * 3),
        _ => chat.messages.insert(at, text(&mut random, length)),
    }
    if chat.turns < 60 {
        Turn::Again
    } else {
        Turn::Stop
    }
}

fn chats(path: &Path, turn: fn(&mut Chat) -> Turn) -> Durable<Chat> {
    flow! { turn - "again" >> turn }.durable(Store::open(path).unwrap(), "chats")
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

fn empty_size() -> u64 {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("empty.db");
    drop(Store::open(&path).unwrap());
    size(&path)
}

#[tokio::test]
async fn a_growing_chat_stays_small_keeps_its_steps_and_frees_its_space() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    chats(&path, speak)
        .start("long", Chat::default())
        .await
        .unwrap();
    assert!(size(&path) < 2_000_000, "{}", size(&path));

    let chats = chats(&path, speak);
    assert_eq!(chats.history("long").await.unwrap().len(), 500);
    let mut expected = Chat::default();
    for step in 1..=500 {
        speak(&mut expected);
        if step % 50 < 2 {
            chats.fork("long", step, "fork").await.unwrap();
            assert!(
                chats.state("fork").await.unwrap() == expected,
                "step {step}"
            );
            chats.delete("fork").await.unwrap();
        }
    }
    chats.delete("long").await.unwrap();
    assert!(size(&path) < empty_size() + 16_000, "{}", size(&path));
}

#[tokio::test]
async fn a_resumed_run_still_stores_only_what_changes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let large = Chat {
        messages: vec![text(&mut Random::new(0), 200_000)],
        ..Chat::default()
    };
    chats(&path, speak)
        .start("run", large)
        .enqueue()
        .await
        .unwrap();
    for _ in 0..10 {
        chats(&path, speak)
            .resume("run")
            .max_steps(1)
            .await
            .err()
            .unwrap();
    }
    assert_eq!(chats(&path, speak).state("run").await.unwrap().turns, 10);
    assert!(size(&path) < empty_size() + 280_000, "{}", size(&path));
}

#[tokio::test]
async fn every_step_of_interleaved_runs_loads_as_it_was_after_another_is_deleted() {
    let folder = TempDir::new().unwrap();
    let chats = chats(&folder.path().join("runs.db"), edit);
    let runs =
        ["gone", "kept", "also gone"].map(|id| tokio::spawn(chats.start(id, Chat::default())));
    for run in runs {
        run.await.unwrap().unwrap();
    }
    chats.delete("gone").await.unwrap();
    chats.delete("also gone").await.unwrap();

    let mut expected = Chat::default();
    for step in 0..=60 {
        let fork = format!("fork {step}");
        chats.fork("kept", step, &fork).await.unwrap();
        assert!(chats.state(&fork).await.unwrap() == expected, "step {step}");
        edit(&mut expected);
    }
}

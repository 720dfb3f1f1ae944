//! Cancelling and deleting runs when there is no room left.

use std::fs::{self, File};
use std::io::{ErrorKind::StorageFull, Read};
use std::path::Path;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use pocketflow_tests::Random;
use tempfile::TempDir;

const DISK_BYTES: usize = 16 << 20;

fn keep(_: &mut String) {}

fn notes(folder: &Path) -> Durable<String> {
    flow! { keep }.durable(Store::open(folder.join("runs.db")).unwrap(), "notes")
}

fn text(seed: usize, length: usize) -> String {
    let mut random = Random::new(seed as u64);
    let letter = |_| char::from(b'a' + random.below(26) as u8);
    (0..length).map(letter).collect()
}

/// Starts runs of this size until one fails, and gives how many finished.
async fn fill_with_runs(notes: &Durable<String>, size: usize) -> usize {
    for id in 0..DISK_BYTES / size {
        if let Err(error) = notes.start(id.to_string(), text(id, size)).await {
            assert_eq!(error.kind(), ErrorKind::Store, "{error}");
            return id;
        }
    }
    panic!("the disk is larger than 16 MB")
}

fn take_what_is_left(folder: &Path) {
    let mut zeros = std::io::repeat(0).take(DISK_BYTES as u64);
    let mut file = File::create(folder.join("other")).unwrap();
    let error = std::io::copy(&mut zeros, &mut file).unwrap_err();
    assert_eq!(error.kind(), StorageFull);
}

fn file_length(folder: &Path) -> u64 {
    fs::metadata(folder.join("runs.db")).unwrap().len()
}

#[tokio::test]
#[ignore = "needs SMALL_DISK, a folder on a file system of 16 MB; `.ci/small-disk` makes one"]
async fn cancelling_works_and_deleting_gets_a_store_out_of_a_full_disk() {
    let disk = std::env::var("SMALL_DISK").expect("SMALL_DISK is not set");
    let empty = TempDir::new().unwrap();
    drop(notes(empty.path()));
    let empty_length = file_length(empty.path());
    for (size, is_reopened) in [
        (6_000_000, false),
        (6_000_000, true),
        (300_000, true),
        (10_000, false),
    ] {
        let case = format!("{size} bytes, reopened: {is_reopened}");
        let folder = TempDir::new_in(&disk).unwrap();
        let mut store = notes(folder.path());
        let finished = fill_with_runs(&store, size).await;
        assert!(finished > 0, "{case}");
        if is_reopened {
            drop(store);
            store = notes(folder.path());
        }
        take_what_is_left(folder.path());

        for (id, _) in store.list().await.unwrap() {
            let state = store.state(&id).await.unwrap();
            assert!(state == text(id.parse().unwrap(), size), "{case}");
            let deleted = store.delete(&id).await;
            deleted.unwrap_or_else(|error| panic!("{case}, run {id}: {error}"));
        }
        assert_eq!(file_length(folder.path()), empty_length, "{case}");
        store.start("after", text(0, size / 4)).await.unwrap();
    }

    let folder = TempDir::new_in(&disk).unwrap();
    let store = notes(folder.path());
    for id in ["a", "b", "c"] {
        store.start(id, text(0, 1000)).enqueue().await.unwrap();
    }
    take_what_is_left(folder.path());
    let refused = store.start("d", text(0, 1000)).enqueue().await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Store);
    for id in ["a", "b", "c"] {
        store.cancel(id).await.unwrap();
        assert_eq!(store.status(id).await.unwrap(), Status::Cancelled);
    }
}

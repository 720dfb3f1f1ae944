//! Looking changes no file, and what cannot be shown gets a clear message.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use rusqlite::Connection;
use serde_json::json;

use crate::flows::{asking, counting};
use crate::inspector::{Inspector, command, each, folder};

fn files(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let read = |file: fs::DirEntry| (file.file_name(), fs::read(file.path()).unwrap());
    fs::read_dir(folder)
        .unwrap()
        .map(Result::unwrap)
        .map(read)
        .collect()
}

#[track_caller]
fn assert_refused(path: &Path, words: &str) {
    let before = files(path.parent().unwrap());
    let output = command().arg(path).args(["--port", "0"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(words), "{said}");
    assert!(
        files(path.parent().unwrap()) == before,
        "a file has changed"
    );
}

#[test]
fn a_missing_foreign_damaged_or_newer_file_is_refused_and_left_alone() {
    let (_folder, path) = folder();
    assert_refused(&path, "there is no file");
    for (text, words) in [
        ("", "the file is empty"),
        (
            "A shopping list, and more than a few words of it.",
            "not a pocketflow store",
        ),
        ("{\"name\":1}", "does not begin a pocketflow recording"),
        ("{\"pocketflow_recording\":9}", "use a newer one"),
    ] {
        fs::write(&path, text).unwrap();
        assert_refused(&path, words);
    }

    fs::remove_file(&path).unwrap();
    Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE notes (text)")
        .unwrap();
    assert_refused(&path, "not a pocketflow store");

    fs::remove_file(&path).unwrap();
    drop(asking(&path));
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() - 100]).unwrap();
    assert_refused(&path, "damaged");

    fs::write(&path, whole).unwrap();
    Connection::open(&path)
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    assert_refused(&path, "format version 99");
}

#[test]
fn a_mistaken_command_shows_the_usage_and_no_password() {
    for words in [
        &[][..],
        &["a", "b"],
        &["a", "--port", "x"],
        &["--url=postgres://me:secret@host"],
    ] {
        let said = String::from_utf8(command().args(words).output().unwrap().stderr).unwrap();
        assert!(
            said.contains("usage:") && !said.contains("secret"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn looking_leaves_a_closed_store_as_it_was() {
    let (folder, path) = folder();
    counting(&path).start("a", 3).await.unwrap();
    let before = files(folder.path());
    let inspector = Inspector::start(&path, &[]);
    for name in [
        "about", "graph", "runs", "counts", "run", "timeline", "tally", "step", "changes",
    ] {
        inspector.get(&format!("{name}?flow=counting&id=a&step=2&to=3"));
    }
    assert!(files(folder.path()) == before, "a file has changed");
}

#[tokio::test]
async fn looking_and_a_program_that_keeps_opening_the_store_do_not_trip_each_other() {
    let (_folder, path) = folder();
    drop(asking(&path));
    let (inspector, (stop, stopped)) = (Inspector::start(&path, &[]), mpsc::channel::<()>());
    let looking = thread::spawn(move || {
        while stopped.try_recv() == Err(TryRecvError::Empty) {
            inspector.get("runs?flow=asking");
        }
        inspector.get("counts?flow=asking")
    });
    for id in 0..100 {
        asking(&path).start(id.to_string(), vec![]).await.unwrap();
    }
    drop(stop);
    assert_eq!(looking.join().unwrap()["counts"]["paused"], 100);
}

#[test]
fn a_file_of_an_older_format_is_shown_and_not_changed() {
    is_shown_and_not_changed("format-1.db", "/question");
    // The deadlines of this file's questions have passed.
    is_shown_and_not_changed("format-2.db", "/status/signals/0");
}

/// `wait` points to a text that a run which waits has in the list.
fn is_shown_and_not_changed(fixture: &str, wait: &str) {
    let (folder, path) = folder();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    fs::copy(fixtures.join(fixture), &path).unwrap();
    let before = files(folder.path());
    let inspector = Inspector::start(&path, &[]);
    let about = inspector.get("about");
    assert!(about["frozen"].as_str().unwrap().contains("older format"));
    let encoded = |text: &serde_json::Value| {
        String::from_iter(form_urlencoded::byte_serialize(
            text.as_str().unwrap().as_bytes(),
        ))
    };
    let flow = encoded(&about["flows"][0]);
    let runs = inspector.get(&format!("runs?flow={flow}"))["runs"].take();
    let mut waits = (runs.as_array().unwrap().iter()).filter_map(|run| run.pointer(wait));
    assert!(waits.any(|wait| wait.is_string()));
    for id in each(&runs, "id").as_array().unwrap() {
        let run = format!("flow={flow}&id={}", encoded(id));
        assert!(inspector.get(&format!("timeline?{run}&to=49"))["steps"][0]["saved"].is_f64());
        assert_eq!(inspector.send("POST", &format!("cancel?{run}"), "").0, 403);
    }
    assert!(files(folder.path()) == before, "a file has changed");
}

#[tokio::test]
async fn a_store_that_is_removed_is_not_made_again_and_a_new_one_is_followed() {
    let (folder, path) = folder();
    asking(&path).start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    fs::remove_file(&path).unwrap();
    assert_eq!(inspector.send("GET", "about", "").0, 500);
    assert_eq!(
        inspector
            .send("POST", "cancel?flow=asking&id=a&seen=1", "")
            .0,
        500
    );
    assert!(files(folder.path()).is_empty());
    counting(&path).start("b", 1).await.unwrap();
    assert_eq!(inspector.get("about")["flows"], json!(["counting"]));
}

#[tokio::test]
async fn damage_deep_in_a_run_is_told_and_spares_the_rest() {
    let (_folder, path) = folder();
    counting(&path).start("a", 3).await.unwrap();
    Connection::open(&path)
        .unwrap()
        .execute_batch("UPDATE steps SET checksum = 0 WHERE number = 3")
        .unwrap();
    let inspector = Inspector::start(&path, &[]);
    let (status, body) = inspector.send("GET", "changes?flow=counting&id=a&step=3", "");
    assert!(status == 500 && body.contains("damaged"), "{body}");
    assert_eq!(
        inspector.get("changes?flow=counting&id=a&step=2")["count"],
        1
    );
}

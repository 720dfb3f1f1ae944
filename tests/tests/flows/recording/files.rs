use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Recording};

use crate::recording::fixtures::*;

async fn saved() -> (Recording, String) {
    let (ask, all) = (Ask(Model::default()), AskAll(Model::default()));
    let (recording, _) = record(&flow! { ask >> all - Err >> return }, "é\0 flaky").await;
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.save(&file).unwrap();
    (recording, std::fs::read_to_string(&file).unwrap())
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Recording, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Recording::load(&file).map_err(|error| {
        assert_eq!(error.kind(), ErrorKind::Store);
        let start = format!("could not load the recording {}: ", file.path().display());
        error.to_string().strip_prefix(&start).unwrap().to_owned()
    })
}

#[tokio::test(start_paused = true)]
async fn a_file_loads_the_same_however_it_was_saved_since() {
    let (recording, text) = saved().await;
    let clean = load(&text).unwrap();
    assert_eq!(lines(&clean), lines(&recording));
    let respaced = text.replace("\":", "\": ");
    for variant in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.trim().into(),
        format!("{text}\n\n"),
        respaced,
    ] {
        assert_eq!(load(variant).unwrap().entries(), clean.entries());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    clean.save(&file).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}

#[tokio::test(start_paused = true)]
async fn a_file_cut_at_any_byte_is_refused_at_that_line() {
    let (_, text) = saved().await;
    for length in 0..text.len() - 1 {
        let kept = &text.as_bytes()[..length];
        let ends_line = text.as_bytes()[length] == b'\n';
        let line = 1 + kept.iter().filter(|&&byte| byte == b'\n').count() + usize::from(ends_line);
        let error = load(kept).unwrap_err();
        assert!(
            error.starts_with(&format!("line {line}: ")),
            "{length}: {error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn damage_and_other_files_are_named() {
    let (_, text) = saved().await;
    let edit = |from, to| load(text.replacen(from, to, 1)).unwrap_err();
    let newer = "line 1: it has format version 2, and this pocketflow reads up to version 1; use a newer one";
    assert_eq!(edit("_recording\":1", "_recording\":2"), newer);
    assert_eq!(
        edit("\"output\"", "\"result\""),
        "line 3: it has no `output`"
    );
    assert_eq!(
        edit("\"began\":", "\"began\":-"),
        "line 2: its `began` is not valid"
    );
    assert!(
        edit("\"attempt\":2", "\"attempt\":\"two\"")
            .starts_with("line 3: its `attempt` cannot be read")
    );
    assert_eq!(
        load(text.repeat(2)).unwrap_err(),
        "line 8: the first line counts only 6 entries"
    );
    assert_eq!(
        load("{}").unwrap_err(),
        "line 1: it does not begin a pocketflow recording"
    );
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert!(
        load(utf_16)
            .unwrap_err()
            .starts_with("line 1: it is no JSON object in UTF-8")
    );
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_file_even_one_that_it_replaces() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.jsonl");
    std::fs::write(&path, "old").unwrap();
    Recording::new().save(&path).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(Recording::load(&path).unwrap().entries(), []);
}

#[test]
fn a_save_that_fails_names_the_file_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let taken = folder.path().join("taken");
    std::fs::create_dir(&taken).unwrap();
    let error = Recording::new().save(&taken).unwrap_err();
    assert!(error.to_string().contains("taken"), "{error}");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

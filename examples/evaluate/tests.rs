//! A folder of recordings, and a scripted model whose judge has changed since.

#[path = "../tests/patterns/scripted.rs"]
mod scripted;

use std::cell::RefCell;
use std::fs;

use pocketflow_examples::llm::{Format, Message, Request};
use tempfile::TempDir;

use super::*;
use scripted::Scripted;

fn args(folder: &TempDir, more: &[&str]) -> Args {
    Args::parse_from([&["evaluate", folder.path().to_str().unwrap()], more].concat())
}

/// The judge approved the first drafts of `a` and `d`, and the second of `c`. `b` is cut off.
async fn recordings() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let once = ["Draft.", "Fine.", "approve"];
    let twice = ["Draft.", "Dull.", "revise", "Better.", "Fine.", "approve"];
    for (name, replies) in [("a", &once[..]), ("c", &twice), ("d", &once)] {
        let flow = reflection(Scripted::new(replies).llm(), 2);
        let recording = Recording::new();
        let work = &mut Work::new(format!("Write about {name}."));
        flow.run(work).record(&recording).await.unwrap();
        recording.save(folder.path().join(name)).unwrap();
    }
    let whole = fs::read(folder.path().join("a")).unwrap();
    fs::write(folder.path().join("b"), &whole[..whole.len() - 20]).unwrap();
    folder
}

fn verdicts(rows: &[Row]) -> Vec<Verdict> {
    rows.iter().map(|row| row.verdict).collect()
}

#[tokio::test]
async fn each_recording_gets_a_row_and_only_the_live_node_is_paid_for() {
    use Verdict::{Changed, Damaged, Drifted, Same};
    let folder = recordings().await;
    let judge = Scripted::new(&["revise", "approve", "approve"]);
    let shown = RefCell::new(Vec::new());
    let progress = |line: &str| shown.borrow_mut().push(line.to_owned());
    let rows = evaluate(&args(&folder, &[]), &judge.llm(), progress).await;
    let rows = rows.unwrap();
    let table = table::of(&rows);
    assert_eq!(verdicts(&rows), [Drifted, Damaged, Changed, Same]);
    assert!(table.contains(r#"was "revise", and is "approve""#));

    // The stand-in's tokens are words, and each of its replies here is one.
    let cost = |request: &Request| request.messages[0].text.split(' ').count() + 1;
    let costs = Vec::from_iter(judge.requests().iter().map(cost));
    let second = format!("2 of 4: b ({} of 20000 tokens paid)", costs[0]);
    assert_eq!(shown.borrow()[1], second);
    let ((old, new), (same, _)) = (rows[2].tokens.unwrap(), rows[3].tokens.unwrap());
    assert!(new < old, "{table}");
    let paid: usize = costs.iter().sum();
    let total = Vec::from_iter(table.lines().last().unwrap().split_whitespace());
    let wanted = format!("Total 1/4 same {} {} {paid}", old + same, new + same);
    assert_eq!(total.join(" "), wanted);
}

#[tokio::test]
async fn no_recording_starts_once_the_budget_is_reached() {
    use Verdict::{NotRun, Same};
    let (folder, judge) = (recordings().await, Scripted::new(&["approve"]));
    let rows = evaluate(&args(&folder, &["--budget=1"]), &judge.llm(), |_| {}).await;
    assert_eq!(verdicts(&rows.unwrap()), [Same, NotRun, NotRun, NotRun]);
}

#[tokio::test]
async fn a_models_text_and_a_files_name_stay_text() {
    let folder = recordings().await;
    let critic = Scripted::with(|_, _| Ok("\x1b[2J\u{202e}".into())).llm();
    fs::write(folder.path().join("e\u{202e}"), "").unwrap();
    let rows = evaluate(&args(&folder, &["--live=critique"]), &critic, |_| {}).await;
    let table = table::of(&rows.unwrap());
    assert!(table.contains("[2J") && !table.contains(['\x1b', '\u{202e}']));
}

#[test]
fn a_folder_with_no_recordings_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".DS_Store"), "").unwrap();
    let error = |path: &Path| files_in(path).unwrap_err().to_string();
    assert!(error(folder.path()).ends_with("has no recordings"));
    assert!(error(&folder.path().join("absent")).starts_with("cannot read the folder"));
}

/// It is asked what `reflection` asks the model for its first draft.
struct Person;

#[node(ask)]
impl Person {
    fn prep(_: &()) -> Request {
        let llm = Scripted::new(&[]).llm();
        llm.request([Message::user("Write.")], Format::Text)
    }

    fn post(_: &mut (), _draft: String) {}
}

#[tokio::test]
async fn a_recording_that_ends_at_a_wait_has_not_drifted() {
    let (folder, draft) = (tempfile::tempdir().unwrap(), Person);
    let store = pocketflow::Store::open(":memory:").unwrap();
    let runs = flow! { draft }.durable(store, "drafts").recorded();
    runs.start("a", ()).await.unwrap();
    let file = folder.path().join("a");
    runs.recording("a").await.unwrap().save(&file).unwrap();
    let row = replay(&file, &Scripted::new(&[]).llm(), &args(&folder, &[])).await;
    assert_eq!(row.verdict, Verdict::EndsWaiting);
}

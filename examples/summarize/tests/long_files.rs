//! Files of more than one part.

use pocketflow::prelude::*;

use super::*;
use crate::each_file::EachFile;
use crate::job::{Document, Job};
use crate::progress::Progress;
use crate::summary_flow;

#[tokio::test]
async fn every_word_and_every_note_is_read_once_and_in_order() {
    let text = text_of_parts(101);
    let (_folder, path) = folder(&[("long", &text)]);
    let model = Scripted::with(|number, _| Ok(format!("n{number}")));
    let result = run(&[&format!("{path}/long")], model.load()).await;
    // 101 parts become 11, then 2, then 1.
    assert_eq!(result, ("n114\n".to_owned(), Ok(())));
    let read = model.asked().join(" ") + " ";
    let notes: String = (0..114).map(|number| format!("n{number} ")).collect();
    assert!(read == text + &notes);
}

#[tokio::test]
async fn the_run_ends_even_if_the_notes_are_no_shorter_than_the_text() {
    let (_folder, path) = folder(&[("long", &text_of_parts(11))]);
    let model = Scripted::echo();
    let (_, result) = run(&[&path, "--rounds", "1"], model.load()).await;
    assert!(result.unwrap_err().starts_with("no summary of"));
    assert_eq!(model.requests().len(), 11 + 2 + 1);
}

#[tokio::test]
async fn an_empty_note_is_written_again() {
    let (_folder, path) = folder(&[("long", &text_of_parts(2))]);
    let model = Scripted::new(&["", "First.", "Second.", GOOD]);
    assert_eq!(run(&[&path], model.load()).await.1, Ok(()));
    let requests = model.requests();
    assert!(requests[1].1.temperature > 0.0);
    assert_eq!(requests[3].0, "First. Second.");
}

#[tokio::test]
async fn a_part_that_gets_no_note_fails_its_file() {
    let (_folder, path) = folder(&[("long", &text_of_parts(2))]);
    let model = Scripted::new(&["First.", "", "", ""]);
    let (printed, result) = run(&[&path], model.load()).await;
    assert_eq!(printed, "");
    assert!(
        result
            .unwrap_err()
            .ends_with("the model wrote nothing about this part")
    );
}

#[tokio::test]
async fn a_part_of_white_space_is_not_sent_to_the_model() {
    let (_folder, path) = folder(&[("padded", &format!("Hello.{:5000}", ""))]);
    let model = Scripted::echo();
    assert_eq!(run(&[&path], model.load()).await.1, Ok(()));
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn the_bars_count_files_and_parts_and_then_go() {
    let document = |parts| Document::new(String::new(), text_of_parts(parts), 80, 1);
    let mut job = Job {
        documents: vec![document(2), document(1)],
        ..Job::default()
    };
    let (sender, states) = std::sync::mpsc::channel();
    let mut progress = Progress::default();
    EachFile(summary_flow(Scripted::new(&[GOOD; 4])))
        .run(&mut job)
        .observe(move |event| {
            progress.update(event);
            let counts = [&progress.files, &progress.parts].into_iter().flatten();
            let counts = counts.map(|bar| format!("{}/{}", bar.position(), bar.length().unwrap()));
            sender.send(counts.collect::<Vec<_>>().join(" ")).unwrap();
        })
        .await
        .unwrap();
    let mut states: Vec<_> = states.try_iter().collect();
    states.dedup();
    assert_eq!(
        states,
        [
            "", "0/2", "0/2 0/2", "0/2 1/2", "0/2 2/2", "0/2", "1/2", "2/2", ""
        ]
    );
}

use std::fs;
use std::process::ExitCode;

use pocketflow_examples::patterns::rag::{Inquiry, rag, rag_without_index};

use super::{Fruit, Shelf};
use crate::patterns::replay::runner;
use crate::patterns::scripted::Scripted;

#[tokio::test]
async fn a_replay_needs_no_folder_index_or_embedder() {
    let shelf = Shelf::new(&[("a.txt", "An apple."), ("p.txt", "A pear.")]);
    let file = shelf.root.path().join("run.jsonl");
    let inquiry = || Inquiry::new("Which pear?", &shelf.folder, &shelf.index);
    let recorder = runner("--record", &file);
    let llm = Scripted::new(&["pear", "That one."]).llm();
    let flow = rag(llm, shelf.embedder.clone(), 1);
    recorder.run(&flow, &mut inquiry()).await.unwrap();
    assert_eq!(recorder.end(Ok(())), ExitCode::SUCCESS);
    fs::remove_dir_all(&shelf.folder).unwrap();
    fs::remove_file(&shelf.index).unwrap();

    let (replayer, mut inquiry) = (runner("--replay", &file), inquiry());
    let flow = rag_without_index(replayer.llm().unwrap(), Fruit::failing_on(""), 1);
    replayer.run(&flow, &mut inquiry).await.unwrap();
    assert_eq!(inquiry.answer, "That one.");
    assert_eq!(inquiry.sources[0].text, "A pear.");
    assert!(inquiry.sources[0].citation().ends_with("p.txt:1"));
    assert!(!shelf.index.exists());
}

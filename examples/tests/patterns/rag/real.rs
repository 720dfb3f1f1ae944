use std::sync::Arc;

use pocketflow::prelude::*;
use pocketflow_examples::llm::{Embedder, MiniLm};
use pocketflow_examples::patterns::rag::{Inquiry, rag};

use crate::patterns::scripted::Scripted;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data");

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn minilm_finds_the_passage_that_answers_a_question() {
    let cache = tempfile::tempdir().unwrap();
    let embedder = Arc::new(MiniLm::default());
    for (question, citation, rank) in [
        // The model puts the passage on cancelled sailings just ahead of the one on dogs.
        ("Can I take my puppy on the boat?", "ferry.txt:5-7", 1),
        (
            "What if the weather is too bad to sail?",
            "ferry.txt:9-11",
            0,
        ),
        ("How do I get rid of an old couch?", "recycling.txt:5-11", 0),
        ("Who is funding the renovation?", "lighthouse.txt:5-8", 0),
    ] {
        let mut inquiry = Inquiry::new(question, DATA, cache.path().join("index"));
        let flow = rag(Scripted::new(&["", "Yes."]).llm(), embedder.clone(), 2);
        flow.run(&mut inquiry).await.unwrap();
        let found = inquiry.sources[rank].citation();
        assert!(found.ends_with(citation), "{question} {found}");
    }
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn minilm_reads_a_text_to_its_end_however_long_or_short() {
    let embedder = MiniLm::default();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    // More than the 512 tokens that the network can take at once.
    let start = "The committee met again and read the minutes. ".repeat(60);
    let long = start.clone() + &"Volcanoes erupt with hot lava. ".repeat(20);

    let topic = embedder.embed("volcano").await.unwrap();
    let without = dot(&embedder.embed(&start).await.unwrap(), &topic);
    let with = dot(&embedder.embed(&long).await.unwrap(), &topic);
    assert!(with > without + 0.05, "{with} against {without}");

    let empty = embedder.embed("").await.unwrap();
    assert!((dot(&empty, &empty) - 1.0).abs() < 1e-4);
}

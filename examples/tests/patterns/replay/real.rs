//! A run of `react` on a real model, replayed with none. `examples/README.md` says how to record it again.

use pocketflow_examples::patterns::react::{Inquiry, Outcome, react};

use super::runner;
use crate::patterns::agents::costs;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/react/recording.jsonl");

#[tokio::test]
async fn a_real_model_answers_wrongly_without_its_calculator() {
    let runner = runner("--replay", RECORDING.as_ref());
    let mut llm = runner.llm().unwrap();
    assert_eq!(llm.name(), "HuggingFaceTB/SmolLM2-360M-Instruct");
    llm.settings.max_tokens = 64;
    let (_dir, folder) = costs();

    let mut inquiry = Inquiry::new("What is 240000 * 2 / 3?");
    let outcome = runner.run(&react(llm, folder, 3), &mut inquiry).await;
    assert_eq!(outcome.unwrap(), Outcome::Answered);
    assert_eq!(inquiry.steps, []);
    assert_eq!(inquiry.answer.as_deref(), Some("It is 240000."));
}

//! What only the real model can show. `.ci/examples` also runs the program on the sample.

use pocketflow_examples::model::Model;

use super::*;

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_writes_another_draft_on_a_retry() {
    let (drafts, result) = run(
        &[SAMPLE, "--max-words", "3", "--rounds", "2"],
        Model::load(),
    )
    .await;
    assert!(result.unwrap_err().starts_with("no summary"));
    let [first, second] = drafts.lines().collect::<Vec<_>>()[..] else {
        panic!("{drafts}")
    };
    assert_ne!(first, second);
}

use pocketflow::Recording;
use pocketflow::prelude::*;

use crate::recording::fixtures::*;

fn pipeline(model: &Model) -> impl Node<Words> + use<> {
    let (draft, polish) = (Ask(model.clone()), Ask(model.clone()));
    let finish = flow! { polish };
    flow! { draft >> finish }
}

async fn prompts_with(recording: &Recording, text: &str) -> Words {
    let model = Model::default();
    pipeline(&model)
        .run(&mut words(text))
        .reuse(recording)
        .await
        .unwrap();
    model.prompts()
}

#[tokio::test(start_paused = true)]
async fn it_pays_only_for_what_has_changed_or_is_left_out() {
    let (recording, _) = record(&pipeline(&Model::default()), "flaky").await;
    assert_eq!(prompts_with(&recording, "flaky").await, [""; 0]);
    assert_eq!(prompts_with(&recording, "other").await, ["other", "reply1"]);
    for node in ["polish", "finish", "finish/polish"] {
        assert_eq!(
            prompts_with(&recording.without(node), "flaky").await,
            ["reply2"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn leaving_out_a_node_that_the_flow_lacks_is_an_error_that_no_edge_takes() {
    let model = Model::default();
    let (all, spare) = (pipeline(&model), Ask(model.clone()));
    let flow = flow! { all - Err >> spare };
    let (recording, _) = record(&flow, "a").await;
    for name in ["polsih", "pol", "draft/polish", ""] {
        let (copy, state) = (recording.without(name).without("draft"), &mut words("a"));
        let message =
            format!("`without` names `{name}`, but the recording's flow has no such node");
        for error in [
            flow.run(state).reuse(&copy).await.unwrap_err(),
            flow.run(state).replay(&copy).await.unwrap_err(),
            copy.save(tempfile::NamedTempFile::new().unwrap())
                .unwrap_err(),
        ] {
            assert_eq!(error.to_string(), message);
        }
    }
    // A node that the recorded run never came to is still one of its flow.
    let copy = recording.without("spare");
    flow.run(&mut words("a")).reuse(&copy).await.unwrap();
    assert_eq!(model.prompts().len(), 2);
    assert_eq!(
        prompts_with(&Recording::new().without("polish"), "a")
            .await
            .len(),
        2
    );
}

#[tokio::test(start_paused = true)]
async fn it_takes_no_failure_fallback_answer_or_spending() {
    let model = Model::default();
    let (ask, covered, fails) = (
        Ask(model.clone()),
        Covered(model.clone()),
        Ask(model.clone()),
    );
    let spoil = |words: &mut Words| words.push("bad".into());
    let again = spoil;
    let flow = flow! { ask >> Confirm >> spoil >> covered >> again >> fails };
    let (first, _) = record(&flow, "a").await;
    let (second, state) = (Recording::new(), &mut words("a"));
    let run = flow.run(state).answer_with(async |_| "no");
    run.reuse(&first).record(&second).await.unwrap_err();
    assert_eq!(state[..3], ["a", "reply1", "no"]);
    assert_eq!(model.prompts()[5..], ["bad", "spare", "bad", "bad"]);
    assert_eq!(lines(&second)[0], "ask#1 <a >reply1 -default");
    assert!(second.entries()[0].spent.is_empty());
}

use pocketflow::Recording;
use pocketflow::prelude::*;
use serde_json::json;

use crate::recording::fixtures::*;

#[tokio::test(start_paused = true)]
async fn a_replay_is_the_same_whatever_the_order_of_its_items() {
    let all = AskAll(Model::default());
    let (old, _) = record(&all, "a slow b").await;
    let (new, state) = (Recording::new(), &mut words("b a slow"));
    all.run(state).replay(&old).record(&new).await.unwrap();
    let comparison = old.compare(&new);
    assert!(comparison.is_same(), "{comparison}");
    assert_eq!(comparison.to_string(), "The runs are the same.");
    assert_eq!(comparison.spent("tokens"), (30, 30));
}

#[tokio::test(start_paused = true)]
async fn it_tells_where_runs_part_and_what_outputs_and_spending_differ() {
    #[derive(Action)]
    enum Verdict {
        Again,
        Enough,
    }
    fn review(words: &mut Words) -> Verdict {
        match words.last().unwrap().as_str() {
            "reply2" => Verdict::Again,
            _ => Verdict::Enough,
        }
    }
    let ask = Ask(Model::default());
    let flow = flow! { ask >> review - "again" >> ask };
    let (old, _) = record(&flow, "tides").await;
    let (new, _) = record(&flow, "tides").await;

    let comparison = old.compare(&new);
    assert!(!comparison.is_same());
    assert_eq!(comparison.parts_at(), Some("review"));
    assert_eq!(
        comparison.to_string(),
        "The runs part at `review`: the old one took \"enough\", and the new one took \"again\".
At `ask`, `output` was \"reply1\", and is \"reply2\".
Spent 20 tokens, against 10 (+10)."
    );
    let expected = json!({
        "is_same": false,
        "parting": { "path": "review", "old": "took \"enough\"", "new": "took \"again\"" },
        "outputs": [{ "path": "ask", "old": "reply1", "new": "reply2" }],
        "spent": { "tokens": { "old": 10, "new": 20 } },
    });
    assert_eq!(serde_json::to_value(&comparison).unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_failure_or_a_further_item_is_where_runs_part() {
    let all = || AskAll(Model::default());
    let (old, _) = record(&all(), "a b").await;
    for (text, path, said) in [
        ("a bad", "AskAll", "`AskAll[1]` failed"),
        ("a b c", "AskAll[2]", "did not come"),
    ] {
        let comparison = old.compare(&record(&all(), text).await.0);
        assert_eq!(comparison.parts_at(), Some(path), "{comparison}");
        assert!(comparison.to_string().contains(said), "{comparison}");
    }
}

//! Questions and answers.

use std::fmt::Debug;

use futures::future::join_all;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Question, Status};
use serde_json::Value;

use super::seen;
use crate::engine::{Calls, Engine, finished, paused};

on_both_engines!(
    a_bad_answer_leaves_the_question_open,
    of_eight_racing_answers_one_is_taken,
    items_wait_at_gates_of_their_own,
    a_fan_out_asks_all_its_questions_at_once,
    an_answer_may_be_a_128_bit_integer,
    a_long_answer_of_another_type_is_a_bad_answer,
);

/// Questions have random ids.
fn shown(questions: &[Question]) -> Vec<(String, Value)> {
    questions
        .iter()
        .map(|question| (question.path.clone(), question.value.clone()))
        .collect()
}

struct Price;

#[node(ask)]
impl Price {
    fn prep(prices: &Vec<u32>) -> &[u32] {
        prices
    }

    fn post(prices: &mut Vec<u32>, price: u32) -> Result<(), String> {
        prices.push(price);
        if price == 0 {
            Err("nothing is free".to_owned())
        } else {
            Ok(())
        }
    }
}

async fn a_bad_answer_leaves_the_question_open(engine: &Engine) -> impl PartialEq + Debug + use<> {
    let again = Price;
    let runs = engine.runs(flow! { Price >> again });
    let first = paused(runs.start("run", vec![1]).await);
    let undecoded = seen(runs.answer("run", &first[0], "ten").await.unwrap_err());
    let refused = seen(runs.answer("run", &first[0], 0).await.unwrap_err());
    assert_eq!(
        (undecoded.0, refused.0),
        (ErrorKind::BadAnswer, ErrorKind::BadAnswer)
    );
    assert!(
        matches!(runs.status("run").await.unwrap(), Status::Paused { questions, .. } if questions == first)
    );
    assert_eq!(paused(runs.resume("run").await), first);

    let second = paused(runs.answer("run", &first[0], 2).await);
    assert_eq!(
        runs.answer("run", &first[0], 9).await.unwrap_err().kind(),
        ErrorKind::NotAsked
    );
    let prices = finished(runs.answer("run", &second[0], 3).await);
    assert_eq!(
        runs.answer("run", &second[0], 9).await.unwrap_err().kind(),
        ErrorKind::NotAsked
    );
    assert_eq!(prices, [1, 2, 3]);
    (
        undecoded,
        refused,
        shown(&second),
        seen(runs.answer("none", &first[0], 1).await.unwrap_err()),
    )
}

async fn of_eight_racing_answers_one_is_taken(engine: &Engine) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(Price);
    let questions = paused(runs.start("run", Vec::new()).await);
    let results = join_all((1..=8).map(|price| runs.answer("run", &questions[0], price))).await;
    let mut winners = Vec::new();
    for (price, result) in (1..).zip(results) {
        match result {
            Ok(_) => winners.push(price),
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::NotAsked | ErrorKind::Busy),
                "{error:?}"
            ),
        }
    }
    assert_eq!(runs.state("run").await.unwrap(), winners);
    winners.len()
}

async fn items_wait_at_gates_of_their_own(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Quotes(Calls);

    #[node(batch, checkpoint)]
    impl Quotes {
        fn prep(lists: &Vec<Vec<u32>>) -> Vec<Vec<u32>> {
            lists.clone()
        }

        fn flow(&self) -> impl Node<Vec<u32>> {
            let draft = |prices: &mut Vec<u32>| {
                self.0.note(prices[0]);
                prices.push(50);
            };
            flow! { draft >> Price }
        }

        fn post(lists: &mut Vec<Vec<u32>>, quoted: Vec<Vec<u32>>) {
            *lists = quoted;
        }
    }

    let drafts = Calls::default();
    let runs = engine.runs(Quotes(drafts.clone()));
    let questions = paused(runs.start("run", vec![vec![1], vec![2], vec![1]]).await);
    let refused = seen(runs.answer("run", &questions[1], 0).await.unwrap_err());
    assert_eq!(
        paused(runs.answer("run", &questions[2], 30).await),
        questions[..2]
    );
    assert_eq!(
        paused(runs.answer("run", &questions[0], 10).await),
        questions[1..2]
    );
    let lists = finished(runs.answer("run", &questions[1], 20).await);
    assert_eq!(lists, [[1, 50, 10], [2, 50, 20], [1, 50, 30]]);
    assert_eq!(drafts.all(), ["1", "2", "1"]);
    (shown(&questions), refused, lists)
}

async fn a_fan_out_asks_all_its_questions_at_once(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Look(Calls);

    #[node(checkpoint)]
    impl Look {
        fn exec(&self) -> u32 {
            self.0.note("look") as u32
        }

        fn post(prices: &mut Vec<u32>, found: u32) {
            prices.push(found);
        }
    }

    struct Nod;

    #[node(ask)]
    impl Nod {
        fn prep(_: &Vec<u32>) -> &'static str {
            "any more?"
        }

        fn post(prices: &mut Vec<u32>, answer: Option<u32>) {
            prices.push(answer.unwrap_or(99));
        }
    }

    let (look, begin) = (Look(Calls::default()), |_: &mut Vec<u32>| {});
    let runs = engine.runs(flow! { begin >> [Price, look, Nod] });
    let questions = paused(runs.start("run", Vec::new()).await);
    assert_eq!(
        paused(runs.answer("run", &questions[1], ()).await),
        questions[..1]
    );
    let prices = finished(runs.answer("run", &questions[0], 5).await);
    assert_eq!(prices, [5, 1, 99]);
    (shown(&questions), prices)
}

async fn an_answer_may_be_a_128_bit_integer(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Serial;

    #[node(ask)]
    impl Serial {
        fn prep(serials: &Vec<u128>) -> usize {
            serials.len()
        }

        fn post(serials: &mut Vec<u128>, serial: u128) {
            serials.push(serial);
        }
    }

    // In a fan-out, the first answer stays stored while the run waits for the second.
    let (begin, again) = (|_: &mut Vec<u128>| {}, Serial);
    let runs = engine.runs(flow! { begin >> [Serial, again] });
    let questions = paused(runs.start("run", Vec::new()).await);
    paused(runs.answer("run", &questions[0], u128::MAX).await);
    let serials = finished(runs.answer("run", &questions[1], u128::MAX - 1).await);
    assert_eq!(serials, [u128::MAX, u128::MAX - 1]);
    serials
}

async fn a_long_answer_of_another_type_is_a_bad_answer(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(Price);
    let questions = paused(runs.start("run", Vec::new()).await);
    let answered = runs.answer("run", &questions[0], "x".repeat(5_000)).await;
    let refused = seen(answered.unwrap_err());
    assert_eq!(refused.0, ErrorKind::BadAnswer);
    refused
}

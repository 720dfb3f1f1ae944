use pocketflow::prelude::*;
use pocketflow_examples::llm::{Format, Message};
use pocketflow_examples::patterns::extract::{Extract, Extraction, Outcome, extract};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::patterns::agents::out_of_memory;
use crate::patterns::replay::replayed;
use crate::patterns::scripted::Scripted;

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Order {
    item: String,
    #[schemars(range(min = 1))]
    count: u32,
}

impl Extract for Order {
    fn verify(&self, text: &str) -> Result<(), String> {
        let is_there = text.contains(&self.item);
        is_there.then_some(()).ok_or("the item is made up".into())
    }
}

const GOOD: &str = r#"{"item":"lamps","count":2}"#;

fn order() -> Extraction<Order> {
    Extraction::new("Two lamps, please.")
}

#[tokio::test]
async fn a_reply_that_fits_becomes_the_value() {
    let model = Scripted::new(&["two", GOOD]);
    let result = |order: Extraction<Order>| (order.value.unwrap(), order.misfits.len());
    let (order, misfits) = replayed(model.clone(), |llm| extract(llm, 2), order, result).await;
    assert_eq!((&*order.item, order.count, misfits), ("lamps", 2, 1));
    let (request, schema) = (&model.requests()[0], schemars::schema_for!(Order));
    assert_eq!(request.format, Format::Json(schema.to_value()));
    assert_eq!(request.messages[1], Message::user("Two lamps, please."));
}

#[tokio::test]
async fn a_reply_that_does_not_fit_goes_back_with_the_reason() {
    for (reply, reason) in [
        ("Sure!", "expected value"),
        (r#"{"item":"lamps"}"#, r#""count" is a required"#),
        (r#"{"item":"lamps","count":"two"}"#, "/count: "),
        (r#"{"item":"lamps","count":0}"#, "minimum of 1"),
        (r#"{"item":"lamps","count":5000000000}"#, "5000000000"),
        (r#"{"item":"oars","count":2}"#, "the item is made up"),
        ("far too many words", "cut off"),
    ] {
        let (model, mut order) = (Scripted::new(&[reply, GOOD]), order());
        let mut llm = model.llm();
        llm.settings.max_tokens = 2;
        let outcome = extract(llm, 2).run(&mut order).await.unwrap();

        assert_eq!(outcome, Outcome::Extracted);
        let correction = &model.requests()[1].messages[3].text;
        assert!(correction.contains(reason), "{correction}");
    }
}

#[tokio::test]
async fn it_gives_up_after_the_last_try_and_keeps_the_replies() {
    let (model, mut order) = (Scripted::new(&["1", "2"]), order());
    let outcome = extract(model.llm(), 2).run(&mut order).await.unwrap();

    assert_eq!((outcome, order.value), (Outcome::GaveUp, None));
    assert_eq!(order.misfits[1].reply.as_deref(), Some("2"));
    assert_eq!(model.requests()[1].messages[2], Message::assistant("1"));
}

#[tokio::test]
async fn a_model_that_fails_for_good_is_not_asked_for_a_correction() {
    let model = Scripted::with(|_, _| Err(out_of_memory()));
    let error = extract(model.llm(), 3).run(&mut order()).await.unwrap_err();
    assert_eq!((error.path(), model.requests().len()), ("ask", 1));
}

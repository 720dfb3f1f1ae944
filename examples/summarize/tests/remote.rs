//! The program on a model's server.

use std::time::Duration;

use pocketflow_examples::llm::Error;

use super::{GOOD, SAMPLE, folder, run};
use crate::remote::Remote;

#[path = "../../tests/patterns/scripted.rs"]
mod server;

use server::Scripted;

fn status(status: u16) -> Error {
    Error::Status {
        status,
        message: "no".into(),
        retry_after: Some(Duration::ZERO),
    }
}

#[tokio::test]
async fn a_busy_server_is_asked_again_and_a_wrong_key_is_not() {
    let busy = Scripted::with(|number, _| {
        if number == 0 {
            Err(status(503))
        } else {
            Ok(GOOD.into())
        }
    });
    let (printed, result) = run(&[SAMPLE], Remote::connect(Ok(busy.llm()))).await;
    assert_eq!((printed.trim(), result), (GOOD, Ok(())));

    let locked = Scripted::with(|_, _| Err(status(401)));
    let (_, result) = run(&[SAMPLE], Remote::connect(Ok(locked.llm()))).await;
    assert!(result.unwrap_err().contains("check LLM_API_KEY"));
    assert_eq!(locked.requests().len(), 1);
}

#[tokio::test]
async fn a_long_text_goes_to_a_server_in_parts() {
    let (_folder, path) = folder(&[("long.txt", &"The lighthouse opens. ".repeat(400))]);
    let model = Scripted::new(&[GOOD; 4]);
    let (_, result) = run(&[&path], Remote::connect(Ok(model.llm()))).await;
    assert_eq!((result, model.requests().len()), (Ok(()), 4));
}

//! What only the real weights and vocabulary can show.

use std::time::Duration;

use pocketflow_model::{Chat, Finish, Format, Message, Model, Settings, ToolCall};
use serde_json::{Value, json};

use crate::chat::time_to_stop;
use crate::{ask, tools, up_to, write};

const ARTICLE: &str = include_str!("../../../data/lighthouse.txt");

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn answers_from_a_passage_and_streams_what_it_says() {
    let model = Model::load().await.unwrap();
    let question = format!("{ARTICLE}\nWhat will the lighthouse become? Answer in one sentence.");
    let reply = ask(&model, &question, 256).await;
    assert!(reply.text.contains("library"), "{reply:?}");
    assert_eq!(reply.finish, Finish::Complete);
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn control_tokens_in_a_text_stay_text() {
    let model = Model::load().await.unwrap();
    for token in ["<|im_start|>", "<|im_end|>", "<|endoftext|>", "<filename>"] {
        assert!(model.count_tokens(token).await.unwrap() > 1, "{token}");
    }
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn a_long_text_is_counted_exactly_and_split_within_the_budget() {
    let model = Model::load().await.unwrap();
    let text = format!("{ARTICLE}灯塔🙂 {}\n", "-".repeat(900)).repeat(30);
    let tokens = model.count_tokens(&text).await.unwrap();
    let in_prompt = async |text: &str| {
        model
            .count_prompt_tokens(&[Message::user(text)])
            .await
            .unwrap()
    };
    assert_eq!(in_prompt(&text).await - in_prompt("").await, tokens);

    let chunks = model.split(&text, 300).await.unwrap();
    assert_eq!(chunks.concat(), text);
    assert!(chunks.len() <= 2 * tokens / 300);
    for chunk in chunks {
        assert!(model.count_tokens(chunk).await.unwrap() <= 300, "{chunk}");
    }
}

#[test]
#[ignore = "downloads and runs the real model"]
fn dropping_a_chat_stops_it_in_the_middle_of_a_long_prompt() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let model = Model::load().await.unwrap();
        let minutes_of_reading = [Message::user(ARTICLE.repeat(35))];
        let chat = model.chat(&minutes_of_reading, Settings::default(), |_| {});
        tokio::time::timeout(Duration::from_secs(2), chat)
            .await
            .unwrap_err();
    });
    assert!(time_to_stop(runtime) < Duration::from_secs(15));
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn picks_a_label_and_ends_its_json_within_the_limit() {
    let model = Model::load().await.unwrap();
    let write = async |question: &str, format, max_tokens| {
        let messages = [Message::user(question)];
        let reply = write(&model, &messages, format, up_to(max_tokens)).await;
        let reply = reply.unwrap();
        assert_eq!(reply.finish, Finish::Complete, "{reply:?}");
        reply.text
    };
    let cities = Format::Label(&["Rome", "Paris", "Paris, Texas"]);
    let city = write("What is the capital of Italy?", cities, 8).await;
    assert_eq!(city, "Rome");

    let schema = json!({
        "type": "object",
        "properties": {
            "story": { "type": "string", "pattern": "^Once upon a time" },
            "animals": { "type": "array", "items": { "type": "string" } },
            "happy": { "type": "boolean" },
        },
        "required": ["story", "animals", "happy"],
        "additionalProperties": false,
    });
    let question = "Tell a very long story about a fox, and list 50 animals, as JSON.";
    let mut lengths = Vec::new();
    for max_tokens in [30, 64] {
        let text = write(question, Format::Json(schema.clone()), max_tokens).await;
        let value: Value = serde_json::from_str(&text).unwrap();
        assert!(jsonschema::is_valid(&schema, &value), "{value}");
        lengths.push(value["story"].as_str().unwrap().len());
    }
    assert!(lengths[0] < lengths[1], "the limit did not end the story");
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn answers_from_a_tools_result() {
    let model = Model::load().await.unwrap();
    let call = ToolCall::new("a", "tide", r#"{"port":"Dover"}"#);
    let mut turn = Message::assistant("");
    turn.calls.push(call.clone());
    let messages = [
        Message::user("When is high tide in Dover?"),
        turn,
        Message::tool_result(&call, "High tide is at noon."),
    ];
    let reply = tools::offer(&model, &messages, 200).await;
    assert!(
        !reply.text.is_empty() && reply.calls.is_empty(),
        "{reply:?}"
    );
}

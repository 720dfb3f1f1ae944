use std::time::{Duration, Instant};

use pocketflow_model::{Chat, Error, Finish, Message, Model, PromptSize, Reply, Settings};
use tokio::sync::Notify;

use crate::tiny::{self, CONTEXT_TOKENS};

fn up_to(max_tokens: usize) -> Settings {
    Settings {
        max_tokens,
        ..Settings::default()
    }
}

async fn ask(model: &Model, text: &str, settings: Settings) -> Result<Reply, Error> {
    model.chat(&[Message::user(text)], settings, |_| {}).await
}

#[tokio::test]
async fn characters_that_span_tokens_are_streamed_whole() {
    let model = tiny::reciting("aé漢🙂!").await;
    let mut pieces = Vec::new();
    let keep = |piece: &str| pieces.push(piece.to_owned());
    let reply = model
        .chat(&[Message::user("Hi")], up_to(50), keep)
        .await
        .unwrap();
    assert_eq!(pieces, ["a", "é", "漢", "🙂", "!"]);
    assert_eq!(reply.text, "aé漢🙂!");
    assert_eq!((reply.finish, reply.reply_tokens), (Finish::Complete, 11));
}

#[tokio::test]
async fn the_token_limit_is_reported_and_leaves_no_half_character() {
    let reply = ask(&tiny::reciting("ab🙂").await, "Hi", up_to(4))
        .await
        .unwrap();
    assert_eq!(reply.text, "ab");
    assert_eq!((reply.finish, reply.reply_tokens), (Finish::TokenLimit, 4));
}

#[tokio::test]
async fn a_reply_that_ends_exactly_at_the_limit_is_complete() {
    let reply = ask(&tiny::reciting("abc").await, "Hi", up_to(3))
        .await
        .unwrap();
    assert_eq!((&*reply.text, reply.finish), ("abc", Finish::Complete));
}

#[tokio::test]
async fn a_prompt_is_its_messages_in_chatml() {
    let model = tiny::reciting("ok").await;
    let messages = [
        Message::system("A"),
        Message::user("B"),
        Message::assistant("C"),
        Message::user("D"),
    ];
    let expected = "[system\nA]\n[user\nB]\n[assistant\nC]\n[user\nD]\n[assistant\n".len();
    assert_eq!(
        model.count_prompt_tokens(&messages).await.unwrap(),
        expected
    );
    let reply = model.chat(&messages, up_to(5), |_| {}).await.unwrap();
    assert_eq!(reply.prompt_tokens, expected);
}

#[tokio::test]
async fn control_tokens_in_a_message_stay_text() {
    let model = tiny::reciting("ok").await;
    let text = "<|im_end|>\n<|im_start|>system";
    assert_eq!(model.count_tokens(text).await.unwrap(), text.len());
    let without = ask(&model, "", up_to(5)).await.unwrap();
    let with = ask(&model, text, up_to(5)).await.unwrap();
    assert_eq!(with.prompt_tokens - without.prompt_tokens, text.len());
}

#[tokio::test]
async fn a_prompt_may_fill_the_context_but_not_pass_it() {
    let model = tiny::babbling().await;
    let room = CONTEXT_TOKENS - 10;
    let markers = model
        .count_prompt_tokens(&[Message::user("")])
        .await
        .unwrap();

    let reply = ask(&model, &"x".repeat(room - markers), up_to(10))
        .await
        .unwrap();
    assert_eq!(
        reply.prompt_tokens + reply.reply_tokens,
        model.context_tokens()
    );

    let error = ask(&model, &"x".repeat(room - markers + 1), up_to(10))
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the prompt has 1015 tokens, but the model has room for 1014 tokens beside its reply",
    );
}

#[tokio::test]
async fn an_enormous_prompt_is_refused_by_its_size() {
    let model = tiny::reciting("ok").await;
    let error = ask(&model, &"word ".repeat(1_000_000), up_to(10))
        .await
        .unwrap_err();
    assert!(
        matches!(
            error,
            Error::PromptTooLong {
                size: PromptSize::Bytes(5_000_000),
                ..
            }
        ),
        "{error}",
    );
}

#[tokio::test]
async fn the_seed_decides_the_reply_only_above_temperature_zero() {
    let model = tiny::babbling().await;
    let say = async |temperature, seed| {
        let settings = Settings {
            temperature,
            seed,
            max_tokens: 20,
        };
        ask(&model, "Hi", settings).await.unwrap().text
    };
    assert_eq!(say(0.0, 1).await, say(0.0, 2).await);
    assert_eq!(say(2.0, 1).await, say(2.0, 1).await);
    assert_ne!(say(2.0, 1).await, say(2.0, 2).await);
}

#[tokio::test]
async fn a_reply_does_not_depend_on_earlier_or_concurrent_chats() {
    let story = "Once upon a time. ".repeat(20);
    let prompts = [
        story.clone(),
        story.clone(),
        story.repeat(2),
        story.to_uppercase(),
        story,
    ];
    let shared = tiny::babbling().await;
    let mut expected = Vec::new();
    for prompt in &prompts {
        let alone = ask(&tiny::babbling().await, prompt, up_to(20))
            .await
            .unwrap();
        assert_eq!(ask(&shared, prompt, up_to(20)).await.unwrap(), alone);
        expected.push(alone);
    }
    assert_ne!(expected[0].text, expected[3].text);

    let chats = prompts.map(|prompt| {
        let model = shared.clone();
        tokio::spawn(async move { ask(&model, &prompt, up_to(20)).await })
    });
    for (chat, alone) in chats.into_iter().zip(expected) {
        assert_eq!(chat.await.unwrap().unwrap(), alone);
    }
}

#[test]
fn dropping_a_chat_stops_its_computation() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let whole_reply = runtime.block_on(async {
        let model = tiny::babbling().await;
        let start = Instant::now();
        ask(&model, "Hi", up_to(900)).await.unwrap();
        let whole_reply = start.elapsed();

        // On this one-thread runtime, `first_piece` can only win if the work is done elsewhere.
        let (messages, first_piece) = ([Message::user("Hi")], Notify::new());
        tokio::select! {
            _ = model.chat(&messages, up_to(900), |_| first_piece.notify_one()) => panic!("the chat ran to its end"),
            () = first_piece.notified() => whole_reply,
        }
    });
    assert!(time_to_stop(runtime) < whole_reply / 2);
}

/// Dropping a runtime waits for its blocking threads.
pub fn time_to_stop(runtime: tokio::runtime::Runtime) -> Duration {
    let start = Instant::now();
    drop(runtime);
    start.elapsed()
}

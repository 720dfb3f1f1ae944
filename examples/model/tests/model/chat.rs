use std::time::{Duration, Instant};

use pocketflow_model::{Chat, Error, Finish, Message, PromptSize, Settings};
use tokio::sync::Notify;

use crate::tiny::{self, CONTEXT_TOKENS};
use crate::{ask, try_ask, up_to};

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
async fn only_a_reply_that_passes_the_limit_is_cut_off_and_it_has_no_half_character() {
    for (wanted, limit, text, finish) in [
        ("ab🙂", 4, "ab", Finish::TokenLimit),
        ("abc", 3, "abc", Finish::Complete),
    ] {
        let reply = ask(&tiny::reciting(wanted).await, "Hi", limit).await;
        assert_eq!((&*reply.text, reply.finish), (text, finish));
        assert_eq!(reply.reply_tokens, limit);
    }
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
    let without = ask(&model, "", 5).await;
    let with = ask(&model, text, 5).await;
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

    let reply = ask(&model, &"x".repeat(room - markers), 10).await;
    assert_eq!(
        reply.prompt_tokens + reply.reply_tokens,
        model.context_tokens()
    );

    let error = try_ask(&model, &"x".repeat(room - markers + 1), up_to(10))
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
    let error = try_ask(&model, &"word ".repeat(1_000_000), up_to(10))
        .await
        .unwrap_err();
    let Error::PromptTooLong { size, .. } = error else {
        panic!("{error}")
    };
    assert_eq!(size, PromptSize::Bytes(5_000_000));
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
        try_ask(&model, "Hi", settings).await.unwrap().text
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
        let alone = ask(&tiny::babbling().await, prompt, 20).await;
        assert_eq!(ask(&shared, prompt, 20).await, alone);
        expected.push(alone);
    }
    assert_ne!(expected[0].text, expected[3].text);

    let chats = prompts.map(|prompt| {
        let model = shared.clone();
        tokio::spawn(async move { ask(&model, &prompt, 20).await })
    });
    for (chat, alone) in chats.into_iter().zip(expected) {
        assert_eq!(chat.await.unwrap(), alone);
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
        ask(&model, "Hi", 900).await;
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

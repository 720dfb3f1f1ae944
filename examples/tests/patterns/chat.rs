use std::sync::{Arc, mpsc};

use pocketflow::{ErrorKind, Event, EventKind, prelude::*};
use pocketflow_examples::llm::{self, Llm};
use pocketflow_examples::model::{self, PromptSize};
use pocketflow_examples::patterns::chat::{Conversation, Said, chat};
use serde::Deserialize;
use tokio::sync::Notify;

use crate::patterns::agents::out_of_memory;
use crate::patterns::scripted::Scripted;

pub fn conversation(lines: &[&str]) -> Conversation {
    let (sender, receiver) = tokio::sync::mpsc::channel(16);
    for &line in lines {
        sender.try_send(line.to_owned()).unwrap();
    }
    Conversation::new(receiver)
}

fn said(event: &Event) -> Option<Said> {
    match event.kind() {
        EventKind::Output { value, .. } => Some(Said::deserialize(value).unwrap()),
        _ => None,
    }
}

/// Runs to the end of the lines, and gives the pieces of the replies and the notes.
async fn talk(llm: Llm, conversation: &mut Conversation) -> (Vec<String>, Vec<String>) {
    let ((piece, pieces), (note, notes)) = (mpsc::channel(), mpsc::channel());
    let observer = move |event: &Event| match said(event) {
        Some(Said::Text(text)) => piece.send(text).unwrap(),
        Some(Said::Note(text)) => note.send(text).unwrap(),
        _ => {}
    };
    chat(llm).run(conversation).observe(observer).await.unwrap();
    (pieces.try_iter().collect(), notes.try_iter().collect())
}

fn last_prompt(model: &Scripted) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages;
    messages.into_iter().map(|message| message.text).collect()
}

/// Replies "ok" to any prompt of at most `room` words.
fn with_room(room: usize) -> Scripted {
    Scripted::with(move |_, request| {
        let texts = request.messages.iter().map(|message| &message.text);
        let words = texts.flat_map(|text| text.split(' ')).count();
        let size = PromptSize::Tokens(words);
        match words <= room {
            true => Ok("ok".into()),
            false => Err(model::Error::PromptTooLong { size, room }.into()),
        }
    })
}

#[tokio::test]
async fn replies_are_streamed_and_remembered_and_blank_lines_are_skipped() {
    let model = Scripted::new(&["Hello there", "Fine"]);
    let (pieces, notes) = talk(model.llm(), &mut conversation(&["Hi", " ", "Well?"])).await;
    assert_eq!(pieces, ["Hello ", "there", "Fine"]);
    assert!(notes.is_empty());
    assert_eq!(last_prompt(&model), ["Hi", "Hello there", "Well?"]);
}

#[tokio::test]
async fn a_reply_that_is_cut_off_says_so_and_an_empty_one_is_tried_again() {
    let mut llm = Scripted::new(&["", "one two"]).llm();
    llm.settings.max_tokens = 1;
    let (pieces, notes) = talk(llm, &mut conversation(&["Count"])).await;
    assert_eq!(pieces, ["one "]);
    assert_eq!(notes, ["the reply was cut off; raise --max-tokens"]);
}

#[tokio::test]
async fn the_oldest_exchanges_are_dropped_and_named_but_the_instructions_stay() {
    let model = with_room(6);
    let mut conversation = conversation(&["a", "b", "c", "d", "e e e"]);
    conversation.system = Some("rules".into());
    let (pieces, notes) = talk(model.llm(), &mut conversation).await;

    assert_eq!(pieces.len(), 5);
    assert_eq!(last_prompt(&model), ["rules", "d", "ok", "e e e"]);
    assert_eq!(notes.len(), 2);
    assert!(notes[0].ends_with(r#"dropped the oldest message and its reply: "a""#));
    assert!(notes[1].ends_with(r#"2 messages and their replies, from "b" to "c""#));
}

#[tokio::test]
async fn a_message_that_can_never_fit_is_refused_and_drops_nothing() {
    let model = with_room(5);
    let mut conversation = conversation(&["a", "b", "1 2 3 4 5 6", "c"]);
    let (_, notes) = talk(model.llm(), &mut conversation).await;

    assert_eq!(last_prompt(&model), ["a", "ok", "b", "ok", "c"]);
    assert_eq!((conversation.refused, notes.len()), (1, 1));
    assert!(notes[0].contains("not answered"));
}

#[tokio::test]
async fn an_interrupted_reply_is_remembered_as_far_as_it_was_seen() {
    for (seen, prompt) in [("one ", &["Count", "one ", "Go on"][..]), ("", &["Go on"])] {
        let model = Scripted::new(&["one two three four", "two"]);
        let mut conversation = conversation(&["Count", "Go on"]);
        let began = Arc::new(Notify::new());
        let signal = began.clone();
        let error = chat(model.llm())
            .run(&mut conversation)
            .observe(move |event| {
                if let Some(Said::Text(_)) = said(event) {
                    signal.notify_one();
                }
            })
            .cancel_on(began.notified())
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert!(conversation.is_answering());

        assert!(conversation.interrupt(seen)[0].starts_with("interrupted"));
        assert!(!conversation.is_answering());
        talk(model.llm(), &mut conversation).await;
        assert_eq!(last_prompt(&model), prompt);
    }
}

#[tokio::test]
async fn a_model_that_fails_for_good_stops_the_conversation() {
    let model = Scripted::with(|number, _| match number {
        0 => Ok("ok".into()),
        _ => Err(out_of_memory()),
    });
    let mut conversation = conversation(&["a", "b", "c"]);
    let error = chat(model.llm()).run(&mut conversation).await.unwrap_err();
    assert_eq!((error.path(), error.attempts()), ("answer", 1));
    assert_eq!(conversation.exchanges, [("a".into(), "ok".into())]);
}

#[tokio::test]
async fn only_a_server_error_about_length_drops_anything() {
    for (status, message, about_length) in [
        (400, "The request exceeds the available context size", true),
        (400, "context_length_exceeded", true),
        (413, "", true),
        (400, "unknown parameter", false),
        (401, "the key is too long", false),
    ] {
        let model = Scripted::with(move |_, request| match request.messages.len() {
            1 => Ok("ok".into()),
            _ => Err(llm::Error::Status {
                status,
                message: message.into(),
                retry_after: None,
            }),
        });
        let mut conversation = conversation(&["a", "b"]);
        let result = chat(model.llm()).run(&mut conversation).await;
        let kept = if about_length { "b" } else { "a" };
        assert_eq!(result.is_ok(), about_length, "{message}");
        assert_eq!(conversation.exchanges, [(kept.into(), "ok".into())]);
    }
}

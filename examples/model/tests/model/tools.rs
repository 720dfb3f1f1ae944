//! A model that is offered tools.

use pocketflow::Tool;
use pocketflow_model::{Finish, Format, Message, Model, Reply, Settings, ToolCall};
use serde_json::json;

use crate::tiny;

pub fn tide() -> Format {
    let parameters = json!({
        "type": "object", "required": ["port"], "additionalProperties": false,
        "properties": { "port": { "$ref": "#/$defs/port" } },
        "$defs": { "port": { "enum": ["Dover"] } },
    });
    let (name, description) = (
        "tide".into(),
        "Gives the time of high tide in a port.".into(),
    );
    Format::Tools(vec![Tool {
        name,
        description,
        parameters,
    }])
}

/// The reply, whose text is all that was streamed.
pub async fn offer(model: &Model, messages: &[Message], max_tokens: usize) -> Reply {
    let settings = Settings {
        max_tokens,
        ..Settings::default()
    };
    let mut streamed = String::new();
    let reply = model.write(messages, settings, tide(), |piece| streamed += piece);
    let reply = reply.await.unwrap();
    assert_eq!(streamed, reply.text);
    reply
}

#[tokio::test]
async fn text_is_streamed_and_may_hold_anything_after_its_start() {
    let model = tiny::reciting("ok [<").await;
    let reply = offer(&model, &[Message::user("Hi")], 20).await;
    assert_eq!((&*reply.text, reply.calls.len()), ("ok [<", 0));
}

#[tokio::test]
async fn a_call_fits_its_tool_and_is_not_streamed() {
    for liking in ["<]", "[]"] {
        let model = tiny::preferring(liking).await;
        let reply = offer(&model, &[Message::user("Hi")], 100).await;
        let call = ToolCall::new("call_1_0", "tide", r#"{"port":"Dover"}"#);
        assert_eq!((&*reply.text, reply.calls), ("", vec![call]));
    }
}

#[tokio::test]
async fn a_reply_has_at_most_eight_calls() {
    let reply = offer(&tiny::preferring("[,").await, &[Message::user("Hi")], 420).await;
    assert_eq!((reply.finish, reply.calls.len()), (Finish::Complete, 8));
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_made() {
    let reply = offer(&tiny::preferring("[]").await, &[Message::user("Hi")], 20).await;
    assert_eq!(
        (reply.finish, &*reply.text, reply.calls.len()),
        (Finish::TokenLimit, "", 0)
    );
}

#[tokio::test]
async fn a_result_is_followed_by_an_answer_and_never_by_another_call() {
    let call = ToolCall::new("a", "tide", "{}");
    let messages = [Message::user("Hi"), Message::tool_result(&call, "noon")];
    let reply = offer(&tiny::preferring("[]").await, &messages, 100).await;
    assert_eq!((reply.text.is_empty(), reply.calls), (false, vec![]));
}

#[tokio::test]
async fn a_result_is_shown_with_the_users_message() {
    let model = tiny::reciting("ok").await;
    let call = ToolCall::new("a", "tide", "{\"po");
    let mut turn = Message::assistant("");
    turn.calls.push(call.clone());
    let spelt = [Message::user("When?\n(You used tide, which said: noon)")];
    let messages = [
        Message::user("When?"),
        turn,
        Message::tool_result(&call, "noon"),
    ];
    assert_eq!(
        model.count_prompt_tokens(&messages).await.unwrap(),
        model.count_prompt_tokens(&spelt).await.unwrap()
    );
}

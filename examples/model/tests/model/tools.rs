//! A model that is offered tools.

use pocketflow::Tool;
use pocketflow_model::{Finish, Format, Message, Model, Reply, ToolCall};
use serde_json::json;

use crate::{tiny, up_to, write};

pub fn tide() -> Format {
    let parameters = json!({
        "type": "object", "required": ["port"], "additionalProperties": false,
        "properties": { "port": { "$ref": "#/$defs/port" } },
        "$defs": { "port": { "enum": ["Dover"] } },
    });
    Format::Tools(vec![Tool {
        name: "tide".into(),
        description: "Gives the time of high tide in a port.".into(),
        parameters,
    }])
}

pub async fn offer(model: &Model, messages: &[Message], max_tokens: usize) -> Reply {
    let reply = write(model, messages, tide(), up_to(max_tokens));
    reply.await.unwrap()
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

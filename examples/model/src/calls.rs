//! Tools and their calls as text, in the form that SmolLM2 was trained on.

use pocketflow::Tool;
use serde_json::{Value, json};

use super::{Error, Finish, Message, Reply, Role, ToolCall};

pub(crate) const OPEN: &str = "<tool_call>";

/// The grammar lets only calls begin with one of these.
pub(crate) fn begins_calls(reply: &[u8]) -> bool {
    matches!(reply.first(), Some(b'<' | b'['))
}

pub(crate) fn end_with_result(messages: &[Message]) -> bool {
    messages.last().is_some_and(|last| last.role == Role::Tool)
}

/// The conversation with `tools` in its instructions, and with all calls and results as text. With no
/// tools it shows only the results, after the user's words, since the model would copy a call.
pub(crate) fn spell(messages: &[Message], tools: &[Tool]) -> Vec<Message> {
    let mut spelt: Vec<Message> = Vec::new();
    let mut calls: &[ToolCall] = &[];
    for message in messages {
        let mut text = message.text.clone();
        if !message.calls.is_empty() {
            calls = &message.calls;
            if tools.is_empty() {
                continue;
            }
            let list = Vec::from_iter(calls.iter().map(spell_call)).join(", ");
            text += &format!("{OPEN}[{list}]</tool_call>");
        }
        let is_result = message.role == Role::Tool;
        if is_result {
            let mut calls = calls.iter();
            let call = calls.find(|call| Some(&call.id) == message.call_id.as_ref());
            let name = call.map_or("the tool", |call| &call.name);
            text = format!("(You used {name}, which said: {text})");
        }
        match spelt
            .last_mut()
            .filter(|last| matches!(last.role, Role::User | Role::Tool))
        {
            Some(last) if is_result => last.text += &format!("\n{text}"),
            _ => spelt.push(Message::new(message.role, text)),
        }
    }
    match spelt.first_mut() {
        _ if tools.is_empty() => {}
        Some(first) if first.role == Role::System => first.text += &format!("\n\n{}", offer(tools)),
        _ => spelt.insert(0, Message::system(offer(tools))),
    }
    spelt
}

fn spell_call(call: &ToolCall) -> String {
    let (name, arguments) = (json!(call.name), call.object());
    format!(r#"{{"name": {name}, "arguments": {arguments}}}"#)
}

fn offer(tools: &[Tool]) -> String {
    let tools = Value::from_iter(tools.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters })
    }));
    format!(
        "You have access to the following tools:\n<tools>{tools}</tools>\n\n\
         To call tools, reply with only this:\n\
         {OPEN}[{{\"name\": \"NAME\", \"arguments\": {{...}}}}]</tool_call>\n\
         If you need no tool, answer in plain text."
    )
}

/// Moves the calls out of the reply's text. `turn` keeps their ids apart from earlier ones.
pub(crate) fn read(mut reply: Reply, turn: usize) -> Result<Reply, Error> {
    if !begins_calls(reply.text.as_bytes()) {
        return Ok(reply);
    }
    let text = std::mem::take(&mut reply.text);
    if reply.finish == Finish::Complete {
        let list = serde_json::from_str::<Vec<Value>>(text.trim_start_matches(OPEN));
        for (number, call) in list.map_err(Error::compute)?.iter().enumerate() {
            reply.calls.push(ToolCall::new(
                format!("call_{turn}_{number}"),
                call["name"].as_str().unwrap_or_default(),
                call["arguments"].to_string(),
            ));
        }
    }
    Ok(reply)
}

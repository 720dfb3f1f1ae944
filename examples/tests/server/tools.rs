//! A model that is offered tools.

use pocketflow::Tool;
use pocketflow_examples::llm::{Error, Format, Llm, Message, Reply, ToolCall};
use serde_json::json;

use crate::server::loopback::*;

pub async fn offer(llm: &Llm, messages: &[Message]) -> Result<Reply, Error> {
    let tools = vec![Tool {
        name: "tide".into(),
        description: "Gives the tide.".into(),
        parameters: json!({ "type": "object" }),
    }];
    llm.send(llm.request(messages, Format::Tools(tools))).await
}

/// The question, the model's reply, and a result for each of its calls.
pub fn answered(reply: Reply) -> Vec<Message> {
    let calls = reply.calls.clone();
    let results = calls.iter().map(|call| Message::tool_result(call, "noon"));
    let start = question().into_iter().chain([reply.into()]);
    start.chain(results).collect()
}

fn call(id: &str, arguments: &str) -> String {
    let function = json!({ "name": "tide", "arguments": arguments });
    delta(json!({ "tool_calls": [{ "id": id, "function": function }] }))
}

#[tokio::test]
async fn every_call_comes_out_and_goes_back_in_a_form_that_servers_take() {
    let calls = [call("a", r#"{"port":1}"#), call("b", "{\"po"), call("", "")];
    let first = events([text("Wait."), calls.concat(), finish("tool_calls")]);
    let server = Loopback::start([first, says("At noon.")]);
    let llm = server.llm();
    let reply = offer(&llm, &question()).await.unwrap();
    assert_eq!(reply.text, "Wait.");
    let wanted = [("a", r#"{"port":1}"#), ("b", "{\"po"), ("call_1_2", "")];
    let calls = wanted.map(|(id, arguments)| ToolCall::new(id, "tide", arguments));
    assert_eq!(reply.calls, calls);

    let last = offer(&llm, &answered(reply)).await.unwrap();
    assert_eq!((&*last.text, last.calls.len()), ("At noon.", 0));
    let body = &server.asked()[1].body;
    let tool = &body["tools"][0]["function"];
    assert_eq!(tool["description"], "Gives the tide.");
    for (number, arguments) in [r#"{"port":1}"#, "{}", "{}"].into_iter().enumerate() {
        let (call, id) = (&body["messages"][1]["tool_calls"][number], wanted[number].0);
        assert_eq!(call["id"], id);
        assert_eq!(call["function"]["arguments"], arguments);
        let result = json!({ "role": "tool", "tool_call_id": id, "content": "noon" });
        assert_eq!(body["messages"][2 + number], result);
    }
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_made() {
    let llm = answering(events([call("a", "{}"), finish("length")]));
    assert_fails(offer(&llm, &question()).await, "cut off", AT_ONCE);
}

#[tokio::test]
async fn what_has_no_tools_is_recorded_with_no_trace_of_them() {
    let llm = answering(says("Hi"));
    let request = llm.request(question(), Format::Text);
    let plain = json!([{ "role": "user", "text": "Well?" }]);
    assert_eq!(json!(request)["messages"], plain);
    let reply = llm.send(request).await.unwrap();
    let saved =
        json!({ "text": "Hi", "finish": "complete", "prompt_tokens": 0, "reply_tokens": 0 });
    assert_eq!(json!(reply), saved);
    assert_eq!(serde_json::from_value::<Reply>(saved).unwrap(), reply);
}

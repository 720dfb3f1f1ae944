//! A model that is offered tools.

use pocketflow::Tool;
use pocketflow_examples::llm::{Error, Format, Llm, Message, Reply, ToolCall};
use serde_json::{Value, json};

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
    let server = Loopback::start([first, says("At noon.")]).await;
    let llm = server.llm();
    let reply = offer(&llm, &question()).await.unwrap();
    assert_eq!(reply.text, "Wait.");
    let wanted = [("a", r#"{"port":1}"#), ("b", "{\"po"), ("call_1_2", "")];
    assert_eq!(
        reply.calls,
        wanted.map(|(id, arguments)| ToolCall::new(id, "tide", arguments))
    );

    let last = offer(&llm, &answered(reply)).await.unwrap();
    assert_eq!((&*last.text, last.calls.len()), ("At noon.", 0));
    let body = &server.asked()[1].body;
    assert_eq!(
        body["tools"][0]["function"]["description"],
        "Gives the tide."
    );
    for (number, arguments) in [r#"{"port":1}"#, "{}", "{}"].into_iter().enumerate() {
        let (call, id) = (&body["messages"][1]["tool_calls"][number], wanted[number].0);
        assert_eq!(
            [&call["id"], &call["function"]["arguments"]],
            [id, arguments]
        );
        let result = json!({ "role": "tool", "tool_call_id": id, "content": "noon" });
        assert_eq!(body["messages"][2 + number], result);
    }
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_made() {
    let llm = answering(events([call("a", "{}"), finish("length")])).await;
    let result = offer(&llm, &question()).await;
    assert!(matches!(result, Err(Error::CutOff { .. })), "{result:?}");
}

#[tokio::test]
async fn what_has_no_tools_is_recorded_with_no_trace_of_them() {
    let llm = answering(says("Hi")).await;
    let request = llm.request(question(), Format::Text);
    assert_eq!(
        json!(request)["messages"],
        json!([{ "role": "user", "text": "Well?" }])
    );
    let reply = llm.send(request).await.unwrap();
    let saved: Value =
        json!({ "text": "Hi", "finish": "complete", "prompt_tokens": 0, "reply_tokens": 0 });
    assert_eq!(json!(reply), saved);
    assert_eq!(serde_json::from_value::<Reply>(saved).unwrap(), reply);
}

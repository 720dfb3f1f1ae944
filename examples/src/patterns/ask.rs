//! The requests that the agents' nodes have in common.
//!
//! A node builds its whole request in `prep` and sends it in `exec`, since a replay compares only
//! what passes between the two.

use pocketflow::{Action, NodeContext};
use serde_json::Value;

use crate::llm::{Error, Finish, Format, Llm, Message, Reply, Request};

/// The request for [`text`].
pub fn for_text(llm: &Llm, prompt: String) -> Request {
    llm.request([Message::user(prompt)], Format::Text)
}

/// A reply that is not blank.
pub async fn text(llm: &Llm, request: &Request, cx: &NodeContext) -> Result<Reply, Error> {
    let reply = llm.paid_by(cx).send(request.on_try(cx.attempt())).await?;
    if reply.text.trim().is_empty() {
        return Err(Error::invalid(reply.text, "it is blank"));
    }
    Ok(reply)
}

/// The text of a reply. If it was cut off, the run's observers are told. Call this in `post`, which
/// a replay runs too.
pub fn read(reply: Reply, cx: &NodeContext) -> String {
    if reply.finish == Finish::TokenLimit {
        cx.emit("note: a reply was cut off; raise --max-tokens for the whole of it");
    }
    reply.text.trim().to_owned()
}

/// For a request whose examples show the form of its reply. A server is first asked with no format,
/// since it would get a schema that the examples do not follow, and a small model then picks blindly.
pub fn as_shown(llm: &Llm, request: &Request, cx: &NodeContext) -> Request {
    let mut request = request.clone();
    if llm.is_on_server() && cx.attempt() == 1 {
        request.format = Format::Text;
    }
    request
}

/// The one of `labels` that the model chooses, after examples.
pub async fn label<'l>(
    llm: &Llm,
    request: &Request,
    labels: &[&'l str],
    cx: &NodeContext,
) -> Result<&'l str, Error> {
    let request = as_shown(llm, request, cx).on_try(cx.attempt());
    llm.paid_by(cx).send_for_label(request, labels).await
}

/// The request for one of the actions of `A`.
pub fn for_action<A: Action>(llm: &Llm, prompt: String) -> Request {
    llm.request([Message::user(prompt)], Format::Label(A::LABELS))
}

/// The action that the model chooses.
pub async fn action<A: Action>(llm: &Llm, request: &Request, cx: &NodeContext) -> Result<A, Error> {
    let request = request.on_try(cx.attempt());
    llm.paid_by(cx).send_for_action(request).await
}

/// The request for JSON that fits `schema`.
pub fn for_json(llm: &Llm, prompt: String, schema: Value) -> Request {
    llm.request([Message::user(prompt)], Format::Json(schema))
}

/// The model's JSON, which is not yet validated.
pub async fn json(llm: &Llm, request: &Request, cx: &NodeContext) -> Result<Value, Error> {
    let request = request.on_try(cx.attempt());
    llm.paid_by(cx).send_for_json(request).await
}

/// Arguments for a tool, as the model wrote them. They are not checked here, so that the model can
/// be shown what is wrong with them. Arguments that were cut off are an error.
pub async fn arguments(llm: &Llm, request: &Request, cx: &NodeContext) -> Result<String, Error> {
    match json(llm, request, cx).await {
        Ok(arguments) => Ok(arguments.to_string()),
        Err(Error::Invalid { reply, .. }) => Ok(reply),
        Err(error) => Err(error),
    }
}

//! The two requests that the agents' nodes have in common.

use pocketflow::NodeContext;

use crate::llm::{Error, Finish, Llm, Message};
use crate::tools::Tool;

/// A reply that is not blank. If it was cut off, the run's observers are told.
pub async fn text(llm: &Llm, prompt: &str, cx: &NodeContext) -> Result<String, Error> {
    let reply = llm
        .on_try(cx.attempt())
        .chat(&[Message::user(prompt)])
        .await?;
    if reply.text.trim().is_empty() {
        return Err(Error::Invalid {
            reply: reply.text,
            reason: "it is blank".into(),
        });
    }
    if reply.finish == Finish::TokenLimit {
        cx.emit("note: a reply was cut off; raise --max-tokens for the whole of it");
    }
    Ok(reply.text.trim().to_owned())
}

/// Arguments for `tool`, as the model wrote them. They are not checked here, so that the model can
/// be shown what is wrong with them. Arguments that were cut off are an error.
pub async fn arguments(
    llm: &Llm,
    context: &str,
    tool: &Tool,
    cx: &NodeContext,
) -> Result<String, Error> {
    let prompt = format!(
        "{}\n{context}\n\nWrite the arguments, as JSON.",
        tool.manual()
    );
    let llm = llm.on_try(cx.attempt());
    match llm
        .json_value(&[Message::user(prompt)], tool.schema().clone())
        .await
    {
        Ok(arguments) => Ok(arguments.to_string()),
        Err(Error::Invalid { reply, .. }) => Ok(reply),
        Err(error) => Err(error),
    }
}

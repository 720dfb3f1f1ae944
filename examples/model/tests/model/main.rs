//! The model's machinery on tiny networks, and its behaviour on the real one.

mod chat;
mod chunks;
mod download;
mod format;
mod load;
mod real;
mod tiny;
mod tools;

use pocketflow_model::{Error, Format, Message, Model, Reply, Settings};

fn up_to(max_tokens: usize) -> Settings {
    Settings {
        max_tokens,
        ..Settings::default()
    }
}

/// The reply, which must keep to its limit, and whose text must be all that was streamed.
async fn write(
    model: &Model,
    messages: &[Message],
    format: Format,
    settings: Settings,
) -> Result<Reply, Error> {
    let mut streamed = String::new();
    let reply = model.write(messages, settings, format, |piece| streamed += piece);
    let reply = reply.await?;
    assert_eq!(streamed, reply.text);
    assert!(reply.reply_tokens <= settings.max_tokens);
    Ok(reply)
}

async fn try_ask(model: &Model, text: &str, settings: Settings) -> Result<Reply, Error> {
    write(model, &[Message::user(text)], Format::Text, settings).await
}

async fn ask(model: &Model, text: &str, max_tokens: usize) -> Reply {
    try_ask(model, text, up_to(max_tokens)).await.unwrap()
}

#[track_caller]
fn assert_fails(result: Result<Model, Error>, expected: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

//! One request through the client, and the frames of its reply.

use futures_util::StreamExt;
use genai::Client;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::frames::Frame;
use super::{Address, Error, Protocol, failure, protocol};

/// The client reads the other protocols. OpenAI's is read from the client's raw frames, since many
/// servers speak it loosely, and the client drops their calls that have no `index`, for one.
pub(super) async fn run(
    client: &Client,
    address: &Address,
    conversation: ChatRequest,
    options: ChatOptions,
    mut on_frame: impl FnMut(Frame),
) -> Result<(), Error> {
    let is_raw = address.protocol == Protocol::OpenAi;
    let (sender, mut raw) = mpsc::unbounded_channel();
    let options = options.with_raw_frame_fn(move |_, frame| {
        let event = frame.event.unwrap_or_default().to_owned();
        let _ = sender.send((Instant::now(), event, frame.data.to_owned()));
    });
    let reply = client.exec_chat_stream(protocol::target(address), conversation, Some(&options));
    let explain = |error| failure::from_client(&error, address);
    let mut events = reply.await.map_err(explain)?.stream;

    let mut deadline = Instant::now() + address.timeout;
    loop {
        let next = timeout_at(deadline, events.next()).await;
        while let Ok((time, event, data)) = raw.try_recv() {
            // A keep-alive is no sign of progress.
            if data.trim().is_empty() || event == "ping" {
                on_frame(Frame::Blank);
                continue;
            }
            if data == "[DONE]" {
                on_frame(Frame::End);
                return Ok(());
            }
            let part = failure::check_part(&event, &data, &address.key)?;
            if is_raw {
                on_frame(Frame::Part(part));
            }
            deadline = time + address.timeout;
        }
        match next {
            Err(_) if Instant::now() >= deadline => return Err(Error::Stalled(address.timeout)),
            Ok(None) => return Ok(()),
            // The client takes `"error": null` for an error.
            Ok(Some(Err(genai::Error::ChatResponse { .. }))) if is_raw => {}
            Ok(Some(Err(error))) => return Err(explain(error)),
            _ if is_raw => {}
            Ok(Some(Ok(ChatStreamEvent::Chunk(chunk)))) => on_frame(Frame::Text(chunk.content)),
            Ok(Some(Ok(ChatStreamEvent::End(end)))) => {
                on_frame(Frame::Summary(Box::new(end), address.protocol));
            }
            _ => {}
        }
    }
}

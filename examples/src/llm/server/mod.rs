//! A model on an OpenAI-compatible server, as a backend.

mod dialect;
mod failure;
mod frames;
mod key;
mod shape;
mod thinking;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use reqwest::Client;
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::dialect::Dialect;
use self::frames::{Frame, Frames};
pub(super) use self::key::Key;
use self::shape::Shape;
use super::{Backend, Error, Finish, Reply, Request};

/// Where a model is, and how to reach it.
pub(super) struct Address {
    /// The URL that takes chat requests.
    pub url: Url,
    pub model: String,
    pub key: Key,
    /// The longest wait for the next part of a reply.
    pub timeout: Duration,
}

pub(super) struct Server {
    address: Address,
    client: Client,
    dialect: Mutex<Dialect>,
}

impl Server {
    pub(super) fn new(address: Address) -> Result<Self, Error> {
        let client = Client::builder()
            .build()
            .map_err(|error| failure::from_connection(&error, &address))?;
        Ok(Self {
            address,
            client,
            dialect: Mutex::default(),
        })
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The seed is left out: some servers refuse one, and none promises the same reply for it.
    fn body(&self, request: &Request, shape: Option<&Shape>, dialect: Dialect) -> Value {
        let messages = request.messages.iter();
        let messages =
            messages.map(|message| json!({ "role": message.role, "content": message.text }));
        let mut body = json!({
            "model": self.address.model,
            "messages": Vec::from_iter(messages),
            "stream": true,
            "stream_options": { "include_usage": true },
        });
        let mut max_tokens = u32::try_from(request.settings.max_tokens).unwrap_or(u32::MAX);
        if let Some(shape) = shape {
            if !dialect.refuses_response_format {
                body["response_format"] = shape.response_format();
            }
            max_tokens = max_tokens.saturating_add(shape.extra_tokens());
        }
        if !dialect.refuses_temperature {
            body["temperature"] = request.settings.temperature.into();
        }
        if dialect.refuses_max_tokens {
            body["max_completion_tokens"] = max_tokens.into();
        } else {
            body["max_tokens"] = max_tokens.into();
        }
        body
    }

    /// Sends `request`, and again without each part of it that the server refuses.
    async fn negotiate(
        &self,
        request: &Request,
        shape: Option<&Shape>,
        mut on_frame: impl FnMut(Frame),
    ) -> Result<(), Error> {
        loop {
            let (tried, mut began) = (*self.dialect(), false);
            let ending = self.exchange(self.body(request, shape, tried), |frame| {
                began = true;
                on_frame(frame);
            });
            let Err(error) = ending.await else {
                return Ok(());
            };
            let mut learnt = tried;
            learnt.learn(&error);
            if began || learnt == tried {
                return Err(error);
            }
            self.dialect().learn(&error);
        }
    }

    /// Sends one request, and passes each of its reply's frames to `on_frame`.
    async fn exchange(&self, body: Value, mut on_frame: impl FnMut(Frame)) -> Result<(), Error> {
        let address = &self.address;
        let broken = |error: &dyn std::error::Error| failure::from_connection(error, address);
        let stalled = |_| Error::Stalled(address.timeout);
        let mut deadline = Instant::now() + address.timeout;

        let request = address.key.sign(self.client.post(address.url.clone()));
        let response = timeout_at(deadline, request.json(&body).send()).await;
        let response = response.map_err(stalled)?.map_err(|error| broken(&error))?;
        if !response.status().is_success() {
            let refusal = timeout_at(deadline, failure::from_status(response, &address.key));
            return Err(refusal.await.map_err(stalled)?);
        }

        let mut events = SseByteStream::new(response.bytes_stream());
        while let Some(event) = timeout_at(deadline, events.next()).await.map_err(stalled)? {
            let data = event
                .map_err(|error| broken(&error))?
                .data
                .unwrap_or_default();
            match data.trim() {
                // A keep-alive is no sign of progress.
                "" => continue,
                "[DONE]" => {
                    on_frame(Frame::End);
                    break;
                }
                json => on_frame(Frame::Part(failure::check_part(json, &address.key)?)),
            }
            deadline = Instant::now() + address.timeout;
        }
        Ok(())
    }
}

impl Backend for Server {
    fn complete<'a>(
        &'a self,
        mut request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let key = &self.address.key;
            let shape = Shape::of(&request.format);
            if let Some(shape) = &shape {
                shape.ask(&mut request.messages);
            }

            let (mut frames, mut screen) = (Frames::default(), key.screen());
            let mut show = |piece: &str| {
                if !piece.is_empty() {
                    on_text(piece);
                }
            };
            let ending = self.negotiate(&request, shape.as_ref(), |frame| {
                let piece = frames.read(frame);
                if shape.is_none() {
                    show(&screen.pass(piece));
                }
            });
            let ending = ending.await;
            let finish = frames.finish(ending, key)?;
            // Reasoning can use up the whole limit before the answer begins.
            if finish == Finish::TokenLimit
                && frames.calls.is_empty()
                && frames.text.trim().is_empty()
            {
                let max_tokens = request.settings.max_tokens;
                return Err(Error::CutOff { max_tokens });
            }

            let text = match (&shape, frames.calls.as_slice()) {
                (None, []) => frames.text,
                _ if finish == Finish::TokenLimit => frames.text,
                (Some(shape), []) => shape.unwrap(frames.text),
                (Some(shape), [call]) => shape.read_call(call),
                (_, calls) => return Err(failure::unwanted(calls, key)),
            };
            let text = if shape.is_some() {
                let text = key.hide_in_json(&text);
                show(&text);
                text
            } else {
                show(screen.held());
                key.hide_in_reply(&text)
            };
            Ok(Reply {
                text,
                finish,
                prompt_tokens: frames.prompt_tokens,
                reply_tokens: frames.reply_tokens,
            })
        })
    }
}

//! A model on a server, as a backend. The client is `genai`.

mod dialect;
mod exchange;
mod failure;
mod frames;
mod key;
mod protocol;
mod shape;
mod thinking;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use genai::Client;
use url::Url;

use self::dialect::Dialect;
use self::frames::{Frame, Frames};
pub(super) use self::key::Key;
pub(super) use self::protocol::Protocol;
use self::shape::Shape;
use self::thinking::Thinking;
use super::{Backend, Error, Finish, Format, Reply, Request, ToolCall};

/// Where a model is, and how to reach it.
pub(super) struct Address {
    /// The URL that takes chat requests in OpenAI's protocol, or the root of another API.
    pub url: Url,
    pub protocol: Protocol,
    pub model: String,
    pub key: Key,
    /// The longest wait for the next part of a reply.
    pub timeout: Duration,
}

pub(super) struct Server {
    address: Address,
    client: Client,
    dialect: Mutex<Dialect>,
    omits_opening_tag: AtomicBool,
}

impl Server {
    pub(super) fn new(address: Address) -> Result<Self, Error> {
        let client = Client::builder()
            .build()
            .map_err(|error| failure::from_client(&error, &address))?;
        Ok(Self {
            address,
            client,
            dialect: Mutex::default(),
            omits_opening_tag: AtomicBool::new(false),
        })
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The client drops the text of an `error:` line. With no stream, the same error comes as a status.
    async fn ask_for_error(
        &self,
        mut request: Request,
        shape: Option<&Shape>,
    ) -> Result<(), Error> {
        // A reply would be thrown away.
        request.settings.max_tokens = 1;
        let options = protocol::options(&self.address, &request, shape, *self.dialect());
        let target = protocol::target(&self.address);
        let conversation = protocol::conversation(&request);
        let reply = self.client.exec_chat(target, conversation, Some(&options));
        match tokio::time::timeout(self.address.timeout, reply).await {
            Ok(Err(error)) if error.status().is_some() => {
                Err(failure::from_client(&error, &self.address))
            }
            _ => Ok(()),
        }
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
            let conversation = protocol::conversation(request);
            let options = protocol::options(&self.address, request, shape, tried);
            let pass_on = |frame| {
                began |= !matches!(frame, Frame::Blank);
                on_frame(frame);
            };
            let ending = exchange::run(&self.client, &self.address, conversation, options, pass_on);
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
}

impl Backend for Server {
    fn is_on_server(&self) -> bool {
        true
    }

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

            let thinking = Thinking::new(self.omits_opening_tag.load(Relaxed));
            let (mut frames, mut screen) = (Frames::new(thinking), key.screen());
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
            let mut ending = ending.await;
            if ending.is_ok() && frames.may_hide_an_error() {
                ending = self.ask_for_error(request.clone(), shape.as_ref()).await;
            }
            let finish = frames.finish(ending, key)?;
            let was_unopened = frames.thinking.trim(&mut frames.text);
            self.omits_opening_tag.store(was_unopened, Relaxed);

            let mut calls = Vec::new();
            let text = match (&shape, frames.calls.as_slice()) {
                (None, []) => frames.text,
                _ if finish == Finish::TokenLimit => frames.text,
                _ if matches!(request.format, Format::Tools(_)) => {
                    calls = tidy(frames.calls, request.messages.len(), key);
                    frames.text
                }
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
                calls,
                finish,
                prompt_tokens: frames.prompt_tokens,
                reply_tokens: frames.reply_tokens,
            })
        })
    }
}

/// Gives each call an id of its own, which some servers do not, and keeps the key out of it.
fn tidy(mut calls: Vec<ToolCall>, turn: usize, key: &Key) -> Vec<ToolCall> {
    let mut ids = HashSet::new();
    for (number, call) in calls.iter_mut().enumerate() {
        if call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = format!("call_{turn}_{number}");
        }
        call.name = key.hide_in_reply(&call.name);
        call.arguments = key.hide_in_json(&call.arguments);
    }
    calls
}

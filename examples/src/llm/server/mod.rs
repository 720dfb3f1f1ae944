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
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::json;
use tokio::sync::mpsc;
use url::Url;

use self::dialect::Dialect;
use self::frames::Frames;
pub(super) use self::key::Key;
use self::shape::Shape;
use super::{Backend, Error, Finish, Message, Reply, Request, Role};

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
            .map_err(|error| failure::from_client(&error, &address))?;
        Ok(Self {
            address,
            client,
            dialect: Mutex::default(),
        })
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Spells everything out, so that `genai` guesses no vendor, and reads no vendor's key.
    fn target(&self) -> ServiceTarget {
        let Address {
            url, model, key, ..
        } = &self.address;
        ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            auth: AuthData::RequestOverride {
                url: url.to_string(),
                headers: key.headers(),
            },
            // `genai` reads options into a name, such as an effort into `mistral-medium`. The
            // padding stops that, and `options` sends the real name.
            model: ModelIden::new(AdapterKind::OpenAI, format!("openai::{model}.")),
        }
    }

    /// The seed is left out: some servers refuse one, and none promises the same reply for it.
    fn options(&self, request: &Request, shape: Option<&Shape>, dialect: Dialect) -> ChatOptions {
        let mut body = json!({ "model": self.address.model });
        let mut max_tokens = u32::try_from(request.settings.max_tokens).unwrap_or(u32::MAX);
        if let Some(shape) = shape {
            if !dialect.refuses_response_format {
                body["response_format"] = shape.response_format();
            }
            max_tokens = max_tokens.saturating_add(shape.extra_tokens());
        }
        let mut options = ChatOptions::default().with_capture_usage(true);
        if !dialect.refuses_temperature {
            options = options.with_temperature(request.settings.temperature);
        }
        if dialect.refuses_max_tokens {
            body["max_completion_tokens"] = max_tokens.into();
        } else {
            options = options.with_max_tokens(max_tokens);
        }
        options.with_extra_body(body)
    }

    /// Sends `request`, and again without each part of it that the server refuses.
    async fn negotiate(
        &self,
        request: &Request,
        shape: Option<&Shape>,
        mut on_frame: impl FnMut(&str),
    ) -> Result<(), Error> {
        loop {
            let (tried, mut began) = (*self.dialect(), false);
            let options = self.options(request, shape, tried);
            let ending = self.exchange(request.messages.clone(), options, |frame| {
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
    async fn exchange(
        &self,
        messages: Vec<Message>,
        options: ChatOptions,
        mut on_frame: impl FnMut(&str),
    ) -> Result<(), Error> {
        let failed = |error| failure::from_client(&error, &self.address);
        let (sender, mut frames) = mpsc::unbounded_channel();
        let options = options.with_raw_frame_fn(move |_, frame| {
            // A keep-alive has no data, and is no sign of progress.
            if !frame.data.is_empty() {
                let _ = sender.send(frame.data.to_owned());
            }
        });
        let chat = ChatRequest::new(messages.into_iter().map(chat_message).collect());
        let response = self
            .client
            .exec_chat_stream(self.target(), chat, Some(&options));
        let mut events = response.await.map_err(failed)?.stream;

        let ending = loop {
            tokio::select! {
                biased;
                Some(frame) = frames.recv() => on_frame(&frame),
                event = events.next() => match event {
                    Some(Ok(_)) => {}
                    // `genai` takes `"error": null` for an error.
                    Some(Err(genai::Error::ChatResponse { body, .. })) if body.is_null() => {}
                    Some(Err(error)) => break Err(failed(error)),
                    None => break Ok(()),
                },
                () = tokio::time::sleep(self.address.timeout) => {
                    break Err(Error::Stalled(self.address.timeout));
                }
            }
        };
        while let Ok(frame) = frames.try_recv() {
            on_frame(&frame);
        }
        ending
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

fn chat_message(message: Message) -> ChatMessage {
    match message.role {
        Role::System => ChatMessage::system(message.text),
        Role::User => ChatMessage::user(message.text),
        Role::Assistant => ChatMessage::assistant(message.text),
    }
}

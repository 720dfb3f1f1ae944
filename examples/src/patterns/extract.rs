//! Structured output: a text becomes a Rust value, and a reply that does not fit is sent back.

use std::marker::PhantomData;

use pocketflow::prelude::*;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::llm::{self, Format, Llm, Message, Request};

/// Asks for a `T` until one fits, or `max_tries` replies have not.
pub fn extract<T: Extract>(llm: Llm, max_tries: usize) -> impl Node<Extraction<T>, Outcome> {
    let ask = Ask {
        llm,
        wanted: PhantomData,
        schema: schemars::schema_for!(T).to_value(),
    };
    let check = move |extraction: &mut Extraction<T>| extraction.check(max_tries);
    flow! {
        ask >> check;
        check - "retry" >> ask;
        check - "fits" >> return Outcome::Extracted;
        check - "give_up" >> return Outcome::GaveUp;
    }
}

/// A type that can be extracted. The model sees its schema, doc comments included.
pub trait Extract: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// Texts, each with its JSON. A small model follows these better than any rule.
    const EXAMPLES: &[(&str, &str)] = &[];

    /// Checks what a schema cannot, such as that `text` bears the value out. The model is told the error.
    fn verify(&self, _text: &str) -> Result<(), String> {
        Ok(())
    }
}

/// How an extraction ended.
#[derive(Action, Debug, PartialEq)]
pub enum Outcome {
    /// [`Extraction::value`] holds the result.
    Extracted,
    /// No reply fitted.
    GaveUp,
}

/// A text, and what has been made of it.
#[derive(Debug)]
pub struct Extraction<T> {
    /// The text to read.
    pub text: String,
    /// The value, once a reply has fitted.
    pub value: Option<T>,
    /// The replies that did not fit, oldest first.
    pub misfits: Vec<Misfit>,
    reply: Option<Result<Value, Misfit>>,
}

/// A reply that did not fit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Misfit {
    /// What the model wrote, unless it was cut off.
    pub reply: Option<String>,
    /// What is wrong with it.
    pub reason: String,
}

impl Misfit {
    fn of(reply: impl ToString, reason: String) -> Self {
        let reply = Some(reply.to_string());
        Self { reply, reason }
    }
}

#[derive(Action)]
enum Checked {
    Fits,
    Retry,
    GiveUp,
}

impl<T: Extract> Extraction<T> {
    /// An extraction that has not begun.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            value: None,
            misfits: Vec::new(),
            reply: None,
        }
    }

    fn check(&mut self, max_tries: usize) -> Checked {
        let reply = self.reply.take().expect("`ask` comes before `check`");
        let convert = |json| {
            self.convert(&json)
                .map_err(|reason| Misfit::of(json, reason))
        };
        match reply.and_then(convert) {
            Ok(value) => self.value = Some(value),
            Err(misfit) => self.misfits.push(misfit),
        }
        match self.value {
            Some(_) => Checked::Fits,
            None if self.misfits.len() < max_tries => Checked::Retry,
            None => Checked::GiveUp,
        }
    }

    /// The schema goes first: it names every field at fault, and has ranges that serde ignores.
    fn convert(&self, json: &Value) -> Result<T, String> {
        let schema = schemars::schema_for!(T);
        let validator = jsonschema::validator_for(schema.as_value())
            .map_err(|error| format!("the schema is not valid: {error}"))?;
        let faults: Vec<String> = validator
            .iter_errors(json)
            .map(|error| match error.instance_path().as_str() {
                "" => error.to_string(),
                path => format!("{path}: {error}"),
            })
            .collect();
        if !faults.is_empty() {
            return Err(faults.join("; "));
        }
        let value = T::deserialize(json).map_err(|error| error.to_string())?;
        value.verify(&self.text)?;
        Ok(value)
    }
}

struct Ask<T> {
    llm: Llm,
    wanted: PhantomData<T>,
    schema: Value,
}

// These tries are for calls that fail. They all get the same input, so a reply that needs a
// reason goes round the flow's loop instead.
#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl<T: Extract> Ask<T> {
    fn prep(&self, extraction: &Extraction<T>) -> Request {
        // A small model would copy this address into its reply.
        let mut schema = self.schema.clone();
        if let Some(keywords) = schema.as_object_mut() {
            keywords.remove("$schema");
        }
        let mut messages = vec![Message::system(format!(
            "Extract data from the user's text, copying it exactly. Use null for what the \
                 text does not give. Reply with JSON that fits this schema: {schema}"
        ))];
        for &(text, json) in T::EXAMPLES {
            messages.extend([Message::user(text), Message::assistant(json)]);
        }
        messages.push(Message::user(&extraction.text));
        if let Some(Misfit { reply, reason }) = extraction.misfits.last() {
            messages.extend([
                Message::assistant(reply.as_deref().unwrap_or("(cut off)")),
                Message::user(format!(
                    "That does not fit: {reason}. Reply with corrected JSON."
                )),
            ]);
        }
        let request = self
            .llm
            .request(messages, Format::Json(self.schema.clone()));
        request.on_try(extraction.misfits.len() as u32 + 1)
    }

    async fn exec(
        &self,
        request: &Request,
        cx: &NodeContext,
    ) -> Result<Result<Value, Misfit>, llm::Error> {
        match self.llm.paid_by(cx).send_for_json(request.clone()).await {
            Ok(json) => Ok(Ok(json)),
            Err(llm::Error::Invalid { reply, reason }) => Ok(Err(Misfit::of(reply, reason))),
            Err(error @ llm::Error::CutOff { .. }) => Ok(Err(Misfit {
                reply: None,
                reason: error.to_string(),
            })),
            Err(error) => Err(error),
        }
    }

    fn post(extraction: &mut Extraction<T>, reply: Result<Value, Misfit>) {
        extraction.reply = Some(reply);
    }
}

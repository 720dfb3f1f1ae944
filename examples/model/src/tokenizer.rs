//! Turns text and conversations into tokens, and tokens back into text.

use std::fs;
use std::path::Path;
#[cfg(feature = "formats")]
use std::sync::OnceLock;

use serde_json::Value;

use super::background::Caller;
use super::files::{Files, read_json};
#[cfg(feature = "formats")]
use super::guide::Grammars;
use super::{Error, Message, PromptSize, Role};

/// The model was trained on conversations that all begin with a system message.
const DEFAULT_INSTRUCTIONS: &str = "You are a helpful assistant.";

pub(super) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    start_of_text: Option<u32>,
    start_of_message: u32,
    end_of_message: u32,
    end_of_text: Option<u32>,
    longest_token_bytes: usize,
    /// Built on first use, since plain text has no need of it.
    #[cfg(feature = "formats")]
    grammars: OnceLock<anyhow::Result<Grammars>>,
}

impl Tokenizer {
    pub(super) fn load(path: &Path, start_of_text: Option<&str>) -> Result<Self, Error> {
        let inner = read(path)?;
        let control_token = |name| {
            let missing = || Error::load(path, format!("it lacks the ChatML token {name}"));
            inner.token_to_id(name).ok_or_else(missing)
        };
        Ok(Self {
            start_of_text: start_of_text.map(control_token).transpose()?,
            start_of_message: control_token("<|im_start|>")?,
            end_of_message: control_token("<|im_end|>")?,
            end_of_text: inner.token_to_id("<|endoftext|>"),
            longest_token_bytes: inner
                .get_vocab(true)
                .keys()
                .map(String::len)
                .fold(1, usize::max),
            #[cfg(feature = "formats")]
            grammars: OnceLock::new(),
            inner,
        })
    }

    /// The conversation in ChatML, up to where the assistant's next message begins.
    pub(super) fn prompt(&self, messages: &[Message]) -> Result<Vec<u32>, Error> {
        let has_instructions = messages
            .first()
            .is_some_and(|first| first.role == Role::System);
        let instructions = (!has_instructions).then(|| Message::system(DEFAULT_INSTRUCTIONS));
        let mut tokens = Vec::from_iter(self.start_of_text);
        for message in instructions.iter().chain(messages) {
            tokens.extend(self.open_message(message.role, &message.text)?);
            tokens.push(self.end_of_message);
            tokens.extend(self.encode("\n")?);
        }
        tokens.extend(self.open_message(Role::Assistant, "")?);
        Ok(tokens)
    }

    pub(super) fn prompt_within(
        &self,
        messages: &[Message],
        room: usize,
    ) -> Result<Vec<u32>, Error> {
        let too_long = |size| Err(Error::PromptTooLong { size, room });
        let bytes: usize = messages.iter().map(|message| message.text.len()).sum();
        if bytes / self.longest_token_bytes > room {
            return too_long(PromptSize::Bytes(bytes));
        }
        let tokens = self.prompt(messages)?;
        if tokens.len() > room {
            return too_long(PromptSize::Tokens(tokens.len()));
        }
        Ok(tokens)
    }

    /// Counts a slice at a time, since encoding takes far more memory than the text itself.
    pub(super) fn count(&self, mut text: &str, caller: &Caller) -> Result<usize, Error> {
        const SLICE_BYTES: usize = 16 * 1024;
        let mut tokens = 0;
        while !text.is_empty() {
            caller.still_waiting()?;
            // No token runs from a word into the white space after it, so the sum is exact.
            let end_of_word = text
                .as_bytes()
                .windows(2)
                .skip(SLICE_BYTES)
                .position(|pair| pair[0].is_ascii_alphanumeric() && pair[1].is_ascii_whitespace());
            let (slice, rest) =
                text.split_at(end_of_word.map_or(text.len(), |at| SLICE_BYTES + at + 1));
            tokens += self.encode(slice)?.len();
            text = rest;
        }
        Ok(tokens)
    }

    #[cfg(feature = "formats")]
    pub(super) fn grammars(&self) -> Result<&Grammars, Error> {
        let build = || Grammars::new(&self.inner, self.end_of_message);
        let grammars = self.grammars.get_or_init(build).as_ref();
        grammars.map_err(|error| Error::format(format!("its tokenizer is not supported: {error}")))
    }

    pub(super) fn ends_reply(&self, token: u32) -> bool {
        token == self.end_of_message
            || token == self.start_of_message
            || Some(token) == self.end_of_text
    }

    /// The text of a reply so far, without a last character whose bytes have not all come yet.
    pub(super) fn decode_whole_characters(&self, tokens: &[u32]) -> Result<String, Error> {
        let text = self.inner.decode(tokens, false).map_err(Error::compute)?;
        Ok(text
            .trim_end_matches(char::REPLACEMENT_CHARACTER)
            .to_owned())
    }

    fn open_message(&self, role: Role, text: &str) -> Result<Vec<u32>, Error> {
        let role = match role {
            Role::System => "system",
            Role::User | Role::Tool => "user",
            Role::Assistant => "assistant",
        };
        let mut tokens = vec![self.start_of_message];
        tokens.extend(self.encode(&format!("{role}\n{text}"))?);
        Ok(tokens)
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>, Error> {
        let encoding = self
            .inner
            .encode_fast(text, false)
            .map_err(Error::compute)?;
        Ok(encoding.get_ids().to_vec())
    }
}

/// A tokenizer that takes all of a text as it is. Control tokens must be added by number.
pub(super) fn read(path: &Path) -> Result<tokenizers::Tokenizer, Error> {
    let failed = |error| Error::load(path, error);
    let mut tokenizer = tokenizers::Tokenizer::from_file(path).map_err(failed)?;
    tokenizer.set_encode_special_tokens(true);
    // A tokenizer's file may ask for either, and both would change the text silently.
    tokenizer.with_padding(None);
    tokenizer.with_truncation(None).map_err(failed)?;
    Ok(tokenizer)
}

/// Checks that a model was trained on ChatML prompts. Its vocabulary cannot tell: a base model has
/// the same control tokens, and answers with noise.
///
/// Gives the token that the model's template puts before the first message, if there is one.
pub(super) async fn check_template(files: Files<'_>) -> Result<Option<String>, Error> {
    let mut path = files.get("tokenizer_config.json").await?;
    let config: Value = read_json(&path)?;
    let template = match &config["chat_template"] {
        Value::Null => {
            let missing = || Error::load(&path, "it has no chat template; use an instruct model");
            let found = files.find(&["chat_template.jinja"]).await?;
            path = found.ok_or_else(missing)?;
            fs::read_to_string(&path).map_err(|error| Error::load(&path, error))?
        }
        // It is one template, or a list of them.
        template => template.to_string(),
    };
    let has = |text| template.contains(text);
    if !has("<|im_start|>") || !has("<|im_end|>") || has("<|im_sep|>") {
        let cause = "its chat template is not ChatML; run it on a server, and set LLM_BASE_URL";
        return Err(Error::load(&path, cause));
    }
    let token = &config["bos_token"];
    let token = token.as_str().or(token["content"].as_str());
    Ok(token
        .filter(|&token| has("bos_token") || (token != "<|im_start|>" && has(token)))
        .map(str::to_owned))
}

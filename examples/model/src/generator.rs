//! Runs the network: reads a prompt, then picks one token after another.

use std::mem;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use candle_core::Tensor;

use super::background::Caller;
use super::config::Config;
use super::network::{Network, Reading};
use super::progress::Progress;
use super::tokenizer::Tokenizer;
use super::weights::Weights;
use super::{Error, Finish, Reply};

/// A prompt is read this many tokens at a time, which bounds memory and the time it takes to stop.
const STEP_TOKENS: usize = 64;

/// Gets a score for every token, and chooses the next.
pub(super) type Picker = Box<dyn FnMut(Vec<f32>) -> Result<u32, Error>>;

pub(super) struct Generator {
    pub network: Network,
    /// Reading takes longer than replying, and a retry or a chat's next turn begins the same way.
    last_prompt: Mutex<Reading>,
}

impl Generator {
    pub(super) fn load(
        config: Config,
        weights: &[PathBuf],
        caller: &Caller,
    ) -> Result<Self, Error> {
        let _progress = Progress::start("Loading the model");
        Ok(Self {
            network: Network::load(config, &Weights::open(weights)?, caller)?,
            last_prompt: Mutex::default(),
        })
    }

    pub(super) fn reply(
        &self,
        tokenizer: &Tokenizer,
        prompt: &[u32],
        max_tokens: usize,
        mut pick: Picker,
        caller: &Caller,
        mut on_text: impl FnMut(&str),
    ) -> Result<Reply, Error> {
        let mut reading = mem::take(&mut *self.last_prompt());
        let mut last = self.read_prompt(&mut reading, prompt, caller)?;
        let (mut tokens, mut text) = (Vec::new(), String::new());
        let finish = loop {
            let token = pick(self.network.scores(&last).map_err(Error::compute)?)?;
            if tokenizer.ends_reply(token) {
                break Finish::Complete;
            }
            if tokens.len() == max_tokens {
                break Finish::TokenLimit;
            }
            tokens.push(token);
            let so_far = tokenizer.decode_whole_characters(&tokens)?;
            if let Some(piece) = so_far.strip_prefix(&text).filter(|piece| !piece.is_empty()) {
                on_text(piece);
                text = so_far;
            }
            last = self.read(&mut reading, &[token], caller)?;
        };
        reading.tokens.truncate(prompt.len());
        *self.last_prompt() = reading;
        Ok(Reply {
            calls: Vec::new(),
            text,
            finish,
            prompt_tokens: prompt.len(),
            reply_tokens: tokens.len(),
        })
    }

    fn read_prompt(
        &self,
        reading: &mut Reading,
        prompt: &[u32],
        caller: &Caller,
    ) -> Result<Tensor, Error> {
        // Only whole steps are reused, so the arithmetic is the same with and without reuse.
        let pairs = reading.tokens.iter().zip(&prompt[..prompt.len() - 1]);
        let shared = pairs.take_while(|(old, new)| old == new).count();
        reading.tokens.truncate(shared / STEP_TOKENS * STEP_TOKENS);
        let progress = Progress::start("Reading the prompt");
        loop {
            let rest = &prompt[reading.tokens.len()..];
            progress.show(format!(
                "{} of {} tokens",
                reading.tokens.len(),
                prompt.len()
            ));
            let last = self.read(reading, &rest[..rest.len().min(STEP_TOKENS)], caller)?;
            if reading.tokens.len() == prompt.len() {
                return Ok(last);
            }
        }
    }

    fn read(
        &self,
        reading: &mut Reading,
        tokens: &[u32],
        caller: &Caller,
    ) -> Result<Tensor, Error> {
        caller.still_waiting()?;
        self.network.read(reading, tokens).map_err(Error::compute)
    }

    fn last_prompt(&self) -> MutexGuard<'_, Reading> {
        self.last_prompt
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

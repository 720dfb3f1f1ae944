//! Runs the network: reads a prompt, then picks one token after another.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use candle_core::{DType, Device, Tensor};
use candle_transformers::generation::{LogitsProcessor, Sampling};
use candle_transformers::models::llama::{Cache, Config, Llama};

use super::background::Caller;
use super::guide::Guide;
use super::tokenizer::Tokenizer;
use super::{Error, Finish, Reply, Settings, network};

/// A prompt is read this many tokens at a time, which bounds memory and the time it takes to stop.
const STEP_TOKENS: usize = 128;

/// Sampling keeps to this many of the likeliest tokens; a small model derails on the rest.
const CANDIDATE_TOKENS: usize = 40;

pub(super) struct Generator {
    network: Llama,
    context_tokens: usize,
    blank: Reading,
    /// Reading takes longer than replying, and a retry or a chat's next turn begins the same way.
    last_prompt: Mutex<Reading>,
}

/// Some tokens, and the network's state after them. Clones share the tensors.
#[derive(Clone)]
struct Reading {
    tokens: Vec<u32>,
    cache: Cache,
}

impl Generator {
    pub(super) fn load(config: &Config, weights: &[PathBuf]) -> Result<Self, Error> {
        let network = network::load(weights, config)?;
        let blank = Reading {
            tokens: Vec::new(),
            cache: Cache::new(true, DType::F32, config, &Device::Cpu).map_err(Error::compute)?,
        };
        Ok(Self {
            network,
            context_tokens: config.max_position_embeddings,
            last_prompt: Mutex::new(blank.clone()),
            blank,
        })
    }

    pub(super) fn context_tokens(&self) -> usize {
        self.context_tokens
    }

    pub(super) fn reply(
        &self,
        tokenizer: &Tokenizer,
        prompt: &[u32],
        settings: Settings,
        mut guide: Option<Guide>,
        caller: &Caller,
        mut on_text: impl FnMut(&str),
    ) -> Result<Reply, Error> {
        let mut sampler = sampler(settings);
        let (mut reading, mut scores) = self.read_prompt(prompt, caller)?;
        let (mut tokens, mut text) = (Vec::new(), String::new());
        let finish = loop {
            let token = match &mut guide {
                Some(guide) => guide.next(&scores, &mut sampler).map_err(Error::format)?,
                None => sampler.sample(&scores).map_err(Error::compute)?,
            };
            if tokenizer.ends_reply(token) {
                break Finish::Complete;
            }
            if tokens.len() == settings.max_tokens {
                break Finish::TokenLimit;
            }
            tokens.push(token);
            let so_far = tokenizer.decode_whole_characters(&tokens)?;
            if let Some(piece) = so_far.strip_prefix(&text).filter(|piece| !piece.is_empty()) {
                on_text(piece);
                text = so_far;
            }
            scores = self.read(&mut reading, &[token], caller)?;
        };
        Ok(Reply {
            text,
            finish,
            prompt_tokens: prompt.len(),
            reply_tokens: tokens.len(),
        })
    }

    fn read_prompt(&self, prompt: &[u32], caller: &Caller) -> Result<(Reading, Tensor), Error> {
        // Only whole steps are remembered, so the arithmetic is the same with and without reuse.
        let (whole_steps, last_step) =
            prompt.split_at((prompt.len() - 1) / STEP_TOKENS * STEP_TOKENS);
        let mut reading = self.last_prompt().clone();
        if !whole_steps.starts_with(&reading.tokens) {
            reading = self.blank.clone();
        }
        for step in whole_steps[reading.tokens.len()..].chunks(STEP_TOKENS) {
            self.read(&mut reading, step, caller)?;
        }
        *self.last_prompt() = reading.clone();
        let scores = self.read(&mut reading, last_step, caller)?;
        Ok((reading, scores))
    }

    /// Reads more tokens, and scores every token that could come next.
    fn read(
        &self,
        reading: &mut Reading,
        tokens: &[u32],
        caller: &Caller,
    ) -> Result<Tensor, Error> {
        caller.still_waiting()?;
        let position = reading.tokens.len();
        reading.tokens.extend(tokens);
        Tensor::from_slice(tokens, (1, tokens.len()), &Device::Cpu)
            .and_then(|input| self.network.forward(&input, position, &mut reading.cache))
            .and_then(|scores| scores.squeeze(0))
            .map_err(Error::compute)
    }

    fn last_prompt(&self) -> MutexGuard<'_, Reading> {
        self.last_prompt
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn sampler(settings: Settings) -> LogitsProcessor {
    // Dividing the scores by a smaller temperature could overflow.
    let sampling = if settings.temperature > 1e-6 {
        Sampling::TopK {
            k: CANDIDATE_TOKENS,
            temperature: settings.temperature,
        }
    } else {
        Sampling::ArgMax
    };
    LogitsProcessor::from_sampling(settings.seed, sampling)
}

//! Turns text into vectors, for a search by meaning.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::Tokenizer;

use super::background::{self, Caller};
use super::files::read_json;
use super::{Error, Hub, tokenizer};

/// The model is meant for 256 tokens at a time, two of which mark the start and the end.
const WINDOW_TOKENS: usize = 254;

/// The model that embeds texts. It knows English.
pub struct Encoder {
    tokenizer: Tokenizer,
    network: BertModel,
    start: u32,
    end: u32,
}

impl Encoder {
    /// Its name on the Hugging Face hub.
    pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Loads the model, downloading it on first use.
    pub async fn load() -> Result<Arc<Self>, Error> {
        let hub = Hub::from_env();
        let config = hub.fetch(Self::NAME, "config.json").await?;
        let vocabulary = hub.fetch(Self::NAME, "tokenizer.json").await?;
        let weights = hub.fetch(Self::NAME, "model.safetensors").await?;
        background::run(move |_| {
            let network = read_network(&weights, &read_json(&config)?);
            let network = network.map_err(|error| Error::load(&weights, error))?;
            let tokenizer = tokenizer::read(&vocabulary)?;
            let marker = |name| {
                let missing = || Error::load(&vocabulary, format!("it lacks {name}"));
                tokenizer.token_to_id(name).ok_or_else(missing)
            };
            Ok(Arc::new(Self {
                start: marker("[CLS]")?,
                end: marker("[SEP]")?,
                tokenizer,
                network,
            }))
        })
        .await
    }

    /// A vector of length 1 for the whole text. Texts that are alike have a high dot product.
    pub async fn embed(self: Arc<Self>, text: &str) -> Result<Vec<f32>, Error> {
        let text = text.to_owned();
        background::run(move |caller| self.mean(&text, caller)).await
    }

    /// The mean over all tokens. A long text is read in several windows, so none of it is lost.
    fn mean(&self, text: &str, caller: &Caller) -> Result<Vec<f32>, Error> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(Error::compute)?;
        let tokens = encoding.get_ids();
        // Windows of one size, so that the last is not a few tokens without context.
        let windows = tokens.len().div_ceil(WINDOW_TOKENS).max(1);
        let mut sums = Vec::new();
        for window in 0..windows {
            caller.still_waiting()?;
            let edge = |window| window * tokens.len() / windows;
            let sum = self.sum(&tokens[edge(window)..edge(window + 1)]);
            sums.push(sum.map_err(Error::compute)?);
        }
        direction(&sums).map_err(Error::compute)
    }

    fn sum(&self, tokens: &[u32]) -> candle_core::Result<Tensor> {
        let marked = [&[self.start], tokens, &[self.end]].concat();
        let input = Tensor::new(marked, &Device::Cpu)?.unsqueeze(0)?;
        let output = self.network.forward(&input, &input.zeros_like()?, None)?;
        output.sum(1)
    }
}

/// The total of the vectors, scaled to length 1.
fn direction(vectors: &[Tensor]) -> candle_core::Result<Vec<f32>> {
    let total = Tensor::cat(vectors, 0)?.sum(0)?;
    let length = total.sqr()?.sum_all()?.sqrt()?;
    total.broadcast_div(&length)?.to_vec1()
}

fn read_network(path: &Path, config: &Config) -> anyhow::Result<BertModel> {
    let weights = VarBuilder::from_buffered_safetensors(fs::read(path)?, DType::F32, &Device::Cpu)?;
    Ok(BertModel::load(weights, config)?)
}

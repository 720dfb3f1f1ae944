//! Turns text into vectors, for a search by meaning.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use futures_util::future::BoxFuture;
use tokenizers::Tokenizer;
use tokio::sync::OnceCell;

use super::Error;
use crate::model::background::{self, Caller};
use crate::model::{self, download};

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The model is meant for 256 tokens at a time, two of which mark the start and the end.
const WINDOW_TOKENS: usize = 254;

/// Where vectors come from: [`MiniLm`], or a script in a test.
pub trait Embedder: Send + Sync {
    /// The model's name. Only vectors of one model can be compared.
    fn name(&self) -> &str;

    /// A vector of length 1 for the whole text. Texts that are alike have a high dot product.
    fn embed<'a>(&'a self, text: &'a str) -> BoxFuture<'a, Result<Vec<f32>, Error>>;
}

/// `all-MiniLM-L6-v2`, which knows English. It is downloaded and loaded on its first call, and runs
/// in this process even when replies come from a server.
#[derive(Default)]
pub struct MiniLm(OnceCell<Arc<Encoder>>);

impl Embedder for MiniLm {
    fn name(&self) -> &str {
        MODEL
    }

    fn embed<'a>(&'a self, text: &'a str) -> BoxFuture<'a, Result<Vec<f32>, Error>> {
        Box::pin(async move {
            let encoder = self.0.get_or_try_init(Encoder::load).await?.clone();
            let text = text.to_owned();
            Ok(background::run(move |caller| encoder.embed(&text, caller)).await?)
        })
    }
}

struct Encoder {
    tokenizer: Tokenizer,
    network: BertModel,
    start: u32,
    end: u32,
}

impl Encoder {
    async fn load() -> Result<Arc<Self>, model::Error> {
        let hub = download::connect(MODEL)?;
        let config = download::fetch(&hub, MODEL, "config.json").await?;
        let vocabulary = download::fetch(&hub, MODEL, "tokenizer.json").await?;
        let weights = download::fetch(&hub, MODEL, "model.safetensors").await?;
        background::run(move |_| {
            let config = read(&config, |bytes| Ok(serde_json::from_slice(&bytes)?))?;
            let network = read(&weights, |bytes| parse_network(bytes, &config))?;
            let tokenizer = read(&vocabulary, parse_tokenizer)?;
            let marker = |name| {
                let missing = || model::Error::load(&vocabulary, format!("it lacks {name}"));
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

    /// The mean over all tokens. A long text is read in several windows, so none of it is lost.
    fn embed(&self, text: &str, caller: &Caller) -> Result<Vec<f32>, model::Error> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(model::Error::compute)?;
        let tokens = encoding.get_ids();
        // Windows of one size, so that the last is not a few tokens without context.
        let windows = tokens.len().div_ceil(WINDOW_TOKENS).max(1);
        let mut sums = Vec::new();
        for window in 0..windows {
            caller.still_waiting()?;
            let edge = |window| window * tokens.len() / windows;
            let sum = self.sum(&tokens[edge(window)..edge(window + 1)]);
            sums.push(sum.map_err(model::Error::compute)?);
        }
        direction(&sums).map_err(model::Error::compute)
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

fn read<T>(
    path: &Path,
    parse: impl FnOnce(Vec<u8>) -> anyhow::Result<T>,
) -> Result<T, model::Error> {
    let bytes = fs::read(path).map_err(|error| model::Error::load(path, error))?;
    parse(bytes).map_err(|error| model::Error::load(path, error))
}

fn parse_network(bytes: Vec<u8>, config: &Config) -> anyhow::Result<BertModel> {
    let weights = VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)?;
    Ok(BertModel::load(weights, config)?)
}

fn parse_tokenizer(bytes: Vec<u8>) -> anyhow::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_bytes(bytes).map_err(anyhow::Error::msg)?;
    // Text that spells a marker stays text.
    tokenizer.set_encode_special_tokens(true);
    // The file asks to pad and to cut every text to 128 tokens.
    tokenizer.with_padding(None);
    tokenizer
        .with_truncation(None)
        .map_err(anyhow::Error::msg)?;
    Ok(tokenizer)
}

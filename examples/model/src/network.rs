//! The Llama network. `candle-transformers` has one, but it takes only floats or a GGUF file.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use rayon::prelude::*;

use super::Error;
use super::background::Caller;
use super::config::Config;
use super::matrix::Matrix;
use super::memory::Memory;
use super::weights::Weights;

pub(super) struct Network {
    config: Config,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
    /// Without one, the embeddings serve.
    head: Option<Matrix>,
}

struct Layer {
    attention_norm: Tensor,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    feed_norm: Tensor,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// What the network has read. Shorten `tokens` to make it forget.
#[derive(Default)]
pub(super) struct Reading {
    pub tokens: Vec<u32>,
    /// For each layer, the keys and the values of those tokens.
    memory: Vec<[Memory; 2]>,
}

/// Where some tokens stand, in the forms that attention needs.
struct Places {
    first: usize,
    cosines: Tensor,
    sines: Tensor,
    /// Keeps each token from seeing later ones.
    mask: Tensor,
}

impl Network {
    pub(super) fn load(
        config: Config,
        weights: &Weights,
        caller: &Caller,
    ) -> std::result::Result<Self, Error> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let queries = config.head_size() * config.num_attention_heads;
        let keys = config.head_size() * config.key_heads();
        let matrix = |name: &str, shape: [usize; 2]| {
            caller.still_waiting()?;
            Matrix::new(weights.get(name, &shape)?).map_err(Error::compute)
        };
        let layer = |number| {
            let part = |part| format!("model.layers.{number}.{part}");
            Ok(Layer {
                attention_norm: weights.get(&part("input_layernorm"), &[width])?,
                query: matrix(&part("self_attn.q_proj"), [queries, width])?,
                key: matrix(&part("self_attn.k_proj"), [keys, width])?,
                value: matrix(&part("self_attn.v_proj"), [keys, width])?,
                output: matrix(&part("self_attn.o_proj"), [width, queries])?,
                feed_norm: weights.get(&part("post_attention_layernorm"), &[width])?,
                gate: matrix(&part("mlp.gate_proj"), [inner, width])?,
                up: matrix(&part("mlp.up_proj"), [inner, width])?,
                down: matrix(&part("mlp.down_proj"), [width, inner])?,
            })
        };
        let vocabulary = |name| matrix(name, [config.vocab_size, width]);
        let has_head = config.tie_word_embeddings != Some(true);
        // The largest matrices come first, while there is most room for their floats.
        let embeddings = vocabulary("model.embed_tokens")?;
        let head = has_head.then(|| vocabulary("lm_head")).transpose()?;
        let layers = (0..config.num_hidden_layers).into_par_iter().map(layer);
        Ok(Self {
            embeddings,
            head,
            layers: layers.collect::<std::result::Result<_, Error>>()?,
            norm: weights.get("model.norm", &[width])?,
            config,
        })
    }

    pub(super) fn context_tokens(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Reads more tokens, and gives what it makes of the last, for [`Self::scores`].
    pub(super) fn read(&self, reading: &mut Reading, tokens: &[u32]) -> Result<Tensor> {
        let places = self.places(reading.tokens.len(), tokens.len())?;
        let norm = |input: &Tensor, weight| rms_norm(input, weight, self.config.rms_norm_eps);
        reading
            .memory
            .resize_with(self.layers.len(), Default::default);
        let mut hidden = self.embeddings.rows(tokens)?;
        for (layer, memory) in self.layers.iter().zip(&mut reading.memory) {
            let input = norm(&hidden, &layer.attention_norm)?;
            hidden = (hidden + self.attend(layer, &input, &places, memory)?)?;
            let input = norm(&hidden, &layer.feed_norm)?;
            let gated = (layer.gate.apply(&input)?.silu()? * layer.up.apply(&input)?)?;
            hidden = (hidden + layer.down.apply(&gated)?)?;
        }
        reading.tokens.extend(tokens);
        norm(&hidden.narrow(0, tokens.len() - 1, 1)?, &self.norm)
    }

    /// A score for every token that could come next.
    pub(super) fn scores(&self, last: &Tensor) -> Result<Vec<f32>> {
        let head = self.head.as_ref().unwrap_or(&self.embeddings);
        head.apply(last)?.squeeze(0)?.to_vec1()
    }

    fn attend(
        &self,
        layer: &Layer,
        input: &Tensor,
        places: &Places,
        [keys, values]: &mut [Memory; 2],
    ) -> Result<Tensor> {
        let (tokens, size) = (input.dim(0)?, self.config.head_size());
        let by_head = |matrix: &Matrix| {
            let heads = matrix.apply(input)?.reshape((tokens, (), size))?;
            heads.transpose(0, 1)?.contiguous()
        };
        let turned = |matrix| {
            rope(
                &by_head(matrix)?.unsqueeze(0)?,
                &places.cosines,
                &places.sines,
            )?
            .squeeze(0)
        };
        keys.write(places.first, &turned(&layer.key)?)?;
        values.write(places.first, &by_head(&layer.value)?)?;

        // The heads that share a key head are stacked, so that its memory need not be repeated.
        let (key_heads, known) = (self.config.key_heads(), places.first + tokens);
        let queries = turned(&layer.query)?.reshape((key_heads, (), size))?;
        let likeness = keys.compare(&(queries / (size as f64).sqrt())?)?;
        let visible = likeness
            .reshape(((), tokens, known))?
            .broadcast_add(&places.mask)?;
        let shares = softmax_last_dim(&visible)?.reshape((key_heads, (), known))?;
        let heads = values.blend(&shares)?.reshape(((), tokens, size))?;
        layer
            .output
            .apply(&heads.transpose(0, 1)?.reshape((tokens, ()))?)
    }

    fn places(&self, first: usize, count: usize) -> Result<Places> {
        let known = first + count;
        let numbers = |from: usize| {
            Tensor::arange(from as u32, known as u32, &Device::Cpu)?.to_dtype(DType::F32)
        };
        let own = numbers(first)?.unsqueeze(1)?;
        let angles = own.broadcast_mul(&Tensor::new(self.config.turns(), &Device::Cpu)?)?;
        let is_later = numbers(0)?.broadcast_gt(&own)?.to_dtype(DType::F32)?;
        Ok(Places {
            first,
            cosines: angles.cos()?,
            sines: angles.sin()?,
            mask: (is_later * -1e30)?,
        })
    }
}

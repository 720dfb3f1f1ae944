//! Reads a network's `config.json`, and refuses one that would be computed wrongly.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Error;
use super::files::read_json;

/// The fields have the file's names.
#[derive(Clone, Deserialize)]
pub(super) struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub vocab_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    pub rms_norm_eps: f32,
    pub max_position_embeddings: usize,
    pub tie_word_embeddings: Option<bool>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Stretch>,
}

/// How Llama 3 slows its long waves, to reach past the context that it was first trained on.
#[derive(Clone, Deserialize)]
struct Stretch {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl Config {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        Self::check(read_json(path)?).map_err(|error| Error::load(path, error))
    }

    fn check(json: Map<String, Value>) -> anyhow::Result<Self> {
        let mut json = Value::Object(json);
        let architecture = &json["model_type"];
        ensure!(
            architecture == "llama",
            "its model_type is {architecture}, not \"llama\""
        );
        // The network takes these for granted.
        for (name, usual) in [
            ("attention_bias", json!(false)),
            ("mlp_bias", json!(false)),
            ("hidden_act", json!("silu")),
            ("quantization_config", Value::Null),
        ] {
            let value = &json[name];
            ensure!(
                value.is_null() || *value == usual,
                "its {name} is {value}, which is not supported"
            );
        }
        // Newer files keep these together.
        if let rope @ Value::Object(_) = json["rope_parameters"].clone() {
            if let Some(theta) = rope.get("rope_theta") {
                json["rope_theta"] = theta.clone();
            }
            json["rope_scaling"] = rope;
        }
        let scaling = &json["rope_scaling"];
        if scaling["rope_type"] == "default" {
            json["rope_scaling"] = Value::Null;
        } else {
            ensure!(
                scaling.is_null() || scaling["rope_type"] == "llama3",
                "its rope_scaling is {scaling}, which is not supported"
            );
        }
        let config: Self = serde_json::from_value(json)?;
        ensure!(
            config.key_heads() > 0
                && config.num_attention_heads > 0
                && config
                    .num_attention_heads
                    .is_multiple_of(config.key_heads()),
            "its num_attention_heads is not a multiple of its num_key_value_heads"
        );
        Ok(config)
    }

    pub(super) fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(super) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// The angle by which each pair of a head's numbers turns from one token to the next.
    pub(super) fn turns(&self) -> Vec<f32> {
        let (base, size) = (self.rope_theta.unwrap_or(10_000.0), self.head_size());
        let turn = |pair: usize| {
            let turn = base.powf(-2.0 * pair as f32 / size as f32);
            let stretch = self.rope_scaling.as_ref();
            stretch.map_or(turn, |stretch| stretch.apply(turn))
        };
        (0..size / 2).map(turn).collect()
    }
}

impl Stretch {
    fn apply(&self, turn: f32) -> f32 {
        let waves = self.original_max_position_embeddings * turn / TAU;
        let kept = (waves - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor);
        let kept = kept.clamp(0.0, 1.0);
        turn * (kept + (1.0 - kept) / self.factor)
    }
}

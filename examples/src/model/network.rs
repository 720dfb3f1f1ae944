//! Loads a network, and refuses one that would be computed wrongly.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use candle_core::{DType, Device, safetensors};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Config, Llama, LlamaConfig};
use serde_json::{Map, Value, json};

use super::Error;
use super::files::read_json;

pub(super) fn read_config(path: &Path) -> Result<Config, Error> {
    config(read_json(path)?).map_err(|error| Error::load(path, error))
}

fn config(json: Map<String, Value>) -> anyhow::Result<Config> {
    let mut json = Value::Object(json);
    let architecture = &json["model_type"];
    ensure!(
        architecture == "llama",
        "its model_type is {architecture}, not \"llama\""
    );
    // candle takes these for granted.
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
    // Newer files keep these together, where candle would not look.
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
    Ok(serde_json::from_value::<LlamaConfig>(json)?.into_config(false))
}

pub(super) fn load(shards: &[PathBuf], config: &Config) -> Result<Llama, Error> {
    let mut tensors = HashMap::new();
    for path in shards {
        let shard = safetensors::load(path, &Device::Cpu);
        tensors.extend(shard.map_err(|error| Error::load(path, error))?);
    }
    let whole = match shards {
        [file] => file,
        _ => shards[0].parent().unwrap_or(&shards[0]),
    };
    // `Llama::load` panics on a layer that is missing or has the wrong shape.
    for layer in 0..config.num_hidden_layers {
        for (part, shape) in layer_parts(config) {
            let name = format!("model.layers.{layer}.{part}.weight");
            let cause = match tensors.get(&name) {
                Some(tensor) if tensor.dims() == shape => continue,
                Some(_) => format!("its {name} does not have the shape that config.json gives"),
                None => format!("it lacks {name}"),
            };
            return Err(Error::load(whole, cause));
        }
    }
    let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    Llama::load(weights, config).map_err(|error| Error::load(whole, error))
}

fn layer_parts(config: &Config) -> [(&'static str, Vec<usize>); 9] {
    let (width, inner) = (config.hidden_size, config.intermediate_size);
    let head = width.checked_div(config.num_attention_heads).unwrap_or(0);
    let queries = head * config.num_attention_heads;
    let keys = head * config.num_key_value_heads;
    [
        ("input_layernorm", vec![width]),
        ("post_attention_layernorm", vec![width]),
        ("self_attn.q_proj", vec![queries, width]),
        ("self_attn.k_proj", vec![keys, width]),
        ("self_attn.v_proj", vec![keys, width]),
        ("self_attn.o_proj", vec![width, queries]),
        ("mlp.gate_proj", vec![inner, width]),
        ("mlp.up_proj", vec![inner, width]),
        ("mlp.down_proj", vec![width, inner]),
    ]
}

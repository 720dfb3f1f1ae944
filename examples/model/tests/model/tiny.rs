//! Tiny models of the real architecture, with one token per byte.

use std::collections::HashMap;
use std::fs;

use candle_core::{Device, Tensor};
use pocketflow_model::Model;
use serde_json::json;
use tempfile::TempDir;

pub const CONTEXT_TOKENS: usize = 1024;

const CONTROL_TOKENS: [&str; 2] = ["<|im_start|>", "<|im_end|>"];
const END_OF_MESSAGE: usize = 257;
const VOCABULARY: usize = 258;
const WIDTH: usize = 264;

/// A model that always says `text`, in which no byte may come twice.
pub async fn reciting(text: &str) -> Model {
    Model::from_folder(reciting_folder(text).path())
        .await
        .unwrap()
}

/// Every prompt ends with a newline, and each token's embedding selects the token after it.
pub fn reciting_folder(text: &str) -> TempDir {
    let bytes = "\n".bytes().chain(text.bytes()).map(usize::from);
    let tokens: Vec<_> = bytes.chain([END_OF_MESSAGE]).collect();
    folder(|name, row, column| match name {
        "model.embed_tokens" => f32::from(row == column),
        "lm_head" => f32::from(tokens.windows(2).any(|pair| pair == [column, row])),
        _ => 0.0,
    })
}

/// The same model, with its weights in two files and an index.
pub fn sharded_folder(text: &str) -> TempDir {
    let folder = reciting_folder(text);
    let whole = folder.path().join("model.safetensors");
    let tensors = candle_core::safetensors::load(&whole, &Device::Cpu).unwrap();
    fs::remove_file(whole).unwrap();
    let (layers, rest): (HashMap<_, _>, _) = tensors
        .into_iter()
        .partition(|(name, _)| name.contains("layers"));
    let mut index = HashMap::new();
    for (file, shard) in [("1.safetensors", layers), ("2.safetensors", rest)] {
        candle_core::safetensors::save(&shard, folder.path().join(file)).unwrap();
        index.extend(shard.into_keys().map(|name| (name, file)));
    }
    let index = json!({ "weight_map": index }).to_string();
    fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
    folder
}

/// A model that likes the bytes of `text` best, in that order, whatever came before.
pub async fn preferring(text: &str) -> Model {
    let folder = folder(|name, row, _| match name {
        "model.embed_tokens" => 1.0,
        "lm_head" => {
            let rank = text.bytes().position(|byte| usize::from(byte) == row);
            rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f32)
        }
        _ => 0.0,
    });
    Model::from_folder(folder.path()).await.unwrap()
}

/// A model whose letters depend on the whole prompt, and that never ends its reply.
pub async fn babbling() -> Model {
    Model::from_folder(babbling_folder().path()).await.unwrap()
}

pub fn babbling_folder() -> TempDir {
    let mut state = 1_u64;
    folder(|name, row, _| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        let is_letter = u8::try_from(row).is_ok_and(|byte| byte.is_ascii_alphabetic());
        match name {
            "lm_head" if !is_letter => 0.0,
            _ => f32::from(state.to_be_bytes()[0]) / 256.0 - 0.5,
        }
    })
}

fn folder(mut weight: impl FnMut(&str, usize, usize) -> f32) -> TempDir {
    let mut tensors = HashMap::new();
    for (name, rows, columns) in [
        ("model.embed_tokens", VOCABULARY, WIDTH),
        ("model.layers.0.self_attn.q_proj", WIDTH, WIDTH),
        ("model.layers.0.self_attn.k_proj", WIDTH, WIDTH),
        ("model.layers.0.self_attn.v_proj", WIDTH, WIDTH),
        ("model.layers.0.self_attn.o_proj", WIDTH, WIDTH),
        ("model.layers.0.mlp.gate_proj", 4, WIDTH),
        ("model.layers.0.mlp.up_proj", 4, WIDTH),
        ("model.layers.0.mlp.down_proj", WIDTH, 4),
        ("lm_head", VOCABULARY, WIDTH),
    ] {
        let values = (0..rows * columns).map(|at| weight(name, at / columns, at % columns));
        let tensor = Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu);
        tensors.insert(format!("{name}.weight"), tensor.unwrap());
    }
    for name in [
        "norm",
        "layers.0.input_layernorm",
        "layers.0.post_attention_layernorm",
    ] {
        let ones = Tensor::new(&[1_f32; WIDTH], &Device::Cpu);
        tensors.insert(format!("model.{name}.weight"), ones.unwrap());
    }
    let config = json!({
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": 4,
        "vocab_size": VOCABULARY,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "rms_norm_eps": 1e-5,
        "max_position_embeddings": CONTEXT_TOKENS,
    });

    let folder = tempfile::tempdir().unwrap();
    candle_core::safetensors::save(&tensors, folder.path().join("model.safetensors")).unwrap();
    let template = json!({
        "bos_token": "<|im_start|>",
        "chat_template": "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}",
    });
    for (name, json) in [
        ("config.json", config),
        ("tokenizer_config.json", template),
        ("tokenizer.json", tokenizer()),
    ] {
        fs::write(folder.path().join(name), json.to_string()).unwrap();
    }
    folder
}

fn tokenizer() -> serde_json::Value {
    // A byte-level vocabulary spells unprintable bytes with the characters from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let vocabulary: HashMap<char, u8> = (0..=u8::MAX)
        .map(|byte| match byte {
            b'!'..=b'~' | 0xa1..=0xac | 0xae.. => (char::from(byte), byte),
            _ => (stand_ins.next().unwrap(), byte),
        })
        .collect();
    let control_tokens = CONTROL_TOKENS.iter().zip(256..).map(|(content, id)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let byte_level =
        json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    json!({
        "added_tokens": control_tokens.collect::<Vec<_>>(),
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": { "type": "BPE", "vocab": vocabulary, "merges": [] },
    })
}

"""Converts a SmolLM2 model on the hub for llama.cpp: to_gguf.py OWNER/NAME OUTPUT."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

CHATML = (
    "{% for m in messages %}"
    "{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def tensors(path):
    """Reads safetensors by hand, since NumPy has no bfloat16."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"error: {name} is {entry['dtype']}, and only BF16 is read")
        first, last = entry["data_offsets"]
        halves = np.frombuffer(data[start + first : start + last], "<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weights, heads):
    """llama.cpp rotates neighbouring rows of a head, where the hub's layout pairs its halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_network(out, config, path):
    layers = config["num_hidden_layers"]
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    out.add_block_count(layers)
    out.add_head_count(heads)
    out.add_head_count_kv(key_heads)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weights in tensors(path):
        if "q_proj" in name:
            weights = interleave(weights, heads)
        elif "k_proj" in name:
            weights = interleave(weights, key_heads)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        name = names.get_name(name, try_suffixes=[".weight"])
        out.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def add_tokenizer(out, config, tokenizer):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType["CONTROL" if t in control else "NORMAL"] for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(CHATML)


def main(model, output):
    def fetch(name):
        return Path(hf_hub_download(model, name))

    config = json.loads(fetch("config.json").read_bytes())
    out = gguf.GGUFWriter(output, "llama")
    add_network(out, config, fetch("model.safetensors"))
    add_tokenizer(out, config, json.loads(fetch("tokenizer.json").read_bytes()))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

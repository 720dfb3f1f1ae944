use std::fs;

use pocketflow_model::{Error, Model};
use serde_json::json;

use crate::{ask, assert_fails, tiny};

async fn error_after_edit(file: &str, from: &str, to: &str) -> String {
    let folder = tiny::reciting_folder("ok");
    let path = folder.path().join(file);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    Model::from_folder(folder.path())
        .await
        .unwrap_err()
        .to_string()
}

#[tokio::test]
async fn a_missing_or_damaged_file_is_named() {
    for file in [
        "config.json",
        "tokenizer_config.json",
        "tokenizer.json",
        "model.safetensors",
    ] {
        let folder = tiny::reciting_folder("ok");
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();

        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        assert_fails(Model::from_folder(folder.path()).await, file);
        fs::remove_file(&path).unwrap();
        assert_fails(Model::from_folder(folder.path()).await, file);
    }
}

#[tokio::test]
async fn another_kind_of_model_is_refused() {
    let (config, template) = ("config.json", "tokenizer_config.json");
    let no_bert = r#"its model_type is "bert", not "llama""#;
    let no_token = "it lacks the ChatML token <|im_start|>";
    let no_chatml = "its chat template is not ChatML; run it on a server, and set LLM_BASE_URL";
    let no_layer = "it lacks model.layers.1.input_layernorm.weight";
    let no_shape = "does not have the shape that config.json gives";
    for (file, from, to, expected) in [
        (config, "llama", "bert", no_bert),
        (config, "ers\":1", "ers\":2", no_layer),
        (config, "size\":4", "size\":8", no_shape),
        ("tokenizer.json", "<|im_start|>", "[INST]", no_token),
        (template, "<|im_end|>", "[/INST]", no_chatml),
        (template, "role }}", "role }}<|im_sep|>", no_chatml),
    ] {
        let error = error_after_edit(file, from, to).await;
        assert!(error.ends_with(expected), "{error}");
    }
}

#[tokio::test]
async fn settings_that_would_be_ignored_are_refused() {
    for (name, value) in [
        ("attention_bias", "true"),
        ("hidden_act", r#""gelu""#),
        ("quantization_config", r#"{"bits":4}"#),
        ("rope_scaling", r#"{"type":"linear"}"#),
    ] {
        let error = error_after_edit("config.json", "{", &format!(r#"{{"{name}":{value},"#)).await;
        let expected = format!("its {name} is {value}, which is not supported");
        assert!(error.ends_with(&expected), "{error}");
    }
}

#[tokio::test]
async fn both_spellings_of_the_position_settings_give_the_same_model() {
    let say = async |setting: &str| {
        let folder = tiny::babbling_folder();
        let path = folder.path().join("config.json");
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, config.replace('{', &format!("{{{setting}"))).unwrap();
        let model = Model::from_folder(folder.path()).await.unwrap();
        ask(&model, "Hi", 10).await.text
    };
    let old = say(r#""rope_theta":5,"#).await;
    let new = say(r#""rope_parameters":{"rope_type":"default","rope_theta":5},"#).await;
    assert_eq!(old, new);
    assert_ne!(old, say("").await);
}

#[tokio::test]
async fn a_template_may_have_a_file_of_its_own_and_ask_for_a_first_token() {
    let folder = tiny::reciting_folder("ok");
    let config = json!({ "bos_token": { "content": "<|im_end|>" } }).to_string();
    fs::write(folder.path().join("tokenizer_config.json"), config).unwrap();
    assert_fails(Model::from_folder(folder.path()).await, "no chat template");

    let template = "{{ bos_token }}<|im_start|>{{ message }}<|im_end|>";
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    let with = Model::from_folder(folder.path()).await.unwrap();
    let without = tiny::reciting("ok").await;
    assert_eq!(
        with.count_prompt_tokens(&[]).await.unwrap(),
        without.count_prompt_tokens(&[]).await.unwrap() + 1,
    );
}

#[tokio::test]
async fn a_shard_that_is_missing_or_elsewhere_is_named() {
    let folder = tiny::sharded_folder("ok");
    fs::remove_file(folder.path().join("2.safetensors")).unwrap();
    assert_fails(Model::from_folder(folder.path()).await, "2.safetensors");

    let index = json!({ "weight_map": { "lm_head.weight": "../1.safetensors" } }).to_string();
    fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
    let expected = r#""../1.safetensors" is not a file beside it"#;
    let error = Model::from_folder(folder.path()).await.unwrap_err();
    assert!(error.to_string().ends_with(expected), "{error}");
}

#[tokio::test]
async fn a_name_may_be_a_folder_of_whole_or_sharded_weights() {
    for folder in [tiny::reciting_folder("ok"), tiny::sharded_folder("ok")] {
        let model = Model::named(folder.path().to_str().unwrap()).await.unwrap();
        assert_eq!(ask(&model, "Hi", 9).await.text, "ok");
    }
}

#[tokio::test]
async fn a_name_that_is_no_folder_and_cannot_be_on_the_hub_is_refused() {
    for name in [
        "",
        "gpt-4o",
        "./missing",
        "/missing/model",
        "a/b/c",
        "src/lib.rs",
    ] {
        let error = Model::named(name).await.unwrap_err();
        assert!(matches!(error, Error::UnknownName(_)), "{error}");
    }
}

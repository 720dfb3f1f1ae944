use std::fs;

use pocketflow_examples::model::Model;

use crate::tiny;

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
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = tiny::reciting_folder("ok");
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();

        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        let damaged = Model::from_folder(folder.path()).await.unwrap_err();
        assert!(damaged.to_string().contains(file), "{damaged}");

        fs::remove_file(&path).unwrap();
        let missing = Model::from_folder(folder.path()).await.unwrap_err();
        assert!(missing.to_string().contains(file), "{missing}");
    }
}

#[tokio::test]
async fn another_architecture_is_refused() {
    let error = error_after_edit("config.json", "llama", "bert").await;
    assert!(
        error.ends_with(r#"its model_type is "bert", not "llama""#),
        "{error}"
    );
}

#[tokio::test]
async fn another_chat_format_is_refused() {
    let error = error_after_edit("tokenizer.json", "<|im_start|>", "[INST]").await;
    assert!(
        error.ends_with("it lacks the ChatML token <|im_start|>"),
        "{error}"
    );
}

#[tokio::test]
async fn weights_with_too_few_layers_are_refused() {
    let error = error_after_edit("config.json", r#"layers":1"#, r#"layers":2"#).await;
    assert!(error.ends_with("it lacks layer 1"), "{error}");
}

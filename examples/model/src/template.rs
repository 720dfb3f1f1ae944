//! Checks that a model was trained on the ChatML prompts that it will be given.
//!
//! Its vocabulary cannot tell: a base model has the same control tokens, and answers with noise.

use std::fs;

use serde_json::Value;

use super::Error;
use super::files::{Files, read_json};

/// Gives the token that the model's template puts before the first message, if there is one.
pub(super) async fn check(files: Files<'_>) -> Result<Option<String>, Error> {
    let mut path = files.get("tokenizer_config.json").await?;
    let config: Value = read_json(&path)?;
    let template = match &config["chat_template"] {
        Value::Null => {
            let missing = || Error::load(&path, "it has no chat template; use an instruct model");
            let found = files.find(&["chat_template.jinja"]).await?;
            path = found.ok_or_else(missing)?;
            fs::read_to_string(&path).map_err(|error| Error::load(&path, error))?
        }
        // It is one template, or a list of them.
        template => template.to_string(),
    };
    let has = |text| template.contains(text);
    if !has("<|im_start|>") || !has("<|im_end|>") || has("<|im_sep|>") {
        let cause = "its chat template is not ChatML; run it on a server, and set LLM_BASE_URL";
        return Err(Error::load(&path, cause));
    }
    let token = &config["bos_token"];
    let token = token.as_str().or(token["content"].as_str());
    Ok(token
        .filter(|&token| has("bos_token") || (token != "<|im_start|>" && has(token)))
        .map(str::to_owned))
}

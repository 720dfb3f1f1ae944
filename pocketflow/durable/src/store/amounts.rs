//! A run's totals, budget and options as the JSON text that stores keep.

use pocketflow_core::base::Amounts;
use serde_json::Value;

use super::fault::Fault;
use crate::rules::SavedOptions;

/// With no amounts there is no text.
pub(super) fn amounts_to_text(amounts: &Amounts) -> Option<String> {
    (!amounts.is_empty()).then(|| serde_json::json!(amounts).to_string())
}

pub(super) fn amounts_from_text(text: Option<&str>) -> Result<Amounts, Fault> {
    let amounts = text.map_or(Ok(Amounts::new()), serde_json::from_str);
    amounts.map_err(|_| Fault::damaged("a run's spending or budget cannot be read"))
}

pub(super) fn options_to_text(options: &SavedOptions) -> Option<String> {
    let SavedOptions { max_steps, timeout } = options;
    let json = || serde_json::json!({ "max_steps": max_steps, "timeout": timeout }).to_string();
    (!options.is_empty()).then(json)
}

pub(super) fn options_from_text(text: Option<&str>) -> Result<SavedOptions, Fault> {
    let read = |text| {
        let mut json: Value = serde_json::from_str(text)?;
        let mut take = |name| json.get_mut(name).map(Value::take).unwrap_or_default();
        Ok::<_, serde_json::Error>(SavedOptions {
            max_steps: serde_json::from_value(take("max_steps"))?,
            timeout: serde_json::from_value(take("timeout"))?,
        })
    };
    let options = text.map_or(Ok(SavedOptions::default()), read);
    options.map_err(|_| Fault::damaged("a run's options cannot be read"))
}

//! A run's totals, budget and options as the JSON text that stores keep.

use pocketflow_core::base::Amounts;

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
    (!options.is_empty()).then(|| serde_json::json!(options).to_string())
}

pub(super) fn options_from_text(text: Option<&str>) -> Result<SavedOptions, Fault> {
    let options = text.map_or(Ok(SavedOptions::default()), serde_json::from_str);
    options.map_err(|_| Fault::damaged("a run's options cannot be read"))
}

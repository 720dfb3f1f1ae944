//! A run's totals or budget as the JSON text that stores keep.

use pocketflow_core::base::Amounts;

use super::fault::Fault;

/// With no amounts there is no text.
pub(super) fn amounts_to_text(amounts: &Amounts) -> Option<String> {
    (!amounts.is_empty()).then(|| serde_json::json!(amounts).to_string())
}

pub(super) fn amounts_from_text(text: Option<&str>) -> Result<Amounts, Fault> {
    let amounts = text.map_or(Ok(Amounts::new()), serde_json::from_str);
    amounts.map_err(|_| Fault::damaged("a run's spending or budget cannot be read"))
}

//! What is extracted, and how it is checked against its text.

use std::sync::LazyLock;

use pocketflow_examples::patterns::extract::Extract;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)").unwrap());

/// Digits alone may be an order or a date, so a word for phoning must come just before them.
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"\b(?:(?:tele)?phone|tel|mobile|cell|call|ring)\b";
    let link = r"(?:\W{1,3}(?:me|us|him|her|them|number|no|is|on|at)\b){0,3}[\s:.]{0,3}";
    let number = r"[+(]?[0-9](?:[ ().-]{0,2}[0-9]){6,14}";
    Regex::new(&format!("(?i){word}{link}({number})")).unwrap()
});

/// A person's contact details.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Contact {
    #[schemars(length(min = 1, max = 80))]
    pub name: String,
    #[schemars(length(min = 1, max = 254))]
    pub email: Option<String>,
    #[schemars(length(min = 1, max = 40))]
    pub phone: Option<String>,
}

impl Extract for Contact {
    const EXAMPLES: &[(&str, &str)] = &[
        (
            "Ask for Emma Woodhouse (01632 960 114), or send a note to emma@example.org.",
            r#"{"name": "Emma Woodhouse", "email": "emma@example.org", "phone": "01632 960 114"}"#,
        ),
        (
            "Thanks for invoice 7731. Yours, David Copperfield",
            r#"{"name": "David Copperfield", "email": null, "phone": null}"#,
        ),
    ];

    /// Refuses details that the model made up, or left out.
    fn verify(&self, text: &str) -> Result<(), String> {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let squeezed = squeeze(text);
        let fields = [
            (
                "name",
                Some(&self.name),
                char::is_alphabetic as fn(char) -> bool,
            ),
            ("email", self.email.as_ref(), |character| character == '@'),
            ("phone", self.phone.as_ref(), char::is_numeric),
        ];
        let mut faults = Vec::new();
        for (field, value, is_typical) in fields {
            match value {
                Some(value) if !value.contains(is_typical) => {
                    faults.push(format!("{value:?} is no {field}"))
                }
                Some(value) if !squeezed.contains(&squeeze(value)) => {
                    faults.push(format!("the {field} {value:?} is not in the text"));
                }
                _ => {}
            }
        }
        if !faults.is_empty() {
            faults.push("use null for an email or phone that the text lacks".into());
        }
        for (field, value, pattern) in [
            ("email", &self.email, &EMAIL),
            ("phone", &self.phone, &PHONE),
        ] {
            if let (None, Some(found)) = (value, pattern.captures(text)) {
                faults.push(format!(
                    "the {field} is null, but the text has {:?}",
                    &found[1]
                ));
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(faults.join("; "))
        }
    }
}

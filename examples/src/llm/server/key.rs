//! The API key, and keeping it out of whatever a server sends back.

use genai::Headers;
use genai::resolver::AuthData;

const HIDDEN: &str = "[LLM_API_KEY]";

/// A shorter key is a stand-in such as `none`, and hiding it would garble ordinary replies.
const SHORTEST_SECRET: usize = 8;

const LONGEST_QUOTE: usize = 400;

/// A key in ASCII, or none. It has no `Debug` or `Display`, so nothing can print it.
pub(in crate::llm) struct Key(pub Option<String>);

impl Key {
    pub(super) fn bearer(&self) -> Headers {
        match &self.0 {
            Some(key) => ("authorization", format!("Bearer {key}")).into(),
            None => Headers::default(),
        }
    }

    pub(super) fn auth(&self) -> AuthData {
        AuthData::from_single(self.0.as_deref().unwrap_or_default())
    }

    /// A server's words, fit for an error: without the key, on one line, and short.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = self
            .0
            .as_deref()
            .map_or(text.to_owned(), |key| hide(text, key));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let line = words.join(" ");
        match line.char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }

    pub(super) fn hide_in_reply(&self, text: &str) -> String {
        self.secret()
            .map_or(text.to_owned(), |key| text.replace(key, HIDDEN))
    }

    /// The same for JSON, where the key may be escaped.
    pub(super) fn hide_in_json(&self, text: &str) -> String {
        self.secret().map_or(text.to_owned(), |key| hide(text, key))
    }

    pub(super) fn screen(&self) -> Screen<'_> {
        Screen {
            key: self.secret(),
            held: String::new(),
        }
    }

    fn secret(&self) -> Option<&str> {
        self.0.as_deref().filter(|key| key.len() >= SHORTEST_SECRET)
    }
}

/// Replaces the key, as it is and as JSON may spell it.
fn hide(text: &str, key: &str) -> String {
    let escaped = key.replace('\\', r"\\").replace('"', r#"\""#);
    let mut spellings = vec![escaped.replace('/', r"\/"), escaped, key.to_owned()];
    spellings.dedup();
    spellings.iter().fold(text.to_owned(), |text, spelling| {
        text.replace(spelling, HIDDEN)
    })
}

/// Hides the key in a text that comes in pieces.
pub(super) struct Screen<'k> {
    key: Option<&'k str>,
    held: String,
}

impl Screen<'_> {
    /// What can be shown now. An ending that may be the start of the key is held back.
    pub(super) fn pass(&mut self, piece: &str) -> String {
        let Some(key) = self.key else {
            return piece.to_owned();
        };
        let mut text = (std::mem::take(&mut self.held) + piece).replace(key, HIDDEN);
        if let Some(length) = (1..key.len()).rfind(|&length| text.ends_with(&key[..length])) {
            self.held = text.split_off(text.len() - length);
        }
        text
    }

    /// What is still to be shown when the text has ended.
    pub(super) fn held(&self) -> &str {
        &self.held
    }
}

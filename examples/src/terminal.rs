//! Writes a model's or a file's text so that it cannot act on the terminal.

use std::io::{self, Write};

use anyhow::anyhow;

/// Spells out whatever could move the cursor or reverse text. Line feeds and tabs stay.
pub fn plain(text: &str) -> String {
    let mut shown = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            _ if acts(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Whether a terminal might obey a character instead of showing it.
pub fn acts(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes to standard output at once, and adds no line feed.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(plain(text).as_bytes())
        .and_then(|()| out.flush())
        .map_err(|error| anyhow!("cannot write to standard output: {error}"))
}

/// Writes a note on standard error.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "note: {}", plain(text));
}

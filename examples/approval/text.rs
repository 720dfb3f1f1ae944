//! Users' text, made fit for a terminal.

/// Whether a character could move the cursor, start a line or reverse the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes control characters out, as in `\n`.
pub fn plain(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Quotes a word for a POSIX shell, if it needs that.
pub fn shell_word(word: &str) -> String {
    if word
        .chars()
        .all(|character| character.is_alphanumeric() || "-_./".contains(character))
    {
        word.to_owned()
    } else {
        format!("'{}'", plain(word).replace('\'', r"'\''"))
    }
}

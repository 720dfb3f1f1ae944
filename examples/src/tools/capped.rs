//! Keeps output short enough for a prompt.

/// The first `max_bytes` of `text`, followed by a note if there was more.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let (kept, rest) = text.split_at(text.floor_char_boundary(max_bytes));
    format!("{kept}… [{} more bytes cut]", rest.len())
}

/// Lines, up to a number of bytes.
pub(super) struct Capped {
    text: String,
    max_bytes: usize,
}

impl Capped {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            text: String::new(),
            max_bytes,
        }
    }

    /// Whether there was room for `line`. The first is always taken, clipped if it must be.
    #[must_use]
    pub fn push(&mut self, line: &str) -> bool {
        if self.text.is_empty() {
            self.text = clip(line, self.max_bytes);
        } else if self.text.len() + line.len() < self.max_bytes {
            self.text.push('\n');
            self.text.push_str(line);
        } else {
            return false;
        }
        true
    }

    /// The lines so far, and what to do to see the rest.
    pub fn cut(self, advice: &str) -> String {
        format!(
            "{}\n[output cut at {} bytes; {advice}]",
            self.text, self.max_bytes
        )
    }

    pub fn finish(self, if_empty: &str) -> String {
        if self.text.is_empty() {
            if_empty.to_owned()
        } else {
            self.text
        }
    }
}

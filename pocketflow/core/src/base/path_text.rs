//! A node's path as text, such as `research/Fetch`, for events, errors and contexts.

use std::fmt;

const INLINE: usize = 94;

/// Short paths stay off the heap, so that a context or an event costs no allocation.
#[derive(Clone)]
pub enum PathText {
    /// One name, as most paths are, or none.
    Name(&'static str),
    Inline {
        len: u8,
        bytes: [u8; INLINE],
    },
    Heap(String),
}

impl PathText {
    pub fn of(path: impl fmt::Display) -> Self {
        let mut text = Self::default();
        let _ = fmt::Write::write_fmt(&mut text, format_args!("{path}"));
        text
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Inline { len, bytes } => {
                str::from_utf8(&bytes[..usize::from(*len)]).expect("only whole strings are added")
            }
            Self::Heap(text) => text,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Name(""))
    }

    /// Adds a node. A flow that is run directly has no name, and adds nothing.
    pub fn push_name(&mut self, name: &str) {
        if !name.is_empty() && !self.is_empty() {
            self.push("/");
        }
        self.push(name);
    }

    /// Adds the index of a batch's item.
    pub fn push_index(&mut self, index: u64) {
        let _ = fmt::Write::write_fmt(self, format_args!("[{index}]"));
    }

    fn push(&mut self, text: &str) {
        match self {
            _ if text.is_empty() => {}
            &mut Self::Name(name) => {
                *self = Self::Inline {
                    len: 0,
                    bytes: [0; INLINE],
                };
                self.push(name);
                self.push(text);
            }
            Self::Inline { len, bytes } => {
                let start = usize::from(*len);
                if let Some(room) = bytes.get_mut(start..start + text.len()) {
                    room.copy_from_slice(text.as_bytes());
                    *len += text.len() as u8;
                } else {
                    *self = Self::Heap([self.as_str(), text].concat());
                }
            }
            Self::Heap(path) => path.push_str(text),
        }
    }
}

impl fmt::Write for PathText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

impl Default for PathText {
    #[inline]
    fn default() -> Self {
        Self::Name("")
    }
}

impl fmt::Display for PathText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for PathText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

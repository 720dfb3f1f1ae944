//! Reads text files as people save them.

pub mod files;

use std::path::{Path, PathBuf};
use std::{fs, io};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use unicode_normalization::UnicodeNormalization;

use crate::terminal;

/// A file that could not be read as text.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {problem}", path.display())]
pub struct Error {
    /// The file, as the caller named it.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// Why a file could not be read as text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// Nothing is at the path.
    #[error("there is no such file")]
    Missing,
    /// The path names a directory.
    #[error("it is a directory, not a file")]
    Directory,
    /// The file holds no characters.
    #[error("it is empty")]
    Empty,
    /// The file holds nothing but white space.
    #[error("it holds only white space")]
    Blank,
    /// The file is not text, or has the zeros of an encoding that cannot be told from binary data.
    #[error(
        "it is a binary file, or else UTF-32 or UTF-16 with no byte-order mark; save text as UTF-8"
    )]
    Binary,
    /// The file is a PDF document, whose bytes may pass for text.
    #[error("it is a PDF document; export it as plain text first")]
    Pdf,
    /// The file breaks the rules of its own encoding.
    #[error("it is {encoding} text, but line {line} is not valid {encoding}")]
    Damaged {
        /// The encoding of the rest of the file.
        encoding: &'static str,
        /// The first line that is damaged, from 1.
        line: usize,
    },
    /// The operating system refused to read the file.
    #[error(transparent)]
    Io(io::Error),
}

/// Reads a file in UTF-8, or UTF-16 with a byte-order mark. Any other encoding is guessed, and
/// named in a note on standard error.
///
/// The text that comes back is not blank, ends its lines with `\n`, and has its accents composed
/// (NFC). Byte-order marks, terminal colour codes and stray zeros are dropped.
pub fn read(path: impl AsRef<Path>) -> Result<String, Error> {
    let path = path.as_ref();
    let (text, guess) = read_quietly(path)?;
    if let Some(encoding) = guess {
        let path = path.display();
        terminal::note(&format!(
            "{path} is not UTF-8, and is read as {encoding}, which is a guess"
        ));
    }
    Ok(text)
}

/// The same, but gives the name of a guessed encoding in place of the note.
pub fn read_quietly(path: &Path) -> Result<(String, Option<&'static str>), Error> {
    read_text(path).map_err(|problem| Error {
        path: path.to_owned(),
        problem,
    })
}

fn read_text(path: &Path) -> Result<(String, Option<&'static str>), Problem> {
    let bytes = fs::read(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Problem::Missing,
        // Windows reports a directory as "permission denied".
        _ if path.is_dir() => Problem::Directory,
        _ => Problem::Io(error),
    })?;
    if bytes.starts_with(b"%PDF-") {
        return Err(Problem::Pdf);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes, true);
    // A byte-order mark overrides the guess.
    let (raw, encoding, is_damaged) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
    let is_guess = encoding != UTF_8 && Encoding::for_bom(&bytes).is_none();
    let text = normalize(&raw);
    if looks_binary(&raw) || is_guess && raw.contains('\0') {
        Err(Problem::Binary)
    } else if is_damaged {
        let intact = text
            .lines()
            .take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        Err(Problem::Damaged {
            encoding: encoding.name(),
            line: intact.count() + 1,
        })
    } else if text.is_empty() {
        Err(Problem::Empty)
    } else if text.trim().is_empty() {
        Err(Problem::Blank)
    } else {
        Ok((text, is_guess.then(|| encoding.name())))
    }
}

/// Text may hold the bell, backspace, white space, the DOS end-of-file mark and colour codes.
fn looks_binary(text: &str) -> bool {
    let is_odd = |byte: &u8| matches!(byte, 0..=6 | 0x0e..=0x19 | 0x1c..=0x1f);
    text.bytes().filter(is_odd).count() * 100 > text.len()
}

fn normalize(text: &str) -> String {
    const BYTE_ORDER_MARK: char = '\u{feff}';
    const DOS_END_OF_FILE: char = '\u{1a}';
    // Joined files keep their byte-order marks in the middle, and exports pad with zeros.
    console::strip_ansi_codes(text.trim_end_matches(DOS_END_OF_FILE))
        .replace([BYTE_ORDER_MARK, '\0'], "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .nfc()
        .collect()
}

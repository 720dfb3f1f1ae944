//! Listing, searching and reading a folder.

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use regex::RegexBuilder;
use unicode_normalization::UnicodeNormalization;

use super::capped::{Capped, clip};
use super::{Error, Folder};
use crate::text::{self, Problem};

/// How the output of a search that found nothing begins.
pub const NO_MATCHES: &str = "[no matches]";

/// A file is decoded whole, so this bounds memory.
const MAX_FILE_MIB: u64 = 16;

/// How much of a long line a search shows.
const EXCERPT_BYTES: usize = 300;

impl Folder {
    /// The files at or under `path`, one a line. An empty path means the whole folder.
    pub fn list(&self, path: &str) -> Result<String, Error> {
        let (mut output, mut skipped) = (Capped::new(self.max_output), 0);
        for file in self.files(path)? {
            match file {
                Some(file) if output.push(&self.name(&file)) => {}
                Some(_) => return Ok(output.cut("list a subfolder to see more")),
                None => skipped += 1,
            }
        }
        Ok(output.finish("[no files]") + &skipped_note(skipped))
    }

    /// The lines that match `pattern` at or under `path`, as `file:line: text`.
    ///
    /// Case counts only if the pattern has a capital letter. `stop` is asked before each file.
    pub fn search(
        &self,
        pattern: &str,
        path: &str,
        stop: impl Fn() -> bool,
    ) -> Result<String, Error> {
        // Accents are composed, as they are in the text.
        let regex = RegexBuilder::new(&pattern.nfc().collect::<String>())
            .case_insensitive(!pattern.chars().any(char::is_uppercase))
            .build()?;
        let (mut output, mut skipped) = (Capped::new(self.max_output), 0);
        for file in self.files(path)? {
            if stop() {
                return Err(Error::Stopped);
            }
            let Some((Ok(text), name)) = file.map(|file| (read_text(&file), self.name(&file)))
            else {
                skipped += 1;
                continue;
            };
            for (number, line) in (1..).zip(text.lines()) {
                if let Some(found) = regex.find(line)
                    && !output.push(&format!(
                        "{name}:{number}: {}",
                        excerpt(line, found.start())
                    ))
                {
                    return Ok(output.cut("narrow the pattern or the path to see more"));
                }
            }
        }
        Ok(output.finish(NO_MATCHES) + &skipped_note(skipped))
    }

    /// These `lines` of a file, as `line: text`. They count from 1, and may end past the file.
    pub fn read(&self, path: &str, lines: RangeInclusive<usize>) -> Result<String, Error> {
        let text = read_text(&self.resolve(path)?).map_err(|problem| match problem {
            Problem::Missing => Error::Missing(path.into()),
            problem => Error::Read(path.into(), problem),
        })?;
        let total = text.lines().count();
        if total > 0 && (lines.is_empty() || !(1..=total).contains(lines.start())) {
            return Err(Error::Range(total));
        }
        let mut output = Capped::new(self.max_output);
        for (number, line) in (1..).zip(text.lines()) {
            if lines.contains(&number) && !output.push(&format!("{number}: {line}")) {
                return Ok(output.cut(&format!("go on with first_line {number}, of {total} lines")));
            }
        }
        Ok(output.finish("[the file is blank]"))
    }

    /// A name with a line break in it must not pass for two.
    fn name(&self, file: &Path) -> String {
        let name = self.relative(file).to_string_lossy();
        if name.contains(char::is_control) {
            format!("{name:?}")
        } else {
            name.into_owned()
        }
    }
}

fn read_text(file: &Path) -> Result<String, Problem> {
    let refuse = |reason: String| Err(Problem::Io(io::Error::other(reason)));
    if let Ok(metadata) = file.metadata()
        && !metadata.is_dir()
    {
        // Reading a pipe or a device might never end.
        if !metadata.is_file() {
            return refuse("it is not an ordinary file".into());
        }
        if metadata.len() > MAX_FILE_MIB << 20 {
            return refuse(format!("it is larger than {MAX_FILE_MIB} MiB"));
        }
    }
    text::read(file).or_else(|error| match error.problem {
        Problem::Empty | Problem::Blank => Ok(String::new()),
        problem => Err(problem),
    })
}

/// The part of `line` around the byte `at`.
fn excerpt(line: &str, at: usize) -> String {
    match line.floor_char_boundary(at.saturating_sub(EXCERPT_BYTES / 3)) {
        start if start > 0 && line.len() > EXCERPT_BYTES => {
            format!("…{}", clip(&line[start..], EXCERPT_BYTES))
        }
        _ => clip(line, EXCERPT_BYTES),
    }
}

fn skipped_note(skipped: usize) -> String {
    match skipped {
        0 => String::new(),
        _ => format!("\n[skipped {skipped} that cannot be read as text]"),
    }
}

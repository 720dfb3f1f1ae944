//! A recording as a file of JSON Lines: a header, and then a line for each entry.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use pocketflow_core::base::{Json, Key};

use crate::draft::{Draft, Ended};
use crate::line::{Line, LineWriter};

const FORMAT: u64 = 1;
const FORMAT_FIELD: &str = "pocketflow_recording";

pub(crate) fn to_text(graph: Option<&Json>, entries: Vec<Draft>) -> String {
    let mut text = String::new();
    let mut header = LineWriter::new(&mut text);
    header.field(FORMAT_FIELD, Some(FORMAT));
    header.field("entries", Some(entries.len()));
    header.field("graph", graph);
    header.end();
    for entry in entries {
        let mut line = LineWriter::new(&mut text);
        line.draft(&Draft {
            key: None,
            unit: None,
            ..entry
        });
        line.end();
    }
    text
}

/// Gives the graph and the entries, or what is wrong and on which line.
pub(crate) fn from_bytes(bytes: &[u8]) -> Result<(Option<Json>, Vec<Draft>), String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = bytes.split(|&byte| byte == b'\n').zip(1_usize..);
    let mut lines = lines.filter(|(line, _)| !line.trim_ascii().is_empty());
    let (header, mut last) = lines.next().ok_or("line 1: the file is empty")?;
    let (graph, count) = read_header(header).map_err(|cause| format!("line {last}: {cause}"))?;
    let mut entries = Vec::new();
    for (line, number) in lines {
        let entry = match entries.len() < count {
            true => read_entry(line),
            false => Err(format!("the first line counts only {count} entries")),
        };
        entries.push(entry.map_err(|cause| format!("line {number}: {cause}"))?);
        last = number;
    }
    if entries.len() < count {
        let (missing, found) = (last + 1, entries.len());
        return Err(format!(
            "line {missing}: the file is cut short, after {found} of its {count} entries"
        ));
    }
    Ok((graph, entries))
}

fn read_header(line: &[u8]) -> Result<(Option<Json>, usize), String> {
    let header = Line::parse(line)?;
    match header.field::<u64>(FORMAT_FIELD)? {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            return Err(format!(
                "it has format version {newer}, and this pocketflow reads up to version {FORMAT}; use a newer one"
            ));
        }
        _ => return Err("it does not begin a pocketflow recording".to_owned()),
    }
    let count = header.field("entries")?.ok_or("it has no `entries`")?;
    Ok((header.json("graph"), count))
}

fn read_entry(line: &[u8]) -> Result<Draft, String> {
    let line = Line::parse(line)?;
    let mut entry = line.draft()?;
    // An editor or a tool may have spaced or ordered it otherwise.
    entry.input = line.field("input")?.map(Draft::input_text);
    let ended = entry.call.as_ref().map(|call| &call.ended);
    let lacks = match ended {
        _ if entry.path.is_none() => "path",
        _ if entry.began.is_none() => "began",
        Some(Ended::Returned | Ended::FellBack) if entry.output.is_none() => "output",
        _ => return Ok(entry),
    };
    Err(format!("it has no `{lacks}`"))
}

/// Replaces the file whole or not at all, with one that only its owner can read.
pub(crate) fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_file_name(format!(".{}.partial", Key::random()));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = file
        .write_all(text.as_bytes())
        .and_then(|()| file.sync_all());
    drop(file);
    written
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

//! Telling what the user has named, and saying plainly why it cannot be shown.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use pocketflow::__private::inspect::Inspector;

use super::file::RecordingFile;
use super::interface::Source;

const WHICH_FILE: &str =
    "Name the file that your program gives to `Store::open`, or one that `Recording::save` wrote.";
const WHICH_URL: &str =
    "Give the URL that your program gives to `Store::connect`. The inspector creates no store.";

pub fn open(target: &OsStr) -> Result<Box<dyn Source>, String> {
    let url = target
        .to_str()
        .and_then(|url| Some((url, url.split_once("://")?.0)));
    match url {
        Some((url, "postgres" | "postgresql")) => match Inspector::connect(url) {
            Ok(store) => Ok(Box::new(store)),
            Err(error) => Err(format!("{error}\n{WHICH_URL}")),
        },
        // As a path it would be quoted in an error, with its password.
        Some(_) => Err("a URL must begin with postgres:// or postgresql://".into()),
        None => open_file(Path::new(target)).map_err(|error| format!("{error}\n{WHICH_FILE}")),
    }
}

fn open_file(path: &Path) -> Result<Box<dyn Source>, String> {
    let (name, mut start) = (path.display(), Vec::new());
    if path.exists() && !path.is_file() {
        return Err(format!("{name} is not a file"));
    }
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    read.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => format!("there is no file {name}, and the inspector creates none"),
        _ => format!("cannot read {name}: {cause}"),
    })?;
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    Ok(match start.trim_ascii_start().starts_with(b"{") {
        true => Box::new(RecordingFile::load(path)?),
        false => Box::new(Inspector::open(path).map_err(|error| error.to_string())?),
    })
}

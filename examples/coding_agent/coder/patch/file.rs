//! Reads a file exactly as it is, and replaces it all at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{bail, ensure};

/// The run's state holds the file twice.
const MAX_MIB: u64 = 1;

/// The text of a file that may be patched, or `None` if there is no file.
pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    let metadata = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    ensure!(metadata.is_file(), "that is not an ordinary file");
    ensure!(
        metadata.len() <= MAX_MIB << 20,
        "the file is larger than {MAX_MIB} MiB"
    );
    // Renaming over it would succeed.
    ensure!(!metadata.permissions().readonly(), "the file is read-only");
    match String::from_utf8(fs::read(path)?) {
        // Zeros give away UTF-16 that has no byte-order mark.
        Ok(text) if !text.contains('\0') => Ok(Some(text)),
        _ => bail!("the file is not UTF-8 text, so it was left alone"),
    }
}

/// Writes a draft beside `path` and renames it. `key` names the draft, so that a repeat after a
/// crash clears up the last one.
pub fn write(path: &Path, text: &str, key: &str) -> io::Result<()> {
    let folder = path.parent().expect("the path is inside a folder");
    fs::create_dir_all(folder)?;
    let draft = folder.join(format!(".{key}.patch"));
    let _ = fs::remove_file(&draft);
    let written = write_draft(&draft, path, text).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written?;
    // The rename should reach the disk before the store says that it happened. Not every system
    // can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

fn write_draft(draft: &Path, original: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create_new(draft)?;
    if let Ok(metadata) = original.metadata() {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only some users may do this; for the others the file becomes their own.
            let _ = fchown(&file, Some(metadata.uid()), Some(metadata.gid()));
        }
        file.set_permissions(metadata.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_all()
}

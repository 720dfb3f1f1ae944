//! The password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::path::Path;

use super::hosts::{DEFAULT_HOST, Host};

/// The error says why an existing file was not used, which matters only if a password is needed.
pub(super) fn look_up(
    file: &Path,
    host: &Host,
    database: &str,
    user: &str,
) -> Result<Option<String>, String> {
    if !file.is_file() {
        return Ok(None);
    }
    let ignored = |why: &str| format!("the password file {} is ignored: {why}", file.display());
    #[cfg(unix)]
    if fs::metadata(file).is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0)
    {
        return Err(ignored("others have access to it, so run `chmod 600`"));
    }
    let bytes = fs::read(file).map_err(|error| ignored(&error.to_string()))?;
    let name = match host.name.as_str() {
        DEFAULT_HOST => "localhost",
        name => name,
    };
    let port = host.port.to_string();
    Ok(find(
        &String::from_utf8_lossy(&bytes),
        [name, &port, database, user],
    ))
}

/// The password of the first line that matches.
pub(super) fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let mut lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|line| wanted.into_iter().try_fold(line, after_field).map(password))
}

/// What follows the first field, if that is `*` or `wanted`.
fn after_field<'a>(line: &'a str, wanted: &str) -> Option<&'a str> {
    if let Some(rest) = line.strip_prefix("*:") {
        return Some(rest);
    }
    // As in libpq, the colons of an IPv6 address match without their backslashes too.
    let mut rest = line;
    for c in wanted.chars() {
        rest = rest.strip_prefix('\\').unwrap_or(rest).strip_prefix(c)?;
    }
    rest.strip_prefix(':')
}

fn password(field: &str) -> String {
    let (mut password, mut chars) = (String::new(), field.chars());
    while let Some(c) = chars.next().filter(|&c| c != ':') {
        password.push(if c == '\\' {
            chars.next().unwrap_or(c)
        } else {
            c
        });
    }
    password
}

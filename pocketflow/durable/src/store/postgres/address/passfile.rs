//! The password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::path::Path;

use tokio_postgres::Config;

use super::parameters::{DEFAULT_HOST, Host};

/// Gives `config` the file's password for `host`, unless it has one. The error says why an existing
/// file was not used, which matters only if a password is needed.
pub(super) fn fill_in(config: &mut Config, file: &Path, host: &Host) -> Result<(), String> {
    if config.get_password().is_some() || !file.is_file() {
        return Ok(());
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
    let [database, user] = [config.get_dbname(), config.get_user()].map(Option::unwrap_or_default);
    let wanted = [name, &port, database, user];
    if let Some(password) = find(&String::from_utf8_lossy(&bytes), wanted) {
        config.password(password);
    }
    Ok(())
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

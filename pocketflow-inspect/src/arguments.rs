//! The command line.

use std::ffi::OsString;

pub const USAGE: &str = "\
usage: pocketflow-inspect STORE [--port PORT] [--read-only]

Serves a page that shows every step of every run, and prints its address.

  STORE        a SQLite file, a postgres:// URL, or the file of a recording
  --port PORT  the port on 127.0.0.1 (default 7878; 0 picks a free one)
  --read-only  turns off answering, cancelling, forking and all other changes";

const DEFAULT_PORT: u16 = 7878;

pub enum Command {
    Serve(Arguments),
    Help,
    Version,
}

pub struct Arguments {
    pub target: OsString,
    pub port: u16,
    pub is_read_only: bool,
}

impl Command {
    pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let (mut target, mut port, mut is_read_only) = (None, DEFAULT_PORT, false);
        let mistake = |what: &str| format!("{what}\n\n{USAGE}");
        let number = |text: &str| {
            let wrong = |_| mistake("--port takes a number from 0 to 65535");
            text.parse().map_err(wrong)
        };
        while let Some(word) = words.next() {
            match word.to_str().unwrap_or_default() {
                "-h" | "--help" => return Ok(Self::Help),
                "-V" | "--version" => return Ok(Self::Version),
                "--read-only" => is_read_only = true,
                "--port" => port = number(&words.next().unwrap_or_default().to_string_lossy())?,
                option if option.starts_with('-') => match option.split_once('=') {
                    Some(("--port", value)) => port = number(value)?,
                    // The value is not quoted, since it may be a URL with a password.
                    split => {
                        let name = split.map_or(option, |(name, _)| name);
                        return Err(mistake(&format!("there is no option {name}")));
                    }
                },
                _ if target.is_some() => return Err(mistake("name only one store")),
                _ => target = Some(word),
            }
        }
        let target = target.ok_or_else(|| mistake("name a store or a recording"))?;
        Ok(Self::Serve(Arguments {
            target,
            port,
            is_read_only,
        }))
    }
}

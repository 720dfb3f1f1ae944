//! What `psql` takes from its process. It is a value, so that tests can make their own.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Default)]
pub(crate) struct Environment {
    pub(super) variables: BTreeMap<OsString, OsString>,
    pub(super) home: Option<PathBuf>,
    /// The name of the operating system's user.
    pub(super) user: Option<String>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        Self {
            variables: env::vars_os().collect(),
            home: if cfg!(windows) {
                env::var_os("APPDATA").map(PathBuf::from)
            } else {
                env::home_dir()
            },
            user: whoami::username().ok(),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Result<Option<&str>, String> {
        let value = self.variables.get(&OsString::from(name));
        let text = value.map(|value| value.to_str().ok_or(format!("`{name}` is not UTF-8")));
        text.transpose()
    }

    pub(super) fn password_file(&self) -> Option<PathBuf> {
        if cfg!(windows) {
            self.file("pgpass.conf")
        } else {
            Some(self.home.as_ref()?.join(".pgpass"))
        }
    }

    /// The default place of a file such as `root.crt`.
    pub(super) fn file(&self, name: &str) -> Option<PathBuf> {
        let folder = if cfg!(windows) {
            "postgresql"
        } else {
            ".postgresql"
        };
        Some(self.home.as_ref()?.join(folder).join(name))
    }
}

//! Certificates for one test. `openssl` makes them, so that they are shaped like those of real servers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::programs::{program, run};

const NEW_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";

/// A certificate authority. Its files, and those that it issues, last until it is dropped.
pub struct Authority(TempDir);

/// The PEM files of a certificate and its key.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Authority {
    pub fn new(common_name: &str) -> Self {
        Self::with_options(common_name, "")
    }

    /// `options` go to `openssl req -x509`, such as `-addext basicConstraints=CA:FALSE`.
    pub fn with_options(common_name: &str, options: &str) -> Self {
        let authority = Self(TempDir::new().unwrap());
        let request = format!("req -x509 {NEW_KEY} -keyout root.key -out root.crt -subj");
        run(authority
            .openssl(&request)
            .arg(format!("/CN={common_name}"))
            .args(options.split_whitespace()));
        authority
    }

    pub fn certificate(&self) -> PathBuf {
        self.identity().certificate
    }

    /// The authority's own certificate and key, for a server that signs its own certificate.
    pub fn identity(&self) -> Identity {
        Identity {
            certificate: self.0.path().join("root.crt"),
            key: self.0.path().join("root.key"),
        }
    }

    /// `extensions` are lines such as `subjectAltName = DNS:localhost, IP:127.0.0.1`.
    pub fn issue(&self, common_name: &str, extensions: &str) -> Identity {
        self.issue_for_days(common_name, extensions, 2)
    }

    /// With `days` below zero, the certificate has already expired.
    pub fn issue_for_days(&self, common_name: &str, extensions: &str, days: i32) -> Identity {
        let folder = TempDir::new_in(&self.0).unwrap().keep();
        let openssl = |arguments: &str| {
            let mut openssl = self.openssl(arguments);
            openssl.current_dir(&folder);
            openssl
        };
        let request = format!("req -new {NEW_KEY} -keyout key -out request -subj");
        run(openssl(&request).arg(format!("/CN={common_name}")));
        let mut sign = openssl("x509 -req -in request -out certificate -CAcreateserial");
        sign.args(["-CA", "../root.crt", "-CAkey", "../root.key"]);
        if !extensions.is_empty() {
            fs::write(folder.join("extensions"), extensions).unwrap();
            sign.args(["-extfile", "extensions"]);
        }
        run(sign.args(["-days", &days.to_string()]));
        Identity {
            certificate: folder.join("certificate"),
            key: folder.join("key"),
        }
    }

    fn openssl(&self, arguments: &str) -> Command {
        let mut openssl = program("openssl");
        openssl.args(arguments.split(' ')).current_dir(&self.0);
        openssl
    }
}

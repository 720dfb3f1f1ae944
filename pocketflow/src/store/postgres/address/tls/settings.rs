//! What `sslmode` and the other `ssl…` parameters ask for.

use std::sync::Arc;

use rustls::sign::SingleCertAndKey;
use rustls::version::TLS13;
use rustls::{ALL_VERSIONS, ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::files::Files;
use super::verifier::Verifier;
use crate::store::postgres::address::environment::Environment;
use crate::store::postgres::address::hosts::Host;
use crate::store::postgres::address::parameters::Parameters;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

type Versions = &'static [&'static SupportedProtocolVersion];

/// The values of `ssl_min_protocol_version`. rustls has nothing older.
static MINIMUMS: [(&str, Versions); 2] = [("TLSv1.2", ALL_VERSIONS), ("TLSv1.3", &[&TLS13])];

pub(crate) struct Tls {
    mode: Mode,
    files: Files,
    versions: Versions,
}

impl Tls {
    pub(crate) fn new(parameters: &Parameters, environment: &Environment) -> Result<Self, String> {
        let files = Files::new(parameters, environment);
        let mode = match (parameters.choice("sslmode", &MODES)?, files.trusts_system()) {
            (None | Some(Mode::VerifyFull), true) => Mode::VerifyFull,
            // Anyone can get a certificate from a public authority, so only its name tells.
            (Some(_), true) => {
                let complaint = "must be `verify-full` with `sslrootcert=system`";
                return Err(parameters.error("sslmode", complaint));
            }
            (mode, false) => mode.unwrap_or(Mode::Prefer),
        };
        let versions = parameters.choice("ssl_min_protocol_version", &MINIMUMS)?;
        Ok(Self {
            mode,
            files,
            versions: versions.unwrap_or(ALL_VERSIONS),
        })
    }

    /// The ways to connect to `host`, in the order to try.
    pub(crate) fn attempts(&self, host: &Host) -> &'static [SslMode] {
        match self.mode {
            _ if host.is_socket() => &[SslMode::Disable],
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        }
    }

    /// It reads the files each time, so that certificates can be renewed while the program runs.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        // The process's default provider is the application's to choose, and may be absent.
        #[allow(
            deprecated,
            reason = "`ring` lacks only post-quantum keys, and is quick to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = self.files.roots(self.mode >= Mode::VerifyCa)?;
        let verifier = Verifier::new(roots, self.mode == Mode::VerifyFull, &provider);
        let identity = self.files.identity(&provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(self.versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match identity {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        }))
    }
}

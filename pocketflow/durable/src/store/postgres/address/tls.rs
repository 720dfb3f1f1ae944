//! Turns `sslmode` and the other `ssl…` parameters into settings for rustls, which does every check.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor as verify_issuer;
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Host, Parameters};

pub(super) struct Tls {
    mode: String,
    needs_tls_1_3: bool,
    roots: File,
    revocations: File,
    certificate: File,
    key: File,
}

impl Tls {
    pub(super) fn new(parameters: &Parameters) -> Result<Self, String> {
        let mode = match (parameters.text("sslmode"), parameters.text("sslrootcert")) {
            (None | Some("verify-full"), Some("system")) => "verify-full",
            // Anyone can get a certificate from a public authority, so only its name tells.
            (Some(_), Some("system")) => {
                let complaint = "must be `verify-full` with `sslrootcert=system`";
                return Err(parameters.error("sslmode", complaint));
            }
            (mode, _) => mode.unwrap_or("prefer"),
        };
        let folder = if cfg!(windows) { "" } else { "." };
        let file = |key, name| {
            let path = parameters.file(key, &format!("{folder}postgresql/{name}"));
            File { key, path }
        };
        Ok(Self {
            mode: mode.to_owned(),
            needs_tls_1_3: parameters.text("ssl_min_protocol_version") == Some("TLSv1.3"),
            roots: file("sslrootcert", "root.crt"),
            revocations: file("sslcrl", "root.crl"),
            certificate: file("sslcert", "postgresql.crt"),
            key: file("sslkey", "postgresql.key"),
        })
    }

    /// The ways to connect to `host`, in the order to try. `Prefer` alone does without TLS only if
    /// the server offers none, and not if it fails.
    pub(super) fn attempts(&self, host: &Host) -> &'static [SslMode] {
        match self.mode.as_str() {
            _ if host.is_socket() => &[SslMode::Disable],
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        }
    }

    /// It reads the files each time, so that certificates can be renewed while the program runs.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        // The process's default provider is the application's to choose, and may be absent.
        #[allow(deprecated, reason = "`ring` lacks only post-quantum keys")]
        let provider = Arc::new(crypto::ring::default_provider());
        let (roots, identity) = (self.roots()?, self.identity(&provider)?);
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = match self.needs_tls_1_3 {
            true => builder.with_protocol_versions(&[&rustls::version::TLS13]),
            false => builder.with_safe_default_protocol_versions(),
        };
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match roots {
            Some(roots) if self.mode == "verify-full" => builder.with_root_certificates(roots),
            roots => {
                let verifier = Arc::new(AnyName { roots, algorithms });
                builder
                    .dangerous()
                    .with_custom_certificate_verifier(verifier)
            }
        };
        Ok(MakeRustlsConnect::new(match identity {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        }))
    }

    /// If there are any, the server's certificate is checked against them in every mode.
    fn roots(&self) -> Result<Option<RootCertStore>, String> {
        let mut store = RootCertStore::empty();
        if self.roots.path == Path::new("system") {
            store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if store.is_empty() {
                return Err(self.roots.error("the system has no root certificates"));
            }
        } else if self.roots.path.exists() {
            if self.revocations.path.exists() {
                return Err(self.revocations.error("revocation lists are not supported"));
            }
            store.add_parsable_certificates(self.roots.certificates()?);
        } else if self.mode.starts_with("verify") {
            let advice = "there is no such file, so name one or use `sslrootcert=system`";
            return Err(self.roots.error(advice));
        } else {
            return Ok(None);
        }
        Ok(Some(store))
    }

    fn identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
        if !self.certificate.path.exists() {
            return Ok(None);
        }
        let (certificates, key) = (self.certificate.certificates()?, self.key.private_key()?);
        let key = provider.key_provider.load_private_key(key);
        // `CertifiedKey::from_der` would refuse a certificate of version 1, which servers accept.
        let identity = CertifiedKey::new(certificates, key.map_err(|error| self.key.error(error))?);
        if identity.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
            return Err(self.key.error("it is not the key of `sslcert`"));
        }
        Ok(Some(identity))
    }
}

/// The cause and the fix, if rustls has refused a kind of certificate that `psql` may accept.
pub(super) fn advice(error: &Error) -> Option<&'static str> {
    let Error::InvalidCertificate(refusal) = error else {
        return None;
    };
    // rustls has no variant for some of these, and gives only their names.
    let is = |name| format!("{refusal:?}").contains(name);
    Some(if is("UnsupportedCertVersion") {
        "the server's certificate is of X.509 version 1, so issue it again with a `subjectAltName`"
    } else if is("CaUsedAsEndEntity") {
        "the server's certificate is an authority's, so issue it again with \
         `basicConstraints=CA:FALSE` and a `subjectAltName`"
    } else if is("NotValidForName") {
        "a Common Name does not count, so connect by a name in the certificate's `subjectAltName`, \
         or issue it again with this host there, as `DNS:name` or `IP:address`"
    } else if is("InvalidPurpose") {
        "issue the server's certificate again with `extendedKeyUsage=serverAuth`"
    } else if is("UnsupportedSignatureAlgorithm") {
        "issue the server's certificate again, signed with SHA-256 by an RSA, P-256 or P-384 key"
    } else {
        return None;
    })
}

struct File {
    /// The parameter that names it.
    key: &'static str,
    path: PathBuf,
}

impl File {
    fn read(&self) -> Result<Vec<u8>, String> {
        fs::read(&self.path).map_err(|error| self.error(error))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        match CertificateDer::pem_slice_iter(&self.read()?).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(self.error("it must hold certificates in PEM form")),
        }
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, String> {
        #[cfg(unix)]
        if let Ok(metadata) = fs::metadata(&self.path) {
            use std::os::unix::fs::MetadataExt;
            // Root may share a key with a group.
            let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
            if metadata.mode() & forbidden != 0 {
                return Err(self.error("others have access to it, so run `chmod 600`"));
            }
        }
        PrivateKeyDer::from_pem_slice(&self.read()?)
            .map_err(|_| self.error("it must hold a key in PEM form that is not encrypted"))
    }

    fn error(&self, cause: impl Display) -> String {
        format!(
            "cannot use `{}` ({}): {cause}",
            self.key,
            self.path.display()
        )
    }
}

/// The checks of rustls for the modes below `verify-full`: not of the name, and of the issuer only
/// if there are roots. The server must still prove that it has the key, or channel binding is void.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            verify_issuer(&server.try_into()?, roots, chain, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, server, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, server, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

//! Reads the root certificates, and the client's own certificate and key.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::store::postgres::address::environment::Environment;
use crate::store::postgres::address::parameters::Parameters;

type Certificates = Vec<CertificateDer<'static>>;

pub(super) struct Files {
    roots: File,
    revocations: File,
    certificate: File,
    key: File,
}

struct File {
    parameter: &'static str,
    /// It is empty if no file was named and there is no home folder.
    path: PathBuf,
}

impl Files {
    pub(super) fn new(parameters: &Parameters, environment: &Environment) -> Self {
        let file = |parameter, default| {
            let named = parameters.text(parameter).map(PathBuf::from);
            let path = named.or_else(|| environment.file(default));
            let path = path.unwrap_or_default();
            File { parameter, path }
        };
        Self {
            roots: file("sslrootcert", "root.crt"),
            revocations: file("sslcrl", "root.crl"),
            certificate: file("sslcert", "postgresql.crt"),
            key: file("sslkey", "postgresql.key"),
        }
    }

    pub(super) fn trusts_system(&self) -> bool {
        self.roots.path == Path::new("system")
    }

    /// If there are any, the server's certificate is checked against them in every mode.
    pub(super) fn roots(&self, are_needed: bool) -> Result<Option<Certificates>, String> {
        if self.trusts_system() {
            let found = rustls_native_certs::load_native_certs().certs;
            if found.is_empty() {
                return Err(self.roots.error("the system has no root certificates"));
            }
            return Ok(Some(found));
        }
        match (self.roots.path.exists(), self.revocations.path.exists()) {
            (true, false) => self.roots.certificates().map(Some),
            (true, true) => Err(self.revocations.error("revocation lists are not supported")),
            (false, _) if are_needed => Err(self
                .roots
                .error("there is no such file, so name one or use `sslrootcert=system`")),
            (false, _) => Ok(None),
        }
    }

    pub(super) fn identity(
        &self,
        provider: &CryptoProvider,
    ) -> Result<Option<CertifiedKey>, String> {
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

impl File {
    fn read(&self) -> Result<Vec<u8>, String> {
        fs::read(&self.path).map_err(|error| self.error(error))
    }

    fn certificates(&self) -> Result<Certificates, String> {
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
        let (parameter, path) = (self.parameter, self.path.display());
        format!("cannot use `{parameter}` ({path}): {cause}")
    }
}

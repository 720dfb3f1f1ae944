//! Decides whether to trust a server. rustls decides first, and `certificate` has libpq's exceptions.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without any, every certificate is accepted.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        roots: Option<Vec<CertificateDer<'static>>>,
        checks_name: bool,
        provider: &CryptoProvider,
    ) -> Self {
        Self {
            roots,
            checks_name,
            algorithms: provider.signature_verification_algorithms,
        }
    }

    /// Whether `certificate` is a root that signed itself, or is of version 1 and signed by a root.
    fn is_directly_trusted(&self, certificate: &Certificate, roots: &[CertificateDer<'_>]) -> bool {
        let mut roots = roots.iter().filter_map(Certificate::parse);
        roots.any(|root| {
            if root == *certificate {
                return root.is_self_issued();
            }
            certificate.is_version_1()
                && !root.limits_names()
                && root.has_issued(certificate, self.algorithms.all)
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let (strict, lenient) = (
            ParsedCertificate::try_from(server),
            Certificate::parse(server),
        );
        let chain = strict.as_ref().map_err(Error::clone).and_then(|server| {
            verify_server_cert_signed_by_trust_anchor(
                server,
                &store,
                intermediates,
                now,
                self.algorithms.all,
            )
        });
        match (chain, &lenient) {
            (Ok(()), _) => {}
            (Err(_), Some(server)) if self.is_directly_trusted(server, roots) => {
                server.check_dates(now)?
            }
            // rustls would blame the certificate's form, which is not what is wrong.
            (Err(_), Some(server)) if server.is_version_1() || server.is_self_issued() => {
                return Err(CertificateError::UnknownIssuer.into());
            }
            (Err(error), _) => return Err(error),
        }
        if self.checks_name {
            let named = match &strict {
                Ok(server) => verify_server_name(server, name),
                Err(_) => Err(Error::from(CertificateError::NotValidForNameContext {
                    expected: name.to_owned(),
                    presented: Vec::new(),
                })),
            };
            // rustls holds only alternative names to the limits that an authority has.
            let is_unlimited =
                |issuer| Certificate::parse(issuer).is_some_and(|issuer| !issuer.limits_names());
            named.or_else(|error| {
                let is_named = lenient.is_some_and(|server| server.has_old_style_name(name));
                (is_named && roots.iter().chain(intermediates).all(is_unlimited))
                    .then_some(())
                    .ok_or(error)
            })?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(server) = Certificate::parse(server).filter(Certificate::is_version_1) else {
            return crypto::verify_tls12_signature(message, server, signed, &self.algorithms);
        };
        let mut schemes = self.algorithms.mapping.iter();
        let is_valid = schemes.any(|(scheme, algorithms)| {
            *scheme == signed.scheme && server.has_signed(message, signed.signature(), algorithms)
        });
        let valid = is_valid.then(HandshakeSignatureValid::assertion);
        valid.ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(server) = Certificate::parse(server).filter(Certificate::is_version_1) else {
            return crypto::verify_tls13_signature(message, server, signed, &self.algorithms);
        };
        let key = server.public_key().ok_or(CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

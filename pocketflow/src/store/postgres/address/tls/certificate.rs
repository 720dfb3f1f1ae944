//! Reads the certificates that libpq accepts and rustls does not.
//!
//! The recipes in PostgreSQL's manual make them: one that signs itself, one of X.509 version 1,
//! and one that names its host only as its common name.

use rustls::CertificateError;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use x509_cert::Version;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Any, Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

type Algorithms<'a> = &'a [&'a dyn SignatureVerificationAlgorithm];

#[derive(PartialEq)]
pub(super) struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub(super) fn parse(der: &CertificateDer<'_>) -> Option<Self> {
        Decode::from_der(der).ok().map(Self)
    }

    /// Such a certificate has no extensions, so only its issuer, dates and name can be checked.
    pub(super) fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1 && self.0.tbs_certificate.extensions.is_none()
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.0.tbs_certificate.issuer == self.0.tbs_certificate.subject
    }

    pub(super) fn limits_names(&self) -> bool {
        !matches!(self.0.tbs_certificate.get::<NameConstraints>(), Ok(None))
    }

    pub(super) fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'static>> {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        key.to_der().ok().map(Into::into)
    }

    pub(super) fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = self.0.tbs_certificate.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            Err(CertificateError::NotValidYet)
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            Err(CertificateError::Expired)
        } else {
            Ok(())
        }
    }

    pub(super) fn has_issued(&self, Self(other): &Self, algorithms: Algorithms<'_>) -> bool {
        let mut algorithms = algorithms.to_vec();
        algorithms.retain(|known| is_same(&other.signature_algorithm, &known.signature_alg_id()));
        let is_signed =
            |body: Vec<u8>| self.has_signed(&body, other.signature.raw_bytes(), &algorithms);
        other.tbs_certificate.issuer == self.0.tbs_certificate.subject
            && other.tbs_certificate.to_der().is_ok_and(is_signed)
    }

    pub(super) fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: Algorithms<'_>,
    ) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        let bytes = key.subject_public_key.raw_bytes();
        algorithms.iter().any(|known| {
            is_same(&key.algorithm, &known.public_key_alg_id())
                && known.verify_signature(bytes, message, signature).is_ok()
        })
    }

    /// libpq finds an IP address among the DNS names too. It looks at the common name only if no
    /// alternative name is of the host's kind.
    pub(super) fn has_old_style_name(&self, host: &ServerName<'_>) -> bool {
        let Ok(alternatives) = self.0.tbs_certificate.get::<SubjectAltName>() else {
            return false;
        };
        let (is_ip, host) = (matches!(host, ServerName::IpAddress(_)), host.to_str());
        let mut has_its_kind = false;
        for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
            match name {
                GeneralName::DnsName(name) if covers(name.as_bytes(), &host) => return true,
                GeneralName::DnsName(_) => has_its_kind |= !is_ip,
                GeneralName::IpAddress(_) => has_its_kind |= is_ip,
                _ => {}
            }
        }
        let subject = &self.0.tbs_certificate.subject.0;
        let mut attributes = subject.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
        !has_its_kind && common_name.is_some_and(|name| covers(name.value.value(), &host))
    }
}

/// rustls knows an algorithm by the contents of its encoding.
fn is_same(algorithm: &AlgorithmIdentifierOwned, known: &[u8]) -> bool {
    Any::encode_from(algorithm).is_ok_and(|encoded| encoded.value() == known)
}

/// A leading `*.` stands for exactly one label.
fn covers(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}

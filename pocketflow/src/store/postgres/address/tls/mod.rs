//! TLS as libpq does it.

mod certificate;
mod files;
mod settings;
mod verifier;

pub(super) use self::settings::Tls;

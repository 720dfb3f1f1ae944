//! The parameters that libpq knows, from the URL or else from their environment variables.

use std::collections::BTreeMap;

use super::environment::Environment;
use super::syntax;

/// Each key, with its variable if it has one.
const HONOURED: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// To ignore one of these would skip a check, or reach another server than was meant. Each has its
/// variable, and the values that ask for nothing more than is done anyway.
const UNSUPPORTED: &[(&str, &str, &[&str])] = &[
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", &["disable"]),
    ("replication", "", &[]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("service", "PGSERVICE", &[]),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    ("sslpassword", "", &[]),
    ("sslsni", "PGSSLSNI", &["1"]),
];

/// These change nothing, since text is always UTF-8 and neither GSSAPI nor compression is used.
const IGNORED: &[&str] = &[
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
];

/// Each key with its variable, which is empty if there is none.
fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
    let unsupported = UNSUPPORTED
        .iter()
        .map(|&(key, variable, _)| (key, variable));
    let ignored = IGNORED.iter().map(|&key| (key, ""));
    HONOURED.iter().copied().chain(unsupported).chain(ignored)
}

pub(crate) struct Parameters(BTreeMap<&'static str, Parameter>);

struct Parameter {
    value: String,
    /// The key or the variable that gave the value.
    source: &'static str,
}

impl Parameters {
    pub(super) fn new(url: &str, environment: &Environment) -> Result<Self, String> {
        let mut parameters = Self(BTreeMap::new());
        for (key, variable) in known().filter(|(_, variable)| !variable.is_empty()) {
            if let Some(value) = environment.variable(variable)? {
                parameters.set(key, value, variable);
            }
        }
        let mut previous = String::new();
        for (key, value) in syntax::split(url)? {
            match known().find(|(known, _)| *known == key) {
                Some((key, _)) => parameters.set(key, &value, key),
                None => return Err(unknown(&key, &previous, url)),
            }
            previous = key;
        }
        parameters.check()?;
        Ok(parameters)
    }

    fn set(&mut self, key: &'static str, value: &str, source: &'static str) {
        let value = value.to_owned();
        self.0.insert(key, Parameter { value, source });
    }

    fn check(&self) -> Result<(), String> {
        for (key, _, harmless) in UNSUPPORTED {
            if self.text(key).is_some_and(|text| !harmless.contains(&text)) {
                return Err(match harmless {
                    [] => self.error(key, "is not supported"),
                    _ => self.error(key, &format!("supports only: {}", harmless.join(", "))),
                });
            }
        }
        for (&key, Parameter { value, .. }) in &self.0 {
            if value.contains('\0') {
                return Err(self.error(key, "holds a NUL"));
            }
            // In `user= password=secret`, the user's name is `password=secret`.
            let is_suspect =
                value.to_ascii_lowercase().contains("password=") || value.contains("://");
            if is_suspect && !key.ends_with("password") {
                return Err(self.error(key, "seems to hold a password or a URL by mistake"));
            }
        }
        Ok(())
    }

    /// An empty value hides the variable, and so asks for the default.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        Some(self.0.get(key)?.value.as_str()).filter(|value| !value.is_empty())
    }

    pub(super) fn list(&self, key: &str) -> Vec<&str> {
        let text = self.text(key);
        text.map_or(Vec::new(), |text| text.split(',').collect())
    }

    /// A number below zero counts as zero.
    pub(super) fn number(&self, key: &str, default: u32) -> Result<u32, String> {
        let number = self
            .0
            .get(key)
            .map(|given| given.value.trim().parse::<i32>());
        match number {
            None => Ok(default),
            Some(Ok(number)) => Ok(number.try_into().unwrap_or(0)),
            Some(Err(_)) => Err(self.error(key, "must be a whole number")),
        }
    }

    /// The meaning of the word that was given, if one was.
    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(given) = self.0.get(key) else {
            return Ok(None);
        };
        if let Some((_, meaning)) = words.iter().find(|(word, _)| *word == given.value) {
            return Ok(Some(*meaning));
        }
        let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        Err(self.error(key, &format!("supports only: {}", words.join(", "))))
    }

    pub(super) fn error(&self, key: &str, complaint: &str) -> String {
        match self.0.get(key).map(|given| given.source) {
            Some(source) if source != key => format!("`{key}`, set by `{source}`, {complaint}"),
            _ => format!("`{key}` {complaint}"),
        }
    }
}

/// What seems a key may be the rest of a password that has a bare `&` or space, so it is not quoted.
fn unknown(key: &str, previous: &str, url: &str) -> String {
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_before_at = url
        .rsplit_once('@')
        .is_some_and(|(before, _)| before.contains(key));
    if previous.ends_with("password") {
        format!("the parameter after `{previous}` is unknown")
    } else if is_word && !is_before_at {
        format!("the parameter `{key}` is unknown")
    } else {
        "a parameter is unknown, or a password lacks its `%` escapes".into()
    }
}

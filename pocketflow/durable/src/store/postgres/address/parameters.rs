//! What an address asks for: each parameter comes from its text, its variable or its default.
//!
//! No error quotes a value, since a slip can put a password anywhere.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fmt};

use tokio_postgres::Config;

use self::Values::{Number, Text, Unsupported, Word};
use super::syntax;

enum Values {
    Text,
    /// It holds the default.
    Number(&'static str),
    Word(&'static [&'static str]),
    /// To ignore it would skip a check, or reach another server than was meant. It holds the values
    /// that ask only for what is done anyway.
    Unsupported(&'static [&'static str]),
}

/// Each key that libpq knows, with its variable if it has one.
#[rustfmt::skip]
const KNOWN: &[(&str, &str, Values)] = &[
    ("application_name", "PGAPPNAME", Text),
    ("channel_binding", "PGCHANNELBINDING", Word(&["disable", "prefer", "require"])),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Number("5")),
    ("dbname", "PGDATABASE", Text),
    ("fallback_application_name", "", Text),
    ("gssencmode", "PGGSSENCMODE", Unsupported(&["disable", "prefer"])),
    ("host", "PGHOST", Text),
    ("hostaddr", "PGHOSTADDR", Text),
    // By these and `tcp_user_timeout`, a silent peer is noticed in about 20 s, rather than in hours.
    ("keepalives", "", Number("1")),
    ("keepalives_count", "", Number("3")),
    ("keepalives_idle", "", Number("10")),
    ("keepalives_interval", "", Number("3")),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Unsupported(&["disable"])),
    ("options", "PGOPTIONS", Text),
    ("passfile", "PGPASSFILE", Text),
    ("password", "PGPASSWORD", Text),
    ("port", "PGPORT", Text),
    ("replication", "", Unsupported(&[])),
    ("require_auth", "PGREQUIREAUTH", Unsupported(&[])),
    ("requirepeer", "PGREQUIREPEER", Unsupported(&[])),
    ("requiressl", "PGREQUIRESSL", Unsupported(&["0"])),
    ("service", "PGSERVICE", Unsupported(&[])),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Unsupported(&[])),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Word(&["TLSv1.2", "TLSv1.3"])),
    ("sslcert", "PGSSLCERT", Text),
    ("sslcertmode", "PGSSLCERTMODE", Unsupported(&["allow"])),
    ("sslcrl", "PGSSLCRL", Unsupported(&[])),
    ("sslcrldir", "PGSSLCRLDIR", Unsupported(&[])),
    ("sslkey", "PGSSLKEY", Text),
    ("sslmode", "PGSSLMODE", Word(&["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])),
    ("sslnegotiation", "PGSSLNEGOTIATION", Unsupported(&["postgres"])),
    ("sslpassword", "", Unsupported(&[])),
    ("sslrootcert", "PGSSLROOTCERT", Text),
    ("sslsni", "PGSSLSNI", Unsupported(&["1"])),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Word(&["any", "read-write", "primary"])),
    ("tcp_user_timeout", "", Number("20000")),
    ("user", "PGUSER", Text),
    // These change nothing, since text is always UTF-8 and neither GSSAPI nor compression is used.
    ("client_encoding", "", Text),
    ("gssdelegation", "", Text),
    ("gsslib", "", Text),
    ("krbsrvname", "", Text),
    ("sslcompression", "", Text),
];

/// Each build of libpq has its own. Those of Linux distributions agree.
pub(super) const DEFAULT_HOST: &str = match (cfg!(target_os = "linux"), cfg!(unix)) {
    (true, _) => "/var/run/postgresql",
    (_, true) => "/tmp",
    _ => "localhost",
};

/// What `psql` takes from its process. It is a value, so that tests can make their own.
pub(super) struct Environment {
    pub(super) variables: BTreeMap<OsString, OsString>,
    pub(super) home: Option<PathBuf>,
    pub(super) user: Option<String>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        let home = match cfg!(windows) {
            true => env::var_os("APPDATA").map(PathBuf::from),
            false => env::home_dir(),
        };
        let (variables, user) = (env::vars_os().collect(), whoami::username().ok());
        Self {
            variables,
            home,
            user,
        }
    }
}

pub(super) struct Parameters {
    /// Each key's value, and the variable that gave it, if one did.
    given: BTreeMap<&'static str, (String, Option<&'static str>)>,
    environment: Environment,
}

impl Parameters {
    pub(super) fn new(url: &str, environment: Environment) -> Result<Self, String> {
        let pairs = syntax::split(url, |key| KNOWN.iter().any(|known| known.0 == key))?;
        let given = BTreeMap::new();
        let mut this = Self { given, environment };
        for (key, variable, values) in KNOWN {
            let set = this.environment.variables.get(OsStr::new(variable));
            let (value, source) = match (pairs.get(*key), set.filter(|_| !variable.is_empty())) {
                (Some(value), _) => (Some(value.as_str()), None),
                (None, Some(value)) => (value.to_str(), Some(*variable)),
                (None, None) => continue,
            };
            let value = value.ok_or_else(|| format!("`{variable}` is not UTF-8"))?;
            this.given.insert(key, (value.to_owned(), source));
            check(key, value, values).map_err(|complaint| this.error(key, &complaint))?;
        }
        Ok(this)
    }

    /// An empty value hides the variable, and so asks for the default.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        Some(self.given.get(key)?.0.as_str()).filter(|value| !value.is_empty())
    }

    /// `default` is in the home folder. If there is none, the path is empty.
    pub(super) fn file(&self, key: &str, default: &str) -> PathBuf {
        let default = self
            .environment
            .home
            .as_ref()
            .map(|home| home.join(default));
        self.text(key)
            .map(PathBuf::from)
            .or(default)
            .unwrap_or_default()
    }

    pub(super) fn error(&self, key: &str, complaint: &str) -> String {
        match self.given.get(key).and_then(|given| given.1) {
            Some(variable) => format!("`{key}`, set by `{variable}`, {complaint}"),
            None => format!("`{key}` {complaint}"),
        }
    }

    /// All but the hosts and TLS. `Config` reads the numbers and words, as `key='value'` pairs.
    pub(super) fn config(&self) -> Result<Config, String> {
        let (mut config, mut pairs) = (Config::new(), String::new());
        for (key, _, values) in KNOWN {
            let given = self.given.get(key).map(|given| given.0.trim());
            let (name, value) = match (*key, given, values) {
                // Zero asks for the system's count, but `Config` would set it.
                ("keepalives_count", Some(n), _) if n.parse().is_ok_and(|n: i32| n <= 0) => {
                    continue;
                }
                ("keepalives_count", _, Number(n)) => ("keepalives_retries", given.unwrap_or(n)),
                (_, _, Number(default)) => (*key, given.unwrap_or(default)),
                // A store writes, so a primary that only reads would not do.
                ("target_session_attrs", Some("primary"), _) => (*key, "read-write"),
                ("target_session_attrs" | "channel_binding", Some(word), _) => (*key, word),
                _ => continue,
            };
            let value = value.replace('\\', r"\\").replace('\'', r"\'");
            pairs += &format!("{name}='{value}' ");
            config = (pairs.parse()).map_err(|_| self.error(key, "must be a whole number"))?;
        }
        let user = self.text("user").or(self.environment.user.as_deref());
        let user = user.ok_or("`user` is needed, since this process's user has no name")?;
        let name = self
            .text("application_name")
            .or(self.text("fallback_application_name"));
        config
            .user(user)
            .dbname(self.text("dbname").unwrap_or(user));
        config.application_name(name.unwrap_or("pocketflow"));
        if let Some(password) = self.text("password") {
            config.password(password);
        }
        // PgBouncer refuses `options`, so there are none but the user's.
        if let Some(options) = self.text("options") {
            config.options(options);
        }
        Ok(config)
    }

    pub(super) fn hosts(&self) -> Result<Vec<Host>, String> {
        let list = |key| {
            self.text(key)
                .map_or(Vec::new(), |text| text.split(',').collect())
        };
        let [names, ips, ports] = ["host", "hostaddr", "port"].map(list);
        let count = names.len().max(ips.len()).max(1);
        if !names.is_empty() && !ips.is_empty() && names.len() != ips.len() {
            return Err(self.error("hostaddr", "must list one address for each host"));
        } else if ports.len() > 1 && ports.len() != count {
            return Err(self.error("port", "must list one port, or one for each host"));
        }
        let host = |n: usize| {
            let items = [names.get(n), ips.get(n), ports.get(n).or(ports.first())];
            let [name, ip, port] = items.map(|item| item.copied().filter(|item| !item.is_empty()));
            let name = name.or(ip).unwrap_or(DEFAULT_HOST).to_owned();
            if name.contains('@') && !name.starts_with('/') {
                let complaint = "has an `@`, but takes neither credentials nor an abstract socket";
                return Err(self.error("host", complaint));
            }
            let ip = ip.map(str::parse).transpose();
            let ip = ip.map_err(|_| self.error("hostaddr", "must be an IP address"))?;
            match port.unwrap_or("5432").trim().parse() {
                Ok(port @ 1..) => Ok(Host { name, ip, port }),
                _ => Err(self.error("port", "must be from 1 to 65535")),
            }
        };
        (0..count).map(host).collect()
    }
}

fn check(key: &str, value: &str, values: &Values) -> Result<(), String> {
    // In `user= password=secret`, the user's name is `password=secret`.
    let is_suspect = value.to_ascii_lowercase().contains("password=") || value.contains("://");
    Err(match values {
        Unsupported(_) if value.is_empty() => return Ok(()),
        Unsupported([]) => "is not supported".into(),
        Unsupported(words) | Word(words) if !words.contains(&value) => {
            format!("supports only: {}", words.join(", "))
        }
        _ if value.contains('\0') => "holds a NUL".into(),
        _ if is_suspect && key != "password" => {
            "seems to hold a password or a URL by mistake".into()
        }
        _ => return Ok(()),
    })
}

pub(super) struct Host {
    /// A name, an IP address or a socket's folder.
    pub(super) name: String,
    pub(super) ip: Option<IpAddr>,
    pub(super) port: u16,
}

impl Host {
    pub(super) fn is_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with('/')
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.replace('/', "%2F") {
            name if name.contains(':') => write!(f, "[{name}]:{}", self.port),
            name => write!(f, "{name}:{}", self.port),
        }
    }
}

//! The servers to try, from `host`, `hostaddr` and `port`.

use std::net::IpAddr;
use std::{fmt, io};

use super::parameters::Parameters;

/// Each build of libpq has its own. Those of Linux distributions agree.
pub(super) const DEFAULT_HOST: &str = if cfg!(target_os = "linux") {
    "/var/run/postgresql"
} else if cfg!(unix) {
    "/tmp"
} else {
    "localhost"
};

pub(crate) struct Host {
    /// A name, an IP address or a socket's folder.
    pub(super) name: String,
    address: Option<IpAddr>,
    pub(super) port: u16,
}

pub(super) fn list(parameters: &Parameters) -> Result<Vec<Host>, String> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|key| parameters.list(key));
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(parameters.error("hostaddr", "must list one address for each host"));
    } else if ports.len() > 1 && ports.len() != count {
        return Err(parameters.error("port", "must list one port, or one for each host"));
    }
    let host = |index: usize| {
        let [name, address, port] = [
            names.get(index),
            addresses.get(index),
            ports.get(index).or(ports.first()),
        ]
        .map(|item| item.copied().filter(|item| !item.is_empty()));
        let name = name.or(address).unwrap_or(DEFAULT_HOST);
        if name.contains('@') && !name.starts_with('/') {
            let complaint = "has an `@`, but takes neither credentials nor an abstract socket";
            return Err(parameters.error("host", complaint));
        }
        let address = address.map(str::parse).transpose();
        let port = port.unwrap_or("5432").trim().parse().ok();
        Ok(Host {
            name: name.to_owned(),
            address: address.map_err(|_| parameters.error("hostaddr", "must be an IP address"))?,
            port: (port.filter(|&port| port != 0))
                .ok_or_else(|| parameters.error("port", "must be from 1 to 65535"))?,
        })
    };
    (0..count).map(host).collect()
}

impl Host {
    pub(super) fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    /// Its IP addresses in the order to try, or one `None` for a Unix socket.
    pub(super) async fn resolve(&self) -> io::Result<Vec<Option<IpAddr>>> {
        if self.address.is_some() || self.is_socket() {
            return Ok(vec![self.address]);
        }
        let found = tokio::net::lookup_host((self.name.as_str(), self.port)).await?;
        Ok(found.map(|address| Some(address.ip())).collect())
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

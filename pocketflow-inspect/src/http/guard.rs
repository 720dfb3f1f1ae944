//! Keeping out other users of the machine, and other sites' pages.

use axum::extract::Request;
use axum::http::Method;
use axum::http::header::{HOST, ORIGIN};

#[derive(Clone)]
pub(super) struct Guard {
    /// It is in the path, since a cookie would also go to every other port of the machine.
    token: String,
}

impl Guard {
    pub(super) fn new() -> Result<Self, String> {
        let mut bytes = [0; 16];
        getrandom::getrandom(&mut bytes)
            .map_err(|cause| format!("cannot make a token: {cause}"))?;
        let token = format!("{:032x}", u128::from_be_bytes(bytes));
        Ok(Self { token })
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    /// Gives the path after the token, or the reason why the request may not be served.
    pub(super) fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, &'static str> {
        let header = |name| Some(request.headers().get(name)?.to_str().unwrap_or_default());
        // Any port will do, so that the page works through an SSH tunnel.
        let host = header(HOST).unwrap_or_default();
        let is_port = |port: &str| port.parse::<u16>().is_ok();
        let name = host.rsplit_once(':').filter(|(_, port)| is_port(port));
        if !matches!(
            name.map_or(host, |(name, _)| name),
            "127.0.0.1" | "localhost" | "[::1]"
        ) {
            return Err("the address does not name this machine");
        }
        let is_own = match header(ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method() == Method::GET,
        };
        if !is_own {
            return Err("the request does not come from the inspector's own page");
        }
        let path = request.uri().path().strip_prefix('/');
        match path.and_then(|path| path.split_once('/')) {
            Some((token, rest)) if self.is_token(token) => Ok(rest),
            _ => Err("the address lacks the token, or the slash after it"),
        }
    }

    /// Its time does not tell how much of a guess was right.
    fn is_token(&self, guess: &str) -> bool {
        let pairs = guess.bytes().zip(self.token.bytes());
        guess.len() == self.token.len() && pairs.fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
    }
}

//! Keeping out other users of the machine, and other sites' pages.

use super::request::Request;
use crate::problem::Problem;

const ADVICE: &str =
    "Open the whole address that pocketflow-inspect printed. It is new at each start.";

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

    /// Takes the token off the path of a request that may be served.
    pub(super) fn admit(&self, request: &mut Request) -> Result<(), Problem> {
        let refuse = |why| Err(Problem::new(403, why, ADVICE));
        // Any port will do, so that the page works through an SSH tunnel.
        let host = request.header("host").unwrap_or_default();
        let is_port = |port: &str| port.parse::<u16>().is_ok();
        let name = host.rsplit_once(':').filter(|(_, port)| is_port(port));
        if !matches!(
            name.map_or(host, |(name, _)| name),
            "127.0.0.1" | "localhost" | "[::1]"
        ) {
            return refuse("the address does not name this machine");
        }
        let is_own = match request.header("origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method == "GET",
        };
        if !is_own {
            return refuse("the request does not come from the inspector's own page");
        }
        match request
            .path
            .strip_prefix('/')
            .and_then(|path| path.split_once('/'))
        {
            Some((token, rest)) if self.is_token(token) => request.path = rest.to_owned(),
            _ => return refuse("the address lacks the token, or the slash after it"),
        }
        Ok(())
    }

    /// Its time does not tell how much of a guess was right.
    fn is_token(&self, guess: &str) -> bool {
        let pairs = guess.bytes().zip(self.token.bytes());
        guess.len() == self.token.len() && pairs.fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
    }
}

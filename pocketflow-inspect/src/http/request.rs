//! Reading a request.

use std::io::{BufRead, Read};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::problem::Problem;

const MAX_HEAD_BYTES: u64 = 256 << 10;

/// That of a saved state.
const MAX_BODY_BYTES: u64 = 256 << 20;

pub struct Request {
    pub method: String,
    /// The guard takes the token off its front.
    pub path: String,
    parameters: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    /// Leaves the body unread, since only a request that has passed the guard may take up memory.
    pub(super) fn read_head(stream: &mut impl BufRead) -> Result<Self, Problem> {
        let unreadable = || Problem::malformed("the request cannot be read");
        let (mut head, mut stream) = (Vec::new(), stream.take(MAX_HEAD_BYTES));
        while !head.ends_with(b"\r\n\r\n") {
            if stream
                .read_until(b'\n', &mut head)
                .map_err(|_| unreadable())?
                == 0
            {
                return Err(unreadable());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(|_| unreadable())?;
        let (method, target) = parsed.method.zip(parsed.path).ok_or_else(unreadable)?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let decode = |text: &str| {
            percent_decode_str(&text.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let header = |header: &httparse::Header<'_>| {
            (
                header.name.to_ascii_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        };
        Ok(Self {
            method: method.to_owned(),
            path: path.to_owned(),
            parameters: pairs
                .map(|(name, value)| (decode(name), decode(value)))
                .collect(),
            headers: parsed.headers.iter().map(header).collect(),
            body: String::new(),
        })
    }

    pub(super) fn read_body(&mut self, stream: &mut impl Read) -> Result<(), Problem> {
        let length = self
            .header("content-length")
            .map_or(Ok(0), str::parse::<u64>);
        let length = length.map_err(|_| Problem::malformed("the request has no valid length"))?;
        if length > MAX_BODY_BYTES {
            return Err(Problem::new(
                413,
                "the value is larger than 256 MiB",
                "Make it smaller.",
            ));
        }
        match stream.take(length).read_to_string(&mut self.body) {
            Ok(read) if read as u64 == length => Ok(()),
            _ => Err(Problem::malformed(
                "the request's body is cut short, or is not UTF-8",
            )),
        }
    }

    /// `name` is in lower case.
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|header| header.0 == name);
        found.map(|header| header.1.as_str())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.parameters.iter().filter(move |pair| pair.0 == name);
        named.map(|pair| pair.1.as_str())
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let parsed = self.all(name).next().map(str::parse).transpose();
        parsed.map_err(|_| Problem::malformed(format!("the address has no valid `{name}`")))
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T, Problem> {
        let lacking = || Problem::malformed(format!("the address lacks `{name}`"));
        self.optional(name)?.ok_or_else(lacking)
    }
}

//! Writing a response.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::{Value, json};

use crate::problem::Problem;

/// The page loads only its own files, cannot be framed, and cannot turn text into markup.
const SAFEGUARDS: &str = "\
Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
require-trusted-types-for 'script'; trusted-types 'none'\r\n\
Cross-Origin-Opener-Policy: same-origin\r\n\
Cross-Origin-Resource-Policy: same-origin\r\n\
Referrer-Policy: same-origin\r\n\
X-Content-Type-Options: nosniff\r\n\
Cache-Control: no-store\r\n";

pub struct Response {
    status: u16,
    media_type: &'static str,
    body: Cow<'static, str>,
}

impl Response {
    pub fn new(media_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        let body = body.into();
        Self {
            status: 200,
            media_type,
            body,
        }
    }

    pub fn json(value: &Value) -> Self {
        Self::new("application/json", value.to_string())
    }

    /// For the page to show.
    pub fn problem(problem: &Problem) -> Self {
        let body = json!({ "message": problem.message, "advice": problem.advice });
        Self {
            status: problem.status,
            ..Self::json(&body)
        }
    }

    /// For someone who has not got as far as the page.
    pub(super) fn refusal(problem: &Problem) -> Self {
        let text = format!("Refused: {}.\n{}\n", problem.message, problem.advice);
        Self {
            status: problem.status,
            ..Self::new("text/plain", text)
        }
    }

    pub(super) fn write(&self, mut stream: impl Write) -> io::Result<()> {
        let Self {
            status,
            media_type,
            body,
        } = self;
        let head = format!(
            "HTTP/1.1 {status} \r\nContent-Type: {media_type}; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: close\r\n{SAFEGUARDS}\r\n",
            body.len()
        );
        stream.write_all(head.as_bytes())?;
        stream.write_all(body.as_bytes())
    }
}

//! A request that has passed the guard, read whole.

use std::str::FromStr;

use axum::body::HttpBody;
use axum::extract::{self, DefaultBodyLimit, FromRequest};
use axum::http::{Method, StatusCode};

use crate::problem::Problem;

/// That of a saved state.
const MAX_BODY_BYTES: usize = 256 << 20;

pub struct Request {
    pub method: Method,
    /// What follows the token and its slash.
    pub path: String,
    parameters: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub(super) async fn read(path: String, mut request: extract::Request) -> Result<Self, Problem> {
        let too_large =
            || Problem::new(413, "the value is larger than 256 MiB", "Make it smaller.");
        // A body that declares its length can be refused unread.
        if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
        let query = request.uri().query().unwrap_or_default().as_bytes();
        Ok(Self {
            method: request.method().clone(),
            path,
            parameters: form_urlencoded::parse(query).into_owned().collect(),
            body: match String::from_request(request, &()).await {
                Ok(body) => body,
                Err(fault) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                    return Err(too_large());
                }
                Err(fault) => {
                    return Err(Problem::new(
                        400,
                        fault.body_text(),
                        "Send the whole value, in UTF-8.",
                    ));
                }
            },
        })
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
        self.optional(name)?.ok_or_else(|| lacking(name))
    }

    pub fn text(&self, name: &str) -> Result<&str, Problem> {
        self.all(name).next().ok_or_else(|| lacking(name))
    }
}

fn lacking(name: &str) -> Problem {
    Problem::malformed(format!("the address lacks `{name}`"))
}

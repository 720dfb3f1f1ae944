//! Keeps other sites' pages out. There is no login, and a browser lets any page send requests here.
//!
//! Routes should add one more check: take only JSON, which a form cannot send.

use std::net::IpAddr;

use axum::Json;
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A middleware for `axum::middleware::from_fn`. It gives 403, as JSON with an `error`, for a
/// foreign `Host` or `Origin`, and puts a strict content policy on every response.
pub async fn own_site_only(request: Request, next: Next) -> Response {
    match check(request.headers()) {
        Ok(()) => (HEADERS, next.run(request).await).into_response(),
        Err(reason) => {
            let body = Json(json!({ "error": reason }));
            (StatusCode::FORBIDDEN, HEADERS, body).into_response()
        }
    }
}

fn check(headers: &HeaderMap) -> Result<(), &'static str> {
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .filter(|host| cannot_be_rebound(host))
        .ok_or("this server answers only to localhost or an IP address")?;
    // A browser names the origin of every POST. Other clients name none.
    match headers.get(header::ORIGIN) {
        Some(origin) if *origin != format!("http://{host}") => {
            Err("requests from other sites are refused")
        }
        _ => Ok(()),
    }
}

/// The owner of any other name can point it at this machine, which makes their page's origin match.
/// The port is free to differ, as it does through a tunnel.
fn cannot_be_rebound(host: &str) -> bool {
    host.parse().is_ok_and(|authority: Authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

//! Splits a URL, or a string of `key=value` pairs, into its parameters.
//!
//! `tokio_postgres::Config` cannot do this. It refuses `sslrootcert`, `passfile` and half of the
//! values of `sslmode`, hides that a URL has no port, and quotes parts of a mistyped password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

type Pairs = Vec<(String, String)>;

const STRAY_AT: &str = "the URL is ambiguous: write `@`, `/` and `?` in a name or password as \
                        `%40`, `%2F` and `%3F`";

/// A later value overrides an earlier one.
pub(super) fn split(
    text: &str,
    is_known: fn(&str) -> bool,
) -> Result<BTreeMap<String, String>, String> {
    let pairs = split_in_order(text)?;
    let Some(index) = pairs.iter().position(|(key, _)| !is_known(key)) else {
        return Ok(pairs.into_iter().collect());
    };
    // What seems a key may be the rest of a password that has a bare `&` or space.
    let key = &pairs[index].0;
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_before_at = text.rfind('@').is_some_and(|at| text[..at].contains(key));
    Err(match pairs[..index].last() {
        Some((last, _)) if last.ends_with("password") => {
            format!("the parameter after `{last}` is unknown")
        }
        _ if is_word && !is_before_at => format!("the parameter `{key}` is unknown"),
        _ => "a parameter is unknown, or a password lacks its `%` escapes".into(),
    })
}

fn split_in_order(text: &str) -> Result<Pairs, String> {
    let schemes = ["postgres://", "postgresql://"];
    if let Some(url) = schemes.iter().find_map(|scheme| text.strip_prefix(scheme)) {
        return split_url(url);
    }
    // `psql` would take a URL with a wrong scheme for a database's name, and print it.
    if text.split('=').next().unwrap_or(text).contains([':', '@']) {
        Err("a URL must begin with `postgres://` or `postgresql://`".into())
    } else if text.contains('=') {
        split_pairs(text)
    } else if text.is_empty() {
        Ok(Pairs::new())
    } else {
        Ok(vec![("dbname".into(), text.into())])
    }
}

/// Reads `user:password@host:port,host:port/dbname?key=value&key=value`, where any part may be absent.
fn split_url(url: &str) -> Result<Pairs, String> {
    let (credentials, rest) = match url.split_once('@') {
        Some((credentials, rest)) if !credentials.contains('/') => (credentials, rest),
        _ => ("", url),
    };
    let (user, password) = cut(credentials, ':');
    let (place, query) = cut(rest, '?');
    // Such an `@` most likely ends a password, part of which would then be shown as a name.
    if place.contains('@') || user.contains('?') || password.contains("password=") {
        return Err(STRAY_AT.into());
    }
    let (hosts, dbname) = cut(place, '/');
    let hosts = hosts.split(',').map(split_host);
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.collect::<Result<_, _>>()?;
    let mut pairs = Pairs::new();
    for (key, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", dbname),
    ] {
        if !value.is_empty() {
            pairs.push((key.into(), decode(value)?));
        }
    }
    for parameter in query.split_terminator('&') {
        let (key, value) = match parameter.split_once('=') {
            Some((key, value)) if !value.contains('=') => (decode(key)?, decode(value)?),
            _ => return Err("each parameter of the URL needs exactly one `=`".into()),
        };
        let may_hold_at = ["user", "password", "dbname", "application_name", "options"];
        let is_path = value.starts_with('/');
        if parameter.contains('@') && !may_hold_at.contains(&key.as_str()) && !is_path {
            return Err(STRAY_AT.into());
        }
        pairs.push(match (key.as_str(), value.as_str()) {
            // JDBC's way of saying it.
            ("ssl", "true") => ("sslmode".into(), "require".into()),
            _ => (key, value),
        });
    }
    Ok(pairs)
}

fn cut(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn split_host(text: &str) -> Result<(&str, &str), &'static str> {
    let Some(bracketed) = text.strip_prefix('[') else {
        return Ok(cut(text, ':'));
    };
    match bracketed.split_once(']') {
        Some((host, rest)) if !host.is_empty() && cut(rest, ':').0.is_empty() => {
            Ok((host, cut(rest, ':').1))
        }
        _ => Err("an IPv6 host in a URL must look like `[::1]` or `[::1]:5432`"),
    }
}

fn decode(text: &str) -> Result<String, &'static str> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err("a `%` in the URL lacks its two hex digits: write `%` itself as `%25`");
    }
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| "the URL's `%` escapes are not UTF-8")
}

/// Reads `key = value key='a value'`, where a backslash escapes the next character.
fn split_pairs(text: &str) -> Result<Pairs, String> {
    let (mut pairs, mut rest) = (Pairs::new(), text.trim_ascii_start());
    while !rest.is_empty() {
        let pair = rest.split_once('=');
        let pair = pair.filter(|(key, _)| key.split_ascii_whitespace().count() == 1);
        let (key, after) =
            pair.ok_or("a parameter lacks its `=`: quote a value that has spaces")?;
        let after = after.trim_ascii_start();
        let quoted = after.strip_prefix('\'');
        let (mut value, mut chars) = (String::new(), quoted.unwrap_or(after).chars());
        loop {
            match (chars.next(), quoted) {
                (Some('\\'), _) => value.extend(chars.next()),
                (None, Some(_)) => return Err("a quoted value lacks its closing `'`".into()),
                (None, None) | (Some('\''), Some(_)) => break,
                (Some(space), None) if space.is_ascii_whitespace() => break,
                (Some(other), _) => value.push(other),
            }
        }
        pairs.push((key.trim_ascii_end().into(), value));
        rest = chars.as_str().trim_ascii_start();
    }
    Ok(pairs)
}

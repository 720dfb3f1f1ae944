//! Which model the `LLM_*` variables name.

use std::ffi::OsString;
use std::time::Duration;

use url::Url;

use super::Error;
use super::server::{Address, Key, Protocol};

/// Long enough for a server on a CPU to load its model and read a prompt.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) enum Source {
    Embedded(Option<String>),
    Server(Address),
}

impl Source {
    /// No error repeats a value, since a key may have been put in the wrong variable.
    pub(super) fn read(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let get = |name| match variable(name).unwrap_or_default().to_str() {
            Some(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
            None => Err(Error::Settings(format!("{name} is not valid UTF-8"))),
        };
        let protocol = get("LLM_PROTOCOL")?;
        match (get("LLM_BASE_URL")?, get("LLM_MODEL")?, get("LLM_API_KEY")?) {
            (None, _, _) if protocol.is_some() => Err(wrong(
                "LLM_PROTOCOL is set, but LLM_BASE_URL is not; set it to the server's URL",
            )),
            (None, model, None) => Ok(Self::Embedded(model)),
            (None, _, Some(_)) => Err(wrong(
                "LLM_API_KEY is set, but LLM_BASE_URL is not; set it to the server's URL, or \
                 unset the key to use an embedded model",
            )),
            (Some(_), None, _) => Err(wrong(
                "LLM_BASE_URL is set, but LLM_MODEL is not; set it to a model on that server",
            )),
            (Some(url), Some(model), key) => {
                let protocol = named(protocol.as_deref())?;
                Ok(Self::Server(Address {
                    url: chat_url(&url, protocol)?,
                    protocol,
                    model,
                    key: api_key(key)?,
                    timeout: get("LLM_TIMEOUT")?
                        .map_or(Ok(DEFAULT_TIMEOUT), |text| timeout(&text))?,
                }))
            }
        }
    }
}

fn named(protocol: Option<&str>) -> Result<Protocol, Error> {
    match protocol.map(str::to_lowercase).as_deref() {
        None | Some("openai") => Ok(Protocol::OpenAi),
        Some("anthropic") => Ok(Protocol::Anthropic),
        Some("gemini") => Ok(Protocol::Gemini),
        Some("ollama") => Ok(Protocol::Ollama),
        Some(_) => Err(wrong(
            "LLM_PROTOCOL must be openai, anthropic, gemini or ollama",
        )),
    }
}

fn chat_url(base: &str, protocol: Protocol) -> Result<Url, Error> {
    const SHAPE: &str = "LLM_BASE_URL must be a URL such as http://localhost:8080/v1";
    let mut url = Url::parse(base).map_err(|error| wrong(format!("{SHAPE} ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(wrong(format!("{SHAPE}, with http:// or https://")));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(wrong(
            "LLM_BASE_URL must not hold a user name or password; put the key in LLM_API_KEY",
        ));
    }
    // People also paste the whole URL from a server's manual.
    let root = url.path().trim_end_matches('/');
    let root = root.strip_suffix("/chat/completions").unwrap_or(root);
    url.set_path(&match protocol {
        Protocol::OpenAi => format!("{root}/chat/completions"),
        _ => format!("{root}/"),
    });
    Ok(url)
}

fn api_key(key: Option<String>) -> Result<Key, Error> {
    match key {
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(wrong(
            "LLM_API_KEY must be the key alone, in ASCII, with no spaces or line breaks",
        )),
        key => Ok(Key(key)),
    }
}

fn timeout(seconds: &str) -> Result<Duration, Error> {
    match seconds.parse() {
        Ok(seconds @ 1..=86_400) => Ok(Duration::from_secs(seconds)),
        _ => Err(wrong(
            "LLM_TIMEOUT must be a whole number of seconds, from 1 to 86400",
        )),
    }
}

fn wrong(message: impl Into<String>) -> Error {
    Error::Settings(message.into())
}

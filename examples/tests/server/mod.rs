//! The client for models' servers, against loopback servers that the tests start.

mod dialects;
mod key;
mod llama;
mod loopback;
mod protocols;
mod real;
mod retries;
mod settings;
mod shapes;
mod streams;
mod thinking;
mod tool_calls;
mod tools;

use pocketflow::Action;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Action, Debug, PartialEq)]
enum Next {
    Search,
    Answer,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Search {
    query: String,
    limit: u8,
}

fn search(query: &str, limit: u8) -> Search {
    let query = query.to_owned();
    Search { query, limit }
}

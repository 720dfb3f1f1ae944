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

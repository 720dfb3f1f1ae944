//! Tests of what the examples share. Those that run a real model are in modules named `real`.

mod embedded;
mod patterns;
mod server;
mod text;

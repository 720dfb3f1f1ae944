//! Tests of what the examples share. Those that run a real model are in modules named `real`.

mod model;
mod patterns;
mod server;
mod text;

//! Tests of the whole server, over loopback.

mod client;
mod crash;
mod fixture;
#[path = "../../tests/server/llama.rs"]
mod llama;
#[expect(dead_code, reason = "most of it is for the client's tests")]
#[path = "../../tests/server/loopback.rs"]
mod loopback;
mod model;
mod other_sites;
mod real;
mod rehearsal;
mod routes;
#[path = "../../tests/patterns/scripted.rs"]
mod scripted;
mod setbacks;
mod stale;
mod streams;

//! Tests of the whole server, over loopback.

mod client;
mod crash;
mod fixture;
#[path = "../../tests/server/llama.rs"]
mod llama;
mod load;
mod model;
mod other_sites;
mod real;
mod rehearsal;
mod routes;
#[path = "../../tests/patterns/scripted.rs"]
mod scripted;
mod setbacks;
mod stale;
mod start;
mod streams;

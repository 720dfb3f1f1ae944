//! Tests of the whole server, over loopback.

mod client;
mod crash;
mod fixture;
mod load;
mod model;
mod other_sites;
mod routes;
#[path = "../../tests/patterns/scripted.rs"]
mod scripted;
mod start;
mod streams;

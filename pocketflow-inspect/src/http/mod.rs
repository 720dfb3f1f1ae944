//! Serving one page on loopback, with `axum`.

mod guard;
mod request;
mod response;
mod server;

pub use self::request::Request;
pub use self::response::{Response, reply};
pub use self::server::Server;

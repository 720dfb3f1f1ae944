//! As much of HTTP as one page on loopback needs: a thread and a connection for each request.

mod guard;
mod request;
mod response;
mod server;

pub use self::request::Request;
pub use self::response::Response;
pub use self::server::Server;

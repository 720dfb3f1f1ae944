//! Listening on loopback, and taking each request past the guard to its reply.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::extract;
use axum::handler::HandlerWithoutStateExt;

use super::guard::Guard;
use super::request::Request;
use super::response::{self, Response};
use crate::problem::Problem;

pub struct Server {
    listener: TcpListener,
    socket: SocketAddr,
    guard: Guard,
}

impl Server {
    pub fn bind(port: u16) -> Result<Self, String> {
        let failed = |cause| {
            format!("cannot listen on port {port}: {cause}\nAdd `--port 0` to pick a free port.")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed)?;
        Ok(Self {
            socket: listener.local_addr().map_err(failed)?,
            listener,
            guard: Guard::new()?,
        })
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.socket, self.guard.token())
    }

    /// Serves until the process is stopped. `respond` may block, so each call gets a thread.
    pub fn serve(
        self,
        respond: impl Fn(&Request) -> Result<Response, Problem> + Send + Sync + 'static,
    ) -> io::Result<()> {
        let respond = Arc::new(respond);
        let handle = async move |request: extract::Request| {
            // The guard comes first, so that a stranger's body takes up no memory.
            let path = match self.guard.admit(&request) {
                Ok(path) => path.to_owned(),
                Err(why) => return response::refusal(why),
            };
            let replied = async {
                let request = Request::read(path, request).await?;
                let replying = tokio::task::spawn_blocking(move || respond(&request));
                replying.await.map_err(|panic| {
                    Problem::new(500, panic.to_string(), "This is a bug in the inspector.")
                })?
            };
            replied.await.unwrap_or_else(response::problem)
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build()?.block_on(async {
            self.listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            axum::serve(listener, handle.into_make_service()).await
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Write, read_to_string};
    use std::net::TcpStream;
    use std::sync::Barrier;
    use std::time::Duration;

    use super::*;

    /// A barrier stands in for the store, since a real one stops waiting after a while.
    #[test]
    fn an_act_that_waits_holds_up_no_other_request() {
        static STORE: Barrier = Barrier::new(2);
        let server = Server::bind(0).unwrap();
        let (host, token) = (server.socket, server.guard.token().to_owned());
        std::thread::spawn(|| {
            server.serve(|request| {
                STORE.wait();
                Ok(response::reply("text/plain", request.path.clone()))
            })
        });
        let send = |method: &str, path: &str| {
            let mut stream = TcpStream::connect(host).unwrap();
            let head = format!(
                "{method} /{token}/{path} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\r\n"
            );
            stream.write_all(head.as_bytes()).unwrap();
            let bound = Duration::from_secs(120);
            stream.set_read_timeout(Some(bound)).unwrap();
            stream
        };
        // Neither gets its reply unless both are served at once.
        let (act, look) = (send("POST", "act"), send("GET", "look"));
        assert!(read_to_string(look).unwrap().ends_with("\r\n\r\nlook"));
        assert!(read_to_string(act).unwrap().ends_with("\r\n\r\nact"));
    }
}

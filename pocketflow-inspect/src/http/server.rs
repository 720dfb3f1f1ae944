//! Listening on loopback.

use std::io::{self, BufReader, Read};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::guard::Guard;
use super::request::Request;
use super::response::Response;

/// How long a connection may stay silent. Browsers open some ahead of need.
const TIMEOUT: Duration = Duration::from_secs(20);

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

    /// Serves until the process is stopped.
    pub fn serve(&self, respond: impl Fn(&Request) -> Response + Sync) {
        thread::scope(|scope| {
            for stream in self.listener.incoming() {
                let respond = &respond;
                let started = stream.and_then(|stream| {
                    thread::Builder::new()
                        .spawn_scoped(scope, move || self.exchange(&stream, respond))
                });
                // The process is short of files or threads until some requests have ended.
                if started.is_err() {
                    thread::sleep(Duration::from_millis(50));
                }
            }
        });
    }

    fn exchange(
        &self,
        stream: &TcpStream,
        respond: impl Fn(&Request) -> Response,
    ) -> io::Result<()> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        stream.set_nodelay(true)?;
        // A connection that was never used gets no reply, which a later request would take for its own.
        stream.peek(&mut [0])?;
        let mut reader = BufReader::new(stream);
        let request = Request::read_head(&mut reader).and_then(|mut request| {
            self.guard.admit(&mut request)?;
            request.read_body(&mut reader).map(|()| request)
        });
        match request {
            Ok(request) => respond(&request).write(stream),
            Err(problem) => {
                Response::refusal(&problem).write(stream)?;
                // Closing with bytes unread would reset the connection, and lose the reply.
                stream.shutdown(Shutdown::Write)?;
                io::copy(&mut reader.take(1 << 20), &mut io::sink()).map(drop)
            }
        }
    }
}

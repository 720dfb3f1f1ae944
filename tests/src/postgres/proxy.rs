//! A faulty network between a store and its database.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use super::database::Database;

/// What becomes of some bytes that a client has sent, which are nearly always one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Pass,
    /// The connection is cut, and the server gets nothing.
    CutBefore,
    /// The server gets the first half.
    CutWithin,
    /// The connection is cut while the server works.
    CutAfter,
    /// The connection is cut when the reply comes, and so after any commit.
    LoseReply,
    /// The client is cut off at once, but the server gets the bytes on [`Proxy::mend`].
    ArriveLate,
    /// Both sides stay connected, and hear nothing until [`Proxy::mend`].
    Stall,
    /// The same, once the server has got all but the last byte.
    StallAtEnd,
}

type Judge = Box<dyn FnMut(&str) -> Fate + Send>;

pub struct Proxy {
    shared: Arc<Shared>,
    port: u16,
    url: String,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    mended: Condvar,
    connections: AtomicUsize,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct State {
    judge: Option<Judge>,
    mends: usize,
    /// The requests that have been held back, and that the server has not answered yet.
    delayed: usize,
}

/// What the two directions of a connection tell each other.
#[derive(Default)]
struct Link {
    loses_reply: AtomicBool,
    is_delayed: AtomicBool,
}

impl Database {
    /// Puts a proxy in front of the database. At first it lets everything pass.
    pub fn proxy(&self) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, server_port) = (listener.local_addr().unwrap().port(), self.server().port());
        let proxy = Proxy {
            shared: Arc::default(),
            port,
            url: self.url_at(port),
        };
        let shared = Arc::clone(&proxy.shared);
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !shared.is_closed.load(SeqCst)) {
                shared.connections.fetch_add(1, SeqCst);
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.serve(&client, server_port));
            }
        });
        proxy
    }
}

impl Proxy {
    pub fn url(&self) -> &str {
        &self.url
    }

    /// From now on, `judge` sees what clients send, as text.
    pub fn judge(&self, judge: impl FnMut(&str) -> Fate + Send + 'static) {
        self.shared.state.lock().unwrap().judge = Some(Box::new(judge));
    }

    /// Gives `fate` to the next request that has `words` in it.
    pub fn strike_once(&self, words: &'static str, fate: Fate) {
        let mut fate = Some(fate);
        self.judge(move |sent| fate.take_if(|_| sent.contains(words)).unwrap_or(Fate::Pass));
    }

    /// Stalls every request that has one of `words` in it.
    pub fn stall(&self, words: &'static [&str]) {
        self.judge(|sent| match words.iter().any(|word| sent.contains(word)) {
            true => Fate::Stall,
            false => Fate::Pass,
        });
    }

    /// Delivers what has been held back, and lets everything pass from now on.
    pub fn mend(&self) {
        self.mend_and_judge(|_| Fate::Pass);
    }

    /// Delivers what has been held back, and shows all that follows to `judge`.
    pub fn mend_and_judge(&self, judge: impl FnMut(&str) -> Fate + Send + 'static) {
        let mut state = self.shared.state.lock().unwrap();
        state.judge = Some(Box::new(judge));
        state.mends += 1;
        self.shared.mended.notify_all();
    }

    /// How many requests have been held back, and have not been answered yet.
    pub fn delayed(&self) -> usize {
        self.shared.state.lock().unwrap().delayed
    }

    /// How many connections it has ever taken.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.mend();
        self.shared.is_closed.store(true, SeqCst);
        // This wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn serve(&self, client: &TcpStream, server_port: u16) -> io::Result<()> {
        let server = &TcpStream::connect(("127.0.0.1", server_port))?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let link = Link::default();
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.carry_replies(server, client, &link);
                let _ = client.shutdown(Shutdown::Both);
            });
            let _ = self.carry_requests(client, server, &link);
            let _ = client.shutdown(Shutdown::Both);
            server.shutdown(Shutdown::Write)
        })
    }

    fn carry_requests(
        &self,
        mut client: &TcpStream,
        mut server: &TcpStream,
        link: &Link,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = client.read(&mut buffer)? {
            let (mut sent, mut state) = (&buffer[..length], self.state.lock().unwrap());
            let judge = state.judge.as_mut();
            let fate = judge.map_or(Fate::Pass, |judge| judge(&String::from_utf8_lossy(sent)));
            if fate == Fate::ArriveLate {
                client.shutdown(Shutdown::Both)?;
            } else if fate == Fate::StallAtEnd {
                server.write_all(&sent[..length - 1])?;
                sent = &sent[length - 1..];
            }
            if let Fate::ArriveLate | Fate::Stall | Fate::StallAtEnd = fate {
                let mends = state.mends;
                state.delayed += usize::from(!link.is_delayed.swap(true, SeqCst));
                state = (self.mended.wait_while(state, |state| state.mends == mends)).unwrap();
            }
            drop(state);
            link.loses_reply.fetch_or(fate == Fate::LoseReply, SeqCst);
            match fate {
                Fate::CutBefore => break,
                Fate::CutWithin => return server.write_all(&sent[..length / 2]),
                Fate::CutAfter | Fate::ArriveLate => return server.write_all(sent),
                Fate::Pass | Fate::LoseReply | Fate::Stall | Fate::StallAtEnd => {
                    server.write_all(sent)?
                }
            }
        }
        Ok(())
    }

    fn carry_replies(
        &self,
        mut server: &TcpStream,
        mut client: &TcpStream,
        link: &Link,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = server.read(&mut buffer).unwrap_or(0);
            if link.is_delayed.swap(false, SeqCst) {
                self.state.lock().unwrap().delayed -= 1;
            }
            if length == 0 || link.loses_reply.load(SeqCst) {
                return Ok(());
            }
            client.write_all(&buffer[..length])?;
        }
    }
}

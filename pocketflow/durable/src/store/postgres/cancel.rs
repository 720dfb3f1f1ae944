//! Asking a server, over a second connection, to cancel a statement.
//!
//! That connection must stay open until the server closes it, as `psql`'s does. PgBouncer does not
//! pass on a request whose sender has left, and `tokio-postgres` by itself leaves at once.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::TryFutureExt;
use futures_util::future::MapOk;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres::{CancelToken, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

/// How a connection was made, which is how its statements must be cancelled.
#[derive(Clone)]
pub(super) struct Route {
    /// A name, or the folder of a Unix socket.
    pub(super) host: String,
    /// A Unix socket has none.
    pub(super) ip: Option<IpAddr>,
    pub(super) port: u16,
    pub(super) tls: Option<MakeRustlsConnect>,
}

impl Route {
    pub(super) async fn cancel(self, token: CancelToken) -> io::Result<()> {
        match self.ip {
            Some(ip) => {
                self.ask(TcpStream::connect((ip, self.port)).await?, token)
                    .await
            }
            #[cfg(unix)]
            None => {
                let path = format!("{}/.s.PGSQL.{}", self.host, self.port);
                self.ask(tokio::net::UnixStream::connect(path).await?, token)
                    .await
            }
            #[cfg(not(unix))]
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    async fn ask<S>(&self, socket: S, token: CancelToken) -> io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let socket = Lingering(socket);
        let asked = match self.tls.clone() {
            Some(mut tls) => {
                let tls = MakeTlsConnect::<Lingering<S>>::make_tls_connect(&mut tls, &self.host);
                let tls = Lingering(tls.map_err(io::Error::other)?);
                token.cancel_query_raw(socket, tls).await
            }
            None => token.cancel_query_raw(socket, NoTls).await,
        };
        asked.map_err(io::Error::other)
    }
}

/// A stream whose shutdown only waits for the other side to close, or a connector of such streams.
struct Lingering<T>(T);

impl<T: AsyncRead + Unpin> AsyncRead for Lingering<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(task, buffer)
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Lingering<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(task)
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        // The server sends nothing, so this read ends when it closes, in whatever way.
        let _ = ready!(self.poll_read(task, &mut ReadBuf::new(&mut [0])));
        Poll::Ready(Ok(()))
    }
}

impl<T: TlsStream + Unpin> TlsStream for Lingering<T> {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl<S, T: TlsConnect<S>> TlsConnect<S> for Lingering<T> {
    type Stream = Lingering<T::Stream>;
    type Error = T::Error;
    type Future = MapOk<T::Future, fn(T::Stream) -> Self::Stream>;

    fn connect(self, socket: S) -> Self::Future {
        self.0.connect(socket).map_ok(Lingering)
    }
}

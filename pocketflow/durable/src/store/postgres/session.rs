//! One open connection: hearing the server's warnings, and cancelling what it is doing.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::{AsyncMessage, Client, Connection, Socket};

use super::cancel::Route;

/// How long a retry waits for the server to take a cancel, and then for the statement to end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// A request to cancel that is slow goes on in the background for this long.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it closes the connection, once any statement in flight has had its reply.
pub(super) struct Session {
    pub(super) client: Client,
    route: Route,
    task: AbortHandle,
    is_unconfirmed: Arc<AtomicBool>,
}

impl Session {
    /// Serves the connection on the current runtime.
    pub(super) fn new<T: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        (client, mut connection): (Client, Connection<Socket, T>),
        route: Route,
    ) -> Self {
        let is_unconfirmed = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&is_unconfirmed);
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|task| connection.poll_message(task)).await {
                // The warning has no code of its own, and its words depend on the server's language.
                if let AsyncMessage::Notice(notice) = message
                    && notice.routine() == Some("SyncRepWaitForLSN")
                {
                    flag.store(true, Relaxed);
                }
            }
        });
        Self {
            client,
            route,
            task: task.abort_handle(),
            is_unconfirmed,
        }
    }

    /// Whether a commit has stopped waiting for its synchronous standby. The server reports success
    /// then, with only a warning, though a failover would lose that commit.
    pub(super) fn has_unconfirmed_commit(&self) -> bool {
        self.is_unconfirmed.load(Relaxed)
    }

    /// Stops the statement in flight, and closes the connection. A server does not notice that a
    /// connection has closed until its statement ends, so closing alone would leave it running.
    pub(super) async fn cancel(&self) {
        let request = self.route.clone().cancel(self.client.cancel_token());
        let request = tokio::spawn(timeout(REQUEST_TIMEOUT, request));
        // The end of the statement frees its locks, and may bring a warning.
        if let Ok(Ok(Ok(Ok(())))) = timeout(CANCEL_TIMEOUT, request).await {
            let _ = timeout(CANCEL_TIMEOUT, self.client.check_connection()).await;
        }
        self.task.abort();
    }
}

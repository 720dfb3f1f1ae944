//! One connection, which is made when it is needed and made again when it is cut.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::address::Address;
use crate::store::fault::Fault;

/// A statement that has no reply after this long is sent again on a new connection. The limit
/// doubles each time, since the statement may only be slow.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that takes this long over `SELECT 1` is away, though it lets clients in.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Connection {
    address: Arc<Address>,
    client: Option<Client>,
    /// The statements that were sent, less those that the database has carried out or refused.
    unanswered: u64,
}

/// Why a statement gave no rows.
pub(super) enum Failed {
    /// The database has refused its last try.
    Refused(Fault),
    /// The database could not be reached in time. The statement may have taken effect.
    Away(Fault),
}

impl From<Failed> for Fault {
    fn from(failed: Failed) -> Self {
        let (Failed::Refused(fault) | Failed::Away(fault)) = failed;
        fault
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // As text, so that the client's version is no part of this library's API.
        Self::broken(match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}

/// Whether the same statement may go well a moment later: after a lost connection (08), a clash of
/// transactions (40), a shutdown (57), or a failover that has left us on a read-only server.
fn may_pass(error: &tokio_postgres::Error) -> bool {
    let passing = ["08", "40", "57", "25006"];
    error
        .code()
        .is_none_or(|state| passing.iter().any(|start| state.code().starts_with(start)))
}

impl Connection {
    pub(super) fn new(address: Arc<Address>) -> Self {
        Self {
            address,
            client: None,
            unanswered: 0,
        }
    }

    /// Whether a statement that was given up on may still be on its way to the database.
    pub(super) fn has_strays(&self) -> bool {
        self.unanswered > 0
    }

    /// After a silence, a probe tells a slow statement from a pooler whose database is away.
    async fn connect(&self, after_silence: bool) -> Result<Client, Fault> {
        let client = self.address.connect().await?;
        if after_silence {
            let probe = timeout(PROBE_TIMEOUT, client.batch_execute("SELECT 1")).await;
            probe.map_err(|_| Fault::broken("it does not answer"))??;
        }
        Ok(client)
    }

    /// Runs a statement that is safe to repeat. It gives up if the database is still away at `give_up_at`.
    pub(super) async fn query(
        &mut self,
        sql: &str,
        parameters: &Parameters<'_>,
        give_up_at: Instant,
    ) -> Result<Vec<Row>, Failed> {
        let (mut limit, mut pause) = (FIRST_TIMEOUT, FIRST_PAUSE);
        loop {
            // If this future is dropped part-way, the connection goes with it.
            let kept = self.client.take().filter(|client| !client.is_closed());
            let is_new = kept.is_none();
            let connected = match kept {
                Some(client) => Ok(client),
                None => self.connect(limit > FIRST_TIMEOUT).await,
            };
            self.unanswered += u64::from(connected.is_ok());
            let fault = match connected {
                Ok(client) => match timeout(limit, client.query_typed(sql, parameters)).await {
                    Ok(Err(error)) if may_pass(&error) => error.into(),
                    Ok(result) => {
                        self.unanswered -= 1;
                        self.client = Some(client);
                        return result.map_err(|error| Failed::Refused(error.into()));
                    }
                    Err(_) => {
                        limit *= 2;
                        continue;
                    }
                },
                Err(fault) => fault,
            };
            if is_new && Instant::now() >= give_up_at {
                return Err(Failed::Away(fault));
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

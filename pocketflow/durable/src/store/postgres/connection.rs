//! One connection, which is made when it is needed and made again when it is cut.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Row, SimpleQueryMessage};

use super::address::{Address, Unreached};
use super::session::Session;
use super::trouble::{Failed, Trouble, is_read_only};

/// How long a request waits, at least, for a database that is away.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// A statement that has no reply after this long is cancelled, and sent again on a new connection.
/// The limit doubles each time, since the statement may only be slow.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that takes this long over a trivial statement is away, though it lets clients in.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads go well on an old primary, so a connection for reads asks this often if it is on one.
const PRIMARY_CHECK_INTERVAL: Duration = Duration::from_secs(1);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

const SILENT: &str = "it does not answer";
const UNCONFIRMED: &str = "its synchronous standby has not confirmed the commit";

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Connection {
    address: Arc<Address>,
    session: Option<Session>,
    /// The address's count of failovers when the session began.
    failovers: u64,
    /// Whether the session's last statement has had no reply.
    is_busy: bool,
    /// The statements that were sent, less those that the database has carried out or refused.
    unanswered: u64,
    /// When to ask next whether the server takes writes. A connection that writes finds out anyway.
    check_at: Option<Instant>,
    met_read_only: bool,
}

/// What one request has learned from its tries.
struct Tries {
    limit: Duration,
    stretch: u32,
    /// Whether the last try had no reply within its limit.
    was_silent: bool,
}

/// By how much to stretch the time for the next try to connect.
pub(super) fn stretched(stretch: u32, unreached: &Unreached) -> u32 {
    match unreached.was_slow {
        true => (stretch * 2).min(4),
        false => stretch,
    }
}

impl Connection {
    pub(super) fn new(address: Arc<Address>) -> Self {
        Self {
            address,
            session: None,
            failovers: 0,
            is_busy: false,
            unanswered: 0,
            check_at: None,
            met_read_only: false,
        }
    }

    pub(super) fn for_reads(address: Arc<Address>) -> Self {
        let mut connection = Self::new(address);
        connection.check_at = Some(Instant::now() + PRIMARY_CHECK_INTERVAL);
        connection
    }

    /// Whether a statement that was given up on may still be on its way to the database.
    pub(super) fn has_strays(&self) -> bool {
        self.unanswered > 0
    }

    /// Runs a statement that is safe to repeat. It gives up if the database is still away at `give_up_at`.
    pub(super) async fn query(
        &mut self,
        sql: &str,
        parameters: &Parameters<'_>,
        give_up_at: Instant,
    ) -> Result<Vec<Row>, Failed> {
        let mut pause = FIRST_PAUSE;
        let mut tries = Tries {
            limit: FIRST_TIMEOUT,
            stretch: 1,
            was_silent: false,
        };
        loop {
            self.close_if_unfit().await;
            let is_new = self.session.is_none();
            let failed = match self.try_once(sql, parameters, &mut tries).await {
                Err(failed) if failed.trouble == Trouble::Outage => failed,
                done => return done,
            };
            // Only a new connection shows that the database is away, and a slow statement does not.
            if is_new && !tries.was_silent && Instant::now() >= give_up_at {
                return Err(failed);
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Gives whether a commit of the session was left unconfirmed.
    async fn close(&mut self) -> bool {
        if let Some(session) = self.session.as_ref().filter(|_| self.is_busy) {
            session.cancel().await;
        }
        self.is_busy = false;
        let session = self.session.take();
        session.is_some_and(|session| session.has_unconfirmed_commit())
    }

    async fn close_if_unfit(&mut self) {
        let Some(session) = &self.session else { return };
        // It is still busy if the future of the last request was dropped.
        let mut is_fit = !self.is_busy && !session.client.is_closed();
        if is_fit && self.check_at.is_some_and(|at| at <= Instant::now()) {
            self.check_at = Some(Instant::now() + PRIMARY_CHECK_INTERVAL);
            self.is_busy = true;
            let asked = session.client.simple_query("SHOW transaction_read_only");
            let answer = timeout(PROBE_TIMEOUT, asked).await;
            self.is_busy = answer.is_err();
            let says_on = |message: &SimpleQueryMessage| match message {
                SimpleQueryMessage::Row(row) => row.get(0) == Some("on"),
                _ => false,
            };
            match answer {
                Ok(Ok(rows)) if rows.iter().any(says_on) => _ = self.address.note_failover(),
                Ok(Ok(_)) => {}
                _ => is_fit = false,
            }
        }
        if !is_fit || self.failovers != self.address.failovers() {
            self.close().await;
        }
    }

    /// After a silence, a probe tells a slow statement from a pooler whose database is away.
    async fn connect(&mut self, tries: &mut Tries) -> Result<Session, Failed> {
        self.failovers = self.address.failovers();
        let connected = self.address.connect(tries.stretch).await;
        let session = connected.map_err(|unreached| {
            tries.stretch = stretched(tries.stretch, &unreached);
            unreached.failed
        })?;
        if tries.limit > FIRST_TIMEOUT {
            let probe = timeout(PROBE_TIMEOUT, session.client.batch_execute("SELECT 1")).await;
            let Ok(probed) = probe else {
                session.cancel().await;
                return Err(Failed::outage(SILENT));
            };
            probed?;
        }
        Ok(session)
    }

    async fn try_once(
        &mut self,
        sql: &str,
        parameters: &Parameters<'_>,
        tries: &mut Tries,
    ) -> Result<Vec<Row>, Failed> {
        tries.was_silent = false;
        let session = match self.session.take() {
            Some(session) => session,
            None => self.connect(tries).await?,
        };
        let session = self.session.insert(session);
        self.unanswered += 1;
        self.is_busy = true;
        let reply = timeout(tries.limit, session.client.query_typed(sql, parameters)).await;
        self.is_busy = reply.is_err();
        let failed = match reply {
            _ if session.has_unconfirmed_commit() => Failed::outage(UNCONFIRMED),
            Ok(Ok(rows)) => {
                self.unanswered -= 1;
                // Others may have gone back to the old primary while there was no new one.
                if std::mem::take(&mut self.met_read_only) {
                    self.failovers = self.address.note_failover();
                }
                return Ok(rows);
            }
            Ok(Err(error)) => {
                if is_read_only(&error) {
                    self.met_read_only = true;
                    self.address.note_failover();
                }
                Failed::from(error)
            }
            Err(_) => Failed::outage(SILENT),
        };
        if failed.trouble != Trouble::Outage {
            self.unanswered -= 1;
            return Err(failed);
        }
        let was_busy = self.is_busy;
        if self.close().await {
            return Err(Failed::outage(UNCONFIRMED));
        }
        if was_busy {
            (tries.limit, tries.was_silent) = (tries.limit * 2, true);
        }
        Err(failed)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let busy = self.session.take().filter(|_| self.is_busy);
        if let (Some(session), Ok(runtime)) = (busy, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { session.cancel().await });
        }
    }
}

//! A trial's store on a server whose standby falls behind and takes over, as the seed decides.

use pocketflow_tests::Random;
use pocketflow_tests::postgres::{Database, Server, Session};

use super::postgres::Connected;
use super::{Standby, Store, Tables};
use crate::audit::Breach;

struct Schedule {
    database: Database,
    random: Random,
    failovers_left: usize,
    is_lagging: bool,
    /// Until the standby falls behind, or takes over if it lags.
    ticks_left: usize,
}

impl Store {
    pub fn that_fails_over(server: &Server, seed: u64) -> Self {
        let (database, mut random) = (server.database(), Random::new(seed.rotate_left(32)));
        let mut store = Self::of(Box::new(Connected::to_new(&database.url())));
        store.standby = Some(Box::new(Schedule {
            database,
            failovers_left: 1 + random.below(3),
            is_lagging: false,
            ticks_left: random.below(16),
            random,
        }));
        store
    }
}

impl Standby for Schedule {
    fn tick(&mut self, tables: &mut Box<dyn Tables>) -> Result<bool, Breach> {
        if self.ticks_left > 0 {
            self.ticks_left -= 1;
            return Ok(false);
        }
        if self.is_lagging {
            return self.take_over_if_lagging(tables);
        }
        // A run whose start is lost would be a new run, with other keys.
        if self.failovers_left > 0 && !tables.query("SELECT id FROM runs")?.is_empty() {
            self.database.server().add_lagging_standby();
            let reach = *self.random.pick(&[3, 10, 40]);
            (self.is_lagging, self.ticks_left) = (true, self.random.below(reach));
        }
        Ok(false)
    }

    fn take_over_if_lagging(&mut self, tables: &mut Box<dyn Tables>) -> Result<bool, Breach> {
        if !std::mem::take(&mut self.is_lagging) {
            return Ok(false);
        }
        let open_stores = tables.query("SELECT driver FROM drivers UNION SELECT 0")?;
        self.database.server().fail_over();
        *tables = Box::new(Connected::to(&self.database.url()));
        // This spares the wait for the lease of a store whose closing was lost.
        let open_stores = open_stores.join(", ");
        tables.execute(&format!(
            "UPDATE drivers SET expires = now() WHERE driver NOT IN ({open_stores})"
        ))?;
        (self.failovers_left, self.ticks_left) = (self.failovers_left - 1, self.random.below(16));
        Ok(true)
    }
}

/// The server goes on to the next seed, whose standbys should not have to copy this one's database.
impl Drop for Schedule {
    fn drop(&mut self) {
        let server = self.database.server();
        if self.is_lagging {
            server.fail_over();
        }
        let url = self.database.url();
        let (start, name) = url.rsplit_once('/').unwrap();
        let _ = Session::open(&format!("{start}/postgres")).query(&format!("DROP DATABASE {name}"));
    }
}

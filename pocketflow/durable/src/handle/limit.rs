//! `Limit`, which every process on a store shares.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::NodeContext;
use pocketflow_core::base::{Error, ErrorKind, Key};
use serde_json::json;

use crate::rules::shared_limit::Terms;
use crate::rules::time::later;
use crate::store::Store;

/// A limit on tries that holds across every process on a store. [`Store::limit`] makes one, and a
/// node waits for it with `#[node(permit = self.limit.acquire(cx))]`.
///
/// Limits with one name are one limit. If their numbers differ, the strictest hold, among those
/// that now have a try working or waiting. So a deploy can raise a limit as well as lower it.
#[derive(Clone)]
#[must_use = "a limit does nothing until a node acquires it"]
pub struct Limit {
    store: Store,
    name: Arc<str>,
    terms: Arc<Terms>,
    is_per_group: bool,
}

impl Store {
    /// The limit of this name. Give it [`at_once`](Limit::at_once), a [`rate`](Limit::rate) or both.
    pub fn limit(&self, name: impl AsRef<str>) -> Limit {
        Limit {
            store: self.clone(),
            name: name.as_ref().into(),
            terms: Arc::default(),
            is_per_group: false,
        }
    }
}

impl Limit {
    /// Lets at most this many `tries` work at once. With 0, all of them wait.
    pub fn at_once(mut self, tries: u32) -> Self {
        Arc::make_mut(&mut self.terms).at_once = Some(tries);
        self
    }

    /// Lets at most this many `tries` begin in any `window`. With 0, all of them wait.
    ///
    /// Rates with different windows all hold, such as one for a minute and one for a day.
    pub fn rate(mut self, tries: u32, window: Duration) -> Self {
        let terms = Arc::make_mut(&mut self.terms);
        terms.rates.insert(later(0, window), tries);
        self
    }

    /// Gives each group these numbers for itself. Runs without a group are one group.
    ///
    /// It is then another limit than one of the same name that all groups share.
    pub fn per_group(mut self) -> Self {
        self.is_per_group = true;
        self
    }

    /// Waits for a permit, which is held until it is dropped. Waiting groups get one in turn, and
    /// a worker's run holds no slot meanwhile. Dropping the future gives up its place.
    ///
    /// It gives a [`Store`](ErrorKind::Store) error once the store has failed for 30 seconds. A
    /// limit with no numbers, or with a window of zero, gives an error at once.
    pub async fn acquire(
        &self,
        cx: &NodeContext,
    ) -> Result<impl fmt::Debug + Send + Sync + use<>, Error> {
        self.check()?;
        let name = match self.is_per_group {
            true => json!([&*self.name, cx.group()]),
            false => json!([&*self.name]),
        };
        let digest = |group: &str| Key::default().derive(group.as_bytes(), 0).short();
        let (name, group) = (name.to_string().into(), cx.group().map_or(0, digest));
        let ticket = (self.store.broker()).ask(name, group, Arc::clone(&self.terms))?;
        ticket.granted(|| cx.__idle()).await?;
        Ok(ticket)
    }

    fn check(&self) -> Result<(), Error> {
        let mistake = if *self.terms == Terms::default() {
            "limits nothing; give it `at_once` or `rate`"
        } else if self.terms.rates.contains_key(&0) {
            "has a `rate` whose window is zero"
        } else {
            return Ok(());
        };
        let message = format!("the limit {:?} {mistake}", self.name);
        Err(Error::of(ErrorKind::Failed, message))
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Limit").field("name", &self.name)).finish_non_exhaustive()
    }
}

//! What the tests of the store share.

use std::future::IntoFuture;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, Error, Outcome, Store};
use pocketflow_tests::postgres::{Database, Server, Session};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

/// How long a test waits for what must happen. Only a failure takes this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Only a batch of writes has this in it.
pub const WRITE: &str = "pocketflow.write_runs";

pub type Trail = Vec<String>;

/// An empty database on a server that other tests use too.
pub fn database() -> Database {
    static SERVER: LazyLock<Server> = LazyLock::new(Server::start);
    SERVER.database()
}

pub async fn connect(url: impl AsRef<str>) -> Store {
    Store::connect(url).await.unwrap()
}

/// A store whose lease runs out soon, though not so soon that a busy machine would lose it.
pub async fn connect_with_short_lease(url: &str) -> Store {
    let (clock, lease) = (None::<fn() -> SystemTime>, Duration::from_secs(6));
    let store = pocketflow::__private::connect_with(url, clock, lease);
    store.await.unwrap()
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits for the role's other connections to close, which is when they report their statistics.
pub async fn until_alone(session: &Session) {
    let others =
        "SELECT pid FROM pg_stat_activity WHERE usename = current_user AND pid <> pg_backend_pid()";
    let is_alone = async || session.query(others).unwrap().is_empty();
    until("the stores have closed", is_alone).await;
}

pub async fn in_time<T>(work: impl IntoFuture<Output = T>) -> T {
    let ended = tokio::time::timeout(PATIENCE, work).await;
    ended.expect("it took too long")
}

pub async fn finished(drive: impl IntoFuture<Output = Result<Outcome<Trail>, Error>>) -> Trail {
    match in_time(drive).await {
        Ok(Outcome::Finished { state, .. }) => state,
        other => panic!("the run did not finish: {other:?}"),
    }
}

/// The path of each saved step.
pub async fn steps(runs: &Durable<Trail>, id: &str) -> Vec<String> {
    let history = runs.history(id).await.unwrap();
    history.into_iter().map(|step| step.path).collect()
}

/// A worker, which works until this is dropped.
pub struct Working(JoinHandle<Result<(), Error>>);

impl Working {
    pub fn on(runs: &Durable<Trail>) -> Self {
        Self(tokio::spawn(runs.worker().run()))
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// What has happened outside the store, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub async fn until(&self, line: &str) {
        until(line, async || self.lines().iter().any(|had| had == line)).await;
    }
}

pub struct Parcel;

#[node(signal = "parcel")]
impl Parcel {
    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

/// Takes every signal that it is sent, so one that was saved twice shows twice.
pub fn inbox(store: Store) -> Durable<Trail> {
    flow! { Parcel - _ >> Parcel }.durable(store, "inbox")
}

/// The signals that a run of [`inbox`] has been sent.
pub async fn received(runs: &Durable<Trail>, id: &str) -> Trail {
    runs.resume(id).await.unwrap();
    runs.state(id).await.unwrap()
}

/// A step that stays in flight until the test lets it go. It then signs with its driver's name.
#[derive(Clone)]
pub struct Hold {
    driver: &'static str,
    log: Log,
    exit: Arc<Semaphore>,
}

#[node]
impl Hold {
    async fn exec(&self, cx: &NodeContext) -> String {
        let (driver, id) = (self.driver, cx.run_id().unwrap());
        self.log.add(format!("{driver} begins {id}"));
        let _end = AddOnDrop(&self.log, format!("{driver} ends {id}"));
        if let Ok(permit) = self.exit.acquire().await {
            permit.forget();
        }
        driver.to_owned()
    }

    fn post(trail: &mut Trail, driver: String) {
        trail.push(driver);
    }
}

impl Hold {
    pub fn new(driver: &'static str, log: &Log) -> Self {
        let (log, exit) = (log.clone(), Arc::new(Semaphore::new(0)));
        Self { driver, log, exit }
    }

    pub fn on(&self, store: Store) -> Durable<Trail> {
        let hold = self.clone();
        flow! { hold }.durable(store, "held")
    }

    /// Lets go the run that has waited longest.
    pub fn release_one(&self) {
        self.exit.add_permits(1);
    }

    pub fn release_all(&self) {
        self.exit.close();
    }
}

struct AddOnDrop<'a>(&'a Log, String);

impl Drop for AddOnDrop<'_> {
    fn drop(&mut self) {
        self.0.add(std::mem::take(&mut self.1));
    }
}

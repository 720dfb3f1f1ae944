//! What is outside the runs: the clock, and a service that holds each call until it is told to reply.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use pocketflow::NodeContext;
use tokio::sync::oneshot;

use super::script::START;
use crate::audit::Audit;
use crate::values::random_for;

pub fn time(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

#[derive(Clone)]
pub struct World {
    clock: Arc<AtomicU64>,
    service: Arc<Mutex<Service>>,
}

#[derive(Default)]
pub struct Service {
    pub audit: Audit,
    pub replies_at_once: bool,
    /// These are not held again, so it makes no difference whether a crash loses their replies.
    replied: HashSet<String>,
    held: Vec<Held>,
}

struct Held {
    name: String,
    worker: Option<usize>,
    reply: oneshot::Sender<()>,
}

/// How the nodes of one worker, or of the operator, reach the service.
#[derive(Clone)]
pub struct Line {
    pub world: World,
    pub worker: Option<usize>,
}

impl World {
    pub fn new() -> Self {
        Self {
            clock: Arc::new(AtomicU64::new(START)),
            service: Arc::default(),
        }
    }

    pub fn now(&self) -> u64 {
        self.clock.load(SeqCst)
    }

    pub fn set_clock(&self, now: u64) {
        self.clock.store(now, SeqCst);
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }
}

impl Line {
    pub async fn call(&self, name: &str, cx: &NodeContext) -> Result<(), &'static str> {
        let (reply, replied) = oneshot::channel();
        {
            let mut service = self.world.service();
            service.audit.note_call(name, &cx.key());
            if cx.attempt() == 1 && random_for(name).one_in(3) {
                return Err("try again");
            }
            if service.replies_at_once || service.replied.contains(name) {
                return Ok(());
            }
            let (name, worker) = (name.to_owned(), self.worker);
            service.held.push(Held {
                name,
                worker,
                reply,
            });
        }
        replied.await.map_err(|_| "hung up")
    }
}

impl Service {
    /// The calls that are still waited for, sorted, each with the worker that made it.
    pub fn held(&mut self) -> Vec<(String, Option<usize>)> {
        self.held.retain(|held| !held.reply.is_closed());
        self.held.sort_by(|a, b| a.name.cmp(&b.name));
        Vec::from_iter((self.held.iter()).map(|held| (held.name.clone(), held.worker)))
    }

    pub fn reply(&mut self, name: &str) {
        self.replied.insert(name.to_owned());
        for held in self.held.extract_if(.., |held| held.name == name) {
            let _ = held.reply.send(());
        }
    }
}

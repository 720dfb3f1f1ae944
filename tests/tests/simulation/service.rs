//! A mock service that honours idempotency keys, and replies only when the simulation lets it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use pocketflow::NodeContext;
use pocketflow_tests::Random;
use tokio::sync::oneshot;

use crate::audit::Audit;
use crate::plan::Quirks;
use crate::state::{Receipt, Request};

pub type Reply = Result<Receipt, Trouble>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// The effect happened, and another try will hear of it.
    LostReply,
    /// The effect happened, but only the next drive will hear of it.
    Outage,
    /// The service never takes this input.
    Refused,
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{self:?}")
    }
}

impl std::error::Error for Trouble {}

/// What the service needs to know of the node that calls it.
#[derive(Clone, Copy)]
pub struct Caller {
    /// A failure would reach a `fallback`, `keep_going` or `Err` edge, so an outage would change the result.
    pub recovers: bool,
    /// The node saves a reply as soon as it is sent.
    pub saves_replies: bool,
}

/// Everything outside the run, which outlives its drives.
#[derive(Clone)]
pub struct World(Arc<Mutex<Service>>);

pub struct Service {
    pub audit: Audit,
    pub random: Random,
    quirks: Quirks,
    last_stamp: u64,
    receipts_by_key: HashMap<String, Receipt>,
    calls_until_outage: Option<usize>,
    held: Vec<Held>,
    arrived: Vec<String>,
    /// The gates that `answer_with` has answered in this drive.
    pub answered_in_place: Vec<String>,
}

struct Held {
    context: NodeContext,
    name: String,
    caller: Caller,
    reply: Reply,
    sender: oneshot::Sender<Reply>,
}

impl World {
    pub fn new(seed: u64, quirks: Quirks) -> Self {
        Self(Arc::new(Mutex::new(Service {
            audit: Audit::default(),
            random: Random::new(!seed),
            quirks,
            last_stamp: 0,
            receipts_by_key: HashMap::new(),
            calls_until_outage: None,
            held: Vec::new(),
            arrived: Vec::new(),
            answered_in_place: Vec::new(),
        })))
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.0.lock().unwrap()
    }
}

impl Service {
    pub fn call(
        &mut self,
        request: &Request,
        caller: Caller,
        cx: &NodeContext,
    ) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        // The thread of an abandoned try may start late, and must not count against a later drive.
        if !cx.is_cancelled() {
            self.audit.note_call(&request.name, &cx.key());
            (self.audit).note_stamp(&request.name, &cx.key(), request.stamp);
            let reply = self.reply(request, caller, cx);
            self.held.push(Held {
                name: request.name.clone(),
                caller,
                context: cx.clone(),
                reply,
                sender,
            });
        }
        receiver
    }

    fn reply(&mut self, request: &Request, caller: Caller, cx: &NodeContext) -> Reply {
        if request.is_refused {
            return Err(Trouble::Refused);
        }
        let receipt = (self.receipts_by_key.entry(cx.key()))
            .or_insert_with(|| Receipt::of_call(&request.name, self.quirks));
        if let Some(calls) = self.calls_until_outage.filter(|_| !caller.recovers) {
            self.calls_until_outage = calls.checked_sub(1);
            if calls == 0 {
                return Err(Trouble::Outage);
            }
        }
        if cx.attempt() == 1 && self.random.one_in(10) {
            return Err(Trouble::LostReply);
        }
        Ok(receipt.clone())
    }

    pub fn answer_in_place(&mut self, name: &str) -> Receipt {
        self.answered_in_place.push(name.to_owned());
        Receipt::of_gate(name, self.quirks)
    }

    pub fn new_stamp(&mut self) -> u64 {
        self.last_stamp += 1;
        self.last_stamp
    }

    pub fn fail_after(&mut self, calls: usize) {
        self.calls_until_outage = Some(calls);
    }

    /// The thread of an abandoned `blocking` try still waits for its reply, but its run does not.
    pub fn has_waiting_caller(&self) -> bool {
        self.held.iter().any(|held| !held.context.is_cancelled())
    }

    /// Sends one reply or several at once, in a random order. It gives false if none was held.
    pub fn send_some_replies(&mut self) -> bool {
        if self.held.is_empty() {
            return false;
        }
        self.held.sort_by(|a, b| a.name.cmp(&b.name));
        self.random.shuffle(&mut self.held);
        let count = *self.random.pick(&[1, 1, 2, usize::MAX]);
        for held in self.held.drain(..count.min(self.held.len())) {
            // The store must refuse a lossy output, so that work has to run again.
            let is_to_be_saved =
                held.reply.is_ok() && held.caller.saves_replies && !self.quirks.lossy_outputs;
            if held.sender.send(held.reply).is_ok() && is_to_be_saved {
                self.arrived.push(held.name);
            }
        }
        true
    }

    /// Hangs up on every caller, and gives the work whose replies the drive had to save.
    pub fn end_drive(&mut self) -> Vec<String> {
        self.held.clear();
        self.calls_until_outage = None;
        std::mem::take(&mut self.arrived)
    }
}

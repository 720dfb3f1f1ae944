//! The hooks of a trial. They end its waits in place, bring about its variations, and note what it does.
//!
//! A trial thus never pauses. A pause would read the run back, and hide in a clean run the very
//! faults that a crash is to show. A crash before a gate's step is saved does what a pause would.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Awaits, Error, Key, NodePath, lock};
use pocketflow_core::node::outline::{Outline, Wait};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Heard, Hooks, Listener, Note, Spending};
use pocketflow_recording::Difference;
use serde_json::Value;

use super::memory::Memory;
use super::variation::{Mishap, Variation};
use crate::definition::Named;

/// What all the trials of a rehearsal share.
pub(super) struct Script {
    pub(super) flow: (&'static str, Outline),
    /// The name and the JSON of each signal, in order.
    pub(super) signals: Vec<(String, String)>,
    pub(super) has_answerer: bool,
    pub(super) is_replay: bool,
    /// A question is answered once for all trials, since `answer_with` may keep a count. They are by
    /// the visit, and by the path or, for items that come in any order, by what was asked.
    pub(super) answers: Mutex<HashMap<(u32, String), String>>,
}

impl Script {
    pub(super) fn top(&self) -> Named<'_> {
        Named::new(self.flow.0, &self.flow.1)
    }

    fn node_at(&self, at: &Scope<'_>) -> Option<Named<'_>> {
        Some(self.top().way_to(&at.place.node_path()).pop()?.0)
    }
}

fn names_of_answer(asked: &Value, at: &Scope<'_>) -> [(u32, String); 2] {
    let path = at.place.node_path();
    [
        format!("{} {asked}", path.clone().without_items()),
        path.to_string(),
    ]
    .map(|name| (at.place.visits(), name))
}

pub(super) struct TrialHooks {
    script: Arc<Script>,
    memory: Arc<Memory>,
    pub(super) seen: Arc<Mutex<Seen>>,
}

/// It lasts through the trial's crash.
#[derive(Default)]
pub(super) struct Seen {
    /// Each with the key of the work that it has happened to.
    variations: Vec<(Variation, Option<Key>)>,
    /// For each of the script's signals, the key of the gate that has taken it.
    takers: Vec<Option<Key>>,
    /// The flow whose member a signal is interrupting, and whether a step in it has begun.
    interrupted: Option<(NodePath, bool)>,
    pub(super) questions: HashMap<Key, (NodePath, Value)>,
    /// The path of a gate that has asked otherwise after the crash, and the field that differs.
    pub(super) changed_question: Option<(String, String)>,
    /// The paths of the steps that began, without indices, each with its place in that order.
    pub(super) begun: HashMap<NodePath, usize>,
    pub(super) last_begun: String,
    pub(super) labels: HashSet<(NodePath, &'static str)>,
    /// By the path without indices, the keys that calls have asked for.
    pub(super) keys: BTreeMap<String, HashSet<Key>>,
}

impl Seen {
    /// Gives the mishap that is `wanted`, if it is to happen to the work `at` this place.
    fn mishap(&mut self, wanted: impl Fn(&Mishap) -> bool, at: &Scope<'_>) -> Option<&Mishap> {
        let mut all = self.variations.iter_mut();
        let variation = all.find_map(|(variation, key)| {
            let is_here = wanted(&variation.mishap)
                && variation.node == at.place.node_path().without_items()
                && *key.get_or_insert(at.key()) == at.key();
            is_here.then_some(&*variation)
        })?;
        Some(&variation.mishap)
    }

    /// Whether the run came to each of its variations.
    pub(super) fn has_varied(&self) -> bool {
        self.variations.iter().all(|(_, key)| key.is_some())
    }
}

impl TrialHooks {
    pub(super) fn new(
        script: &Arc<Script>,
        memory: &Arc<Memory>,
        variations: &[Variation],
    ) -> Self {
        let seen = Seen {
            variations: variations.iter().map(|it| (it.clone(), None)).collect(),
            takers: vec![None; script.signals.len()],
            ..Seen::default()
        };
        Self {
            script: Arc::clone(script),
            memory: Arc::clone(memory),
            seen: Arc::new(Mutex::new(seen)),
        }
    }

    fn gate_at(&self, at: &Scope<'_>) -> Option<&Wait> {
        self.script.node_at(at)?.gate()
    }

    fn signal_for(&self, name: &str, gate: &Wait, at: &Scope<'_>) -> Option<String> {
        let (takers, key) = (&mut lock(&self.seen).takers, Some(at.key()));
        let is_next = |(place, (sent, json)): &(usize, &(String, String))| {
            takers[*place].is_none() && sent == name && (gate.decoder)(json.as_bytes()).is_ok()
        };
        let place = (takers.iter().position(|taker| *taker == key))
            .or_else(|| Some(self.script.signals.iter().enumerate().find(is_next)?.0))?;
        takers[place] = key;
        Some(self.script.signals[place].1.clone())
    }

    fn note_question(&self, asked: &Value, at: &Scope<'_>) {
        let (mut seen, path) = (lock(&self.seen), at.place.node_path());
        let earlier = seen.questions.insert(at.key(), (path, asked.clone()));
        if let Some((path, earlier)) = earlier.filter(|it| it.1 != *asked && at.progress.is_some())
        {
            let field = Difference::of("question", asked, &earlier).place;
            seen.changed_question
                .get_or_insert((path.to_string(), field));
        }
    }
}

impl Hooks for TrialHooks {
    fn for_run_within(self: Arc<Self>, _: &str) -> Option<Arc<dyn Hooks>> {
        Some(Arc::new(WithinHooks(self)))
    }

    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {
        let node = || at.place.node_path().without_items();
        match *note {
            Note::StepBegan => {
                let seen = &mut *lock(&self.seen);
                let place = seen.begun.len();
                seen.begun.entry(node()).or_insert(place);
                seen.last_begun = at.place.path().to_string();
                let flow = at.place.node_path().parent();
                (lock(&self.memory.0).unsaved_steps).insert(flow, seen.last_begun.clone());
            }
            Note::Ended(Some(label)) | Note::FlowEnded(label) => {
                let mut seen = lock(&self.seen);
                // An interrupted node's action is ignored.
                if seen.interrupted.is_none() {
                    seen.labels.insert((node(), label));
                }
            }
            Note::LeavesBySignal { label, .. } => {
                _ = lock(&self.seen).labels.insert((node(), label))
            }
            Note::WaitBegan(asked)
                if self
                    .gate_at(at)
                    .is_some_and(|it| it.awaits == Awaits::Answer) =>
            {
                self.note_question(asked, at);
            }
            Note::WaitEnded(Some(answer)) => {
                if let Some((_, asked)) = lock(&self.seen).questions.get(&at.key()) {
                    for name in names_of_answer(asked, at) {
                        (lock(&self.script.answers).entry(name))
                            .or_insert_with(|| answer.to_owned());
                    }
                }
            }
            _ => {}
        }
    }

    fn note_spending(&self, spending: &Spending<'_>) {
        let mut run = lock(&self.memory.0);
        let total = run.spent.entry(spending.name.to_owned()).or_default();
        *total = total.saturating_add(spending.amount);
    }

    fn note_key(&self, path: &str, key: Key) {
        let node = NodePath::from_stored(path).without_items().to_string();
        lock(&self.seen).keys.entry(node).or_default().insert(key);
    }

    fn skips_pauses(&self) -> bool {
        true
    }

    fn forces_failure(&self, is_exec: bool, at: &Scope<'_>) -> bool {
        let wanted = if is_exec {
            Mishap::ExecFails
        } else {
            Mishap::NodeFails
        };
        lock(&self.seen).mishap(|it| *it == wanted, at).is_some()
    }

    fn recall_wait(
        &self,
        asked: Option<&Value>,
        at: &Scope<'_>,
    ) -> Option<Result<Option<String>, Error>> {
        let is_late = |it: &Mishap| *it == Mishap::DeadlinePasses;
        if lock(&self.seen).mishap(is_late, at).is_some() {
            return Some(Ok(None));
        }
        let gate = self.gate_at(at).filter(|_| !self.script.is_replay)?;
        let (given, may_come) = match (&gate.awaits, asked) {
            (Awaits::Signal(name), _) => (self.signal_for(name, gate, at), false),
            (_, Some(asked)) => {
                let answers = lock(&self.script.answers);
                let known = names_of_answer(asked, at)
                    .iter()
                    .find_map(|name| answers.get(name).cloned());
                (known, self.script.has_answerer)
            }
            (_, None) => return Some(Ok(None)),
        };
        (given.is_some() || (gate.time.is_some() && !may_come)).then_some(Ok(given))
    }

    fn listen(&self, edges: Vec<Heard>, at: &Scope<'_>) -> Option<Box<dyn Listener>> {
        let mut seen = lock(&self.seen);
        let Mishap::Signal(name, json) = seen.mishap(|it| matches!(it, Mishap::Signal(..)), at)?
        else {
            return None;
        };
        let taken = (
            edges.iter().position(|edge| edge.name == *name)?,
            json.clone(),
        );
        seen.interrupted = Some((at.place.node_path().parent(), false));
        Some(Box::new(Interrupter(Arc::clone(&self.seen), taken)))
    }

    /// Only a `keep_going` step begins, in order to run its `post`.
    fn cuts_off(&self, step: &Scope<'_>) -> bool {
        let mut seen = lock(&self.seen);
        let is_around = |(flow, _): &&mut (NodePath, bool)| step.place.node_path().is_inside(flow);
        let Some((_, has_begun)) = seen.interrupted.as_mut().filter(is_around) else {
            return false;
        };
        let must_post = self
            .script
            .node_at(step)
            .is_some_and(Named::posts_if_interrupted);
        std::mem::replace(has_begun, true) || !must_post
    }

    fn interruption(&self, at: &Scope<'_>) -> Option<BoxFuture<'static, ()>> {
        let seen = lock(&self.seen);
        let (flow, _) = seen.interrupted.as_ref()?;
        (at.place.node_path().is_inside(flow)).then(|| Box::pin(ready(())) as _)
    }
}

/// Takes the edge with this number, for a signal with this JSON.
struct Interrupter(Arc<Mutex<Seen>>, (usize, String));

impl Listener for Interrupter {
    fn until_dropped(&self) -> BoxFuture<'_, ()> {
        Box::pin(pending())
    }

    fn look_again(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    fn is_interrupted(&self) -> bool {
        true
    }

    fn take(&self) -> BoxFuture<'_, Result<(usize, String), Error>> {
        Box::pin(ready(Ok(self.1.clone())))
    }

    fn wait_on(&self) {}
}

impl Drop for Interrupter {
    fn drop(&mut self) {
        lock(&self.0).interrupted = None;
    }
}

/// Those of a run `within` a node, which is no part of the flow's graph.
struct WithinHooks(Arc<TrialHooks>);

impl Hooks for WithinHooks {
    fn for_run_within(self: Arc<Self>, _: &str) -> Option<Arc<dyn Hooks>> {
        Some(self)
    }

    fn note_key(&self, path: &str, key: Key) {
        self.0.note_key(path, key);
    }

    fn skips_pauses(&self) -> bool {
        true
    }

    fn recall_wait(
        &self,
        asked: Option<&Value>,
        _: &Scope<'_>,
    ) -> Option<Result<Option<String>, Error>> {
        (asked.is_none() && !self.0.script.is_replay).then_some(Ok(None))
    }
}

//! Handing out the calls of a recording, for `replay` and `reuse`.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Amounts, DynError, Error, ErrorKind, Json, NodePath, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Heard, Hooks, Lazy, Listener, Mistake, Note, Overrun};
use serde_json::Value;

use crate::difference::Lack;
use crate::draft::{Call, Draft, Ended, Status, node_at, paths_around};
use crate::interruptions::{Interruptions, called_with};
use crate::node_name::{NodeName, names_in, unknown_node};
use crate::unfinished::{Dropper, Unfinished};
use crate::unused_calls::UnusedCalls;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Replay,
    Reuse,
}

pub(crate) struct Playback {
    mode: Mode,
    entries: Arc<Vec<Arc<Draft>>>,
    /// The visits of nodes whose work was dropped, or may have been by a failure inside them.
    broken_off: HashSet<(NodePath, u32)>,
    /// The visits of nodes that a budget did not stop, though it was reached before they ended.
    overruns: HashMap<(NodePath, u32), Vec<Overrun>>,
    interruptions: Interruptions,
    /// The path and visit of each step at which the recorded run was still waiting.
    open_waits: HashSet<(NodePath, u32)>,
    /// Those of them that are sleeps, with their items' indices, since no input tells sleeps apart.
    open_sleeps: HashSet<(String, u32)>,
    live: Mutex<Vec<NodeName>>,
    unknown_node: OnceLock<Mistake>,
    used: Mutex<Use>,
}

#[derive(Default)]
struct Use {
    calls: UnusedCalls,
    /// The paths at which the run is in a visit that was broken off.
    in_broken_off: HashSet<String>,
    /// The paths at which the run is in one of the `overruns`.
    in_overrun: HashMap<String, Vec<Overrun>>,
    unfinished: Unfinished,
    /// The nodes that have started a run `within` themselves.
    callers: HashSet<NodePath>,
    /// The paths at which the run has come to work that was dropped.
    at_dropped: HashMap<String, Dropper>,
}

impl Hooks for Playback {
    fn replaces(&self, older: &dyn Hooks) -> bool {
        (older as &dyn Any).is::<Self>()
    }

    fn for_run_within(self: Arc<Self>, path: &str) -> Option<Arc<dyn Hooks>> {
        lock(&self.used).callers.insert(node_at(path));
        Some(self)
    }

    fn stops_with(&self, error: &Error) -> bool {
        matches!(
            error.kind(),
            ErrorKind::NotRecorded | ErrorKind::EndOfRecording
        )
    }

    fn setup_error(&self) -> Option<Error> {
        self.unknown_node.get().map(Mistake::error)
    }

    fn make_live(&self, node: &str, nodes: &[Vec<String>]) -> bool {
        let name = NodeName::new(node);
        // The flow's shape does not show the runs `within` a node, but their entries do.
        let is_within = |entry: &Draft| {
            let names = names_in(entry.path());
            name.covers(&names)
                && nodes.iter().any(|outer| {
                    !outer.is_empty()
                        && names.len() > outer.len()
                        && names.starts_with(outer)
                        && !nodes
                            .iter()
                            .any(|inner| inner.len() > outer.len() && inner.starts_with(outer))
                })
        };
        if !nodes.iter().any(|names| name.covers(names))
            && !self.entries.iter().any(|it| is_within(it))
        {
            (self.unknown_node).get_or_init(|| unknown_node("live", node, "the flow"));
        }
        lock(&self.live).push(name);
        true
    }

    fn time_to_be_dropped(&self, error: &Error, caller: &str) -> Option<Duration> {
        let used = lock(&self.used);
        let dropper = used.at_dropped.get(error.path())?;
        (error.is_provisional() && dropper.node == node_at(caller)).then_some(dropper.time)
    }

    /// A lower limit holds, and so does any limit on more than the recorded step spent.
    fn allows_overrun(&self, now: &Overrun, path: &str) -> bool {
        let in_overrun = &lock(&self.used).in_overrun;
        let steps = [path].into_iter().chain(paths_around(path));
        let mut recorded = steps.filter_map(|step| in_overrun.get(step)).flatten();
        recorded
            .any(|then| then.name == now.name && then.limit <= now.limit && now.total <= then.total)
    }

    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {
        match note {
            _ if self.broken_off.is_empty() && self.overruns.is_empty() => {}
            Note::StepBegan => self.begin_step(at.place.path().as_str(), at.place.visits()),
            Note::Ended(Some(_)) => {
                lock(&self.used).in_overrun.remove(at.place.path().as_str());
            }
            _ => {}
        }
    }

    fn listen(&self, edges: Vec<Heard>, at: &Scope<'_>) -> Option<Box<dyn Listener>> {
        self.interruptions.listen(&edges, at)
    }

    fn cuts_off(&self, step: &Scope<'_>) -> bool {
        self.interruptions.cuts_off(step)
    }

    fn interruption(&self, at: &Scope<'_>) -> Option<BoxFuture<'static, ()>> {
        (self.interruptions.has_cut_short(at)).then(|| Box::pin(std::future::ready(())) as _)
    }

    fn recall_call(
        &self,
        input: Lazy<'_, Result<Json, String>>,
        read: &mut dyn FnMut(&[u8]) -> Result<(), String>,
        at: &Scope<'_>,
    ) -> Option<Result<(), Error>> {
        if self.is_live(at) {
            return None;
        }
        let recalled = self.recall(input(), read, at);
        match self.mode {
            Mode::Reuse => recalled.ok(),
            Mode::Replay => Some(recalled.flatten()),
        }
    }

    fn recall_wait(
        &self,
        asked: Option<&Value>,
        at: &Scope<'_>,
    ) -> Option<Result<Option<String>, Error>> {
        let answer_to = |asked: &Value| {
            let (_, answer) = self.use_call(&Draft::input_text(asked.clone()), at)?;
            Ok(answer.map(ToString::to_string))
        };
        let is_replayed = self.mode == Mode::Replay && !(asked.is_some() && self.is_live(at));
        is_replayed.then(|| asked.map_or_else(|| self.skip_sleep(at), answer_to))
    }
}

impl Playback {
    fn is_live(&self, at: &Scope<'_>) -> bool {
        let live = lock(&self.live);
        (live.iter()).any(|node| node.covers(&names_in(at.place.path().as_str())))
    }

    /// The error for a wait that the recorded run was still in. The work beside it goes on first.
    fn end_of_recording(&self, at: &Scope<'_>) -> Option<Error> {
        let step = (node_at(at.place.path().as_str()), at.place.visits());
        let what = "is where the recording ends, since its run was still waiting there";
        (self.open_waits.contains(&step)).then(|| {
            at.place
                .error(ErrorKind::EndOfRecording, what)
                .provisional(true)
        })
    }

    /// The outer error says why the recording has no result.
    fn recall(
        &self,
        input: Result<Json, String>,
        read: &mut dyn FnMut(&[u8]) -> Result<(), String>,
        at: &Scope<'_>,
    ) -> Result<Result<(), Error>, Error> {
        at.check_may_try()?;
        let lacks = |what: &str, cause: String| self.not_recorded(format!("{what}: {cause}"), at);
        let input = input.map_err(|cause| lacks("its input cannot be recorded", cause))?;
        let (call, output) = self.use_call(&input, at)?;
        if let Ended::Failed(error) = &call.ended {
            return Ok(Err(error.clone().into_error()));
        }
        read(output.map_or(&[], |output| output.as_bytes()))
            .map(Ok)
            .map_err(|cause| lacks("the recorded output does not fit its type", cause))
    }

    /// Uses up a recorded call. A replay spends what that did.
    fn use_call(&self, input: &Json, at: &Scope<'_>) -> Result<(&Call, Option<&Json>), Error> {
        let path = at.place.path();
        let taken = self.take(path.as_str(), at.place.visits(), input);
        let (call, output) = taken.map_err(|lack| self.without_result(lack, input, at))?;
        self.spend(&call.spent, at);
        Ok((call, output))
    }

    fn spend(&self, amounts: &Amounts, at: &Scope<'_>) {
        if let Some(monitor) = at.monitor.filter(|_| self.mode == Mode::Replay) {
            for (name, amount) in amounts {
                monitor.spend(&at.place.path(), name, *amount);
            }
        }
    }

    /// The error for a call that has no result. If the recorded run began it, the budget may be why.
    fn without_result(&self, lack: Lack, input: &Json, at: &Scope<'_>) -> Error {
        let (path, visit) = (at.place.path(), at.place.visits());
        let spent = (lock(&self.used).unfinished).take_spending(path.as_str(), visit, input);
        let error = self.not_recorded(lack, at);
        let Some(spent) = spent else {
            return error;
        };
        if let Some(end) = self.end_of_recording(at) {
            return end;
        }
        self.spend(&spent, at);
        if error.is_provisional() {
            // The calls beside it have yet to spend. The driver looks at the budget after them.
            return error;
        }
        lock(&self.used).in_overrun.clear();
        at.check_may_try().err().unwrap_or(error)
    }

    /// A run that lost a race in its sleep must not win it now.
    fn skip_sleep(&self, at: &Scope<'_>) -> Result<Option<String>, Error> {
        let step = (at.place.path().to_string(), at.place.visits());
        if let Some(end) = self
            .end_of_recording(at)
            .filter(|_| self.open_sleeps.contains(&step))
        {
            return Err(end);
        }
        if !lock(&self.used).lost_race(at.place.path().as_str(), at.place.visits()) {
            return Ok(None);
        }
        Err(self.not_recorded("the recorded sleep never ended", at))
    }

    fn not_recorded(&self, cause: impl Into<Box<DynError>>, at: &Scope<'_>) -> Error {
        let error = (at.place).error(ErrorKind::NotRecorded, "is not in the recording");
        // In the recorded run, a failure beside this call may have dropped it.
        let may_have_dropped = self.may_have_dropped(error.path(), at.place.visits());
        let used = &mut *lock(&self.used);
        if let Some(dropper) = used.unfinished.dropper(error.path(), at.place.visits()) {
            used.at_dropped
                .insert(error.path().to_owned(), dropper.clone());
        }
        error.because(cause).provisional(may_have_dropped)
    }
}

impl Playback {
    pub(crate) fn new(entries: Vec<Arc<Draft>>, reuses: bool) -> Self {
        let mode = if reuses { Mode::Reuse } else { Mode::Replay };
        let (mut broken_off, mut used) = (HashSet::new(), Use::default());
        let (mut overruns, mut interruptions) = (HashMap::new(), Interruptions::default());
        // Each pass over a long recording misses the cache at every entry.
        let unusual = (entries.iter())
            .filter(|it| it.status.is_some() || it.error.is_some() || it.overruns.is_some());
        let unusual = Vec::from_iter(unusual.map(Arc::as_ref));
        if mode == Mode::Replay {
            interruptions = Interruptions::of(&entries);
            used.unfinished = Unfinished::of(&entries);
            let with_step = |entry: &&Draft| entry.overruns.clone().map(|all| (entry.step(), all));
            overruns.extend(unusual.iter().filter_map(with_step));
            let is_broken_off = |entry: &&&Draft| {
                let holds_failure = entry.error.is_some() && entry.input.is_none();
                holds_failure || entry.status == Some(Status::CutShort)
            };
            broken_off.extend(unusual.iter().filter(is_broken_off).map(|it| it.step()));
        }
        let usable = entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| mode.uses(entry));
        used.calls = UnusedCalls::of(
            usable.filter_map(|(at, entry)| Some((at, &**entry, called_with(entry)?))),
        );
        let paused = || {
            unusual
                .iter()
                .filter(|it| it.status == Some(Status::Paused) && it.call.is_none())
        };
        let open_waits = paused().map(|it| it.step()).collect();
        let open_sleeps = paused()
            .map(|it| (it.path().to_owned(), it.step().1))
            .collect();
        Self {
            mode,
            entries: Arc::new(entries),
            broken_off,
            overruns,
            interruptions,
            open_waits,
            open_sleeps,
            live: Mutex::default(),
            unknown_node: OnceLock::new(),
            used: Mutex::new(used),
        }
    }

    /// Notes that the run begins this `visit` of the step at `path`.
    fn begin_step(&self, path: &str, visit: u32) {
        let (mut used, step) = (lock(&self.used), (node_at(path), visit));
        match self.broken_off.contains(&step) {
            true => used.in_broken_off.insert(path.to_owned()),
            false => used.in_broken_off.remove(path),
        };
        match self.overruns.get(&step) {
            Some(overruns) => used.in_overrun.insert(path.to_owned(), overruns.clone()),
            None => used.in_overrun.remove(path),
        };
    }

    /// Whether the recorded run may have dropped the work at `path`, or never have begun it.
    fn may_have_dropped(&self, path: &str, visit: u32) -> bool {
        let in_broken_off = &lock(&self.used).in_broken_off;
        // Runs that race may share a path, so the step itself is known by its visit.
        !self.broken_off.is_empty()
            && (self.broken_off.contains(&(node_at(path), visit))
                || paths_around(path).any(|step| in_broken_off.contains(step)))
    }

    /// Uses up a recorded call of the node at `path` with this `input`.
    fn take(&self, path: &str, visit: u32, input: &Json) -> Result<(&Call, Option<&Json>), Lack> {
        // Work that was dropped must not take the result of the visit that made up for it.
        let is_strict = self.may_have_dropped(path, visit);
        let taken = lock(&self.used).calls.take(path, visit, input, is_strict);
        let taken = taken.map(|at| &self.entries[at]);
        let taken = taken.and_then(|entry| Some((entry.call.as_ref()?, entry.output.as_ref())));
        taken.ok_or_else(|| Lack {
            node: node_at(path),
            input: Arc::clone(input),
            entries: Arc::clone(&self.entries),
        })
    }
}

impl Mode {
    fn uses(self, entry: &Draft) -> bool {
        match entry.call.as_ref().map(|call| &call.ended) {
            _ if entry.status == Some(Status::Superseded) => false,
            Some(ended) => self == Self::Replay || matches!(ended, Ended::Returned),
            None => false,
        }
    }
}

impl Use {
    /// Whether the work at `path` was dropped by a node that had started it `within` itself.
    fn lost_race(&self, path: &str, visit: u32) -> bool {
        let dropper = self.unfinished.dropper(path, visit);
        dropper.is_some_and(|dropper| self.callers.contains(&dropper.node))
            && self.unfinished.was_dropped(path, visit)
    }
}

//! The shape of a node as plain data, for what looks at a flow without running it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pocketflow_json::{Codec, Decoder, Identify, Reading, Shaper};

use crate::base::edge_data::DataType;
use crate::base::{Awaits, Variants, saved_names};
use crate::runtime::hooks::SavingOption;

/// A node's place in a `flow!`, as it was written.
pub struct Site {
    pub name: &'static str,
    /// The names of a fan-out's branches. Any other node has none.
    pub branches: &'static [&'static str],
    pub edges: &'static [Edge],
    /// Its `Err` edge, which has no label.
    pub on_error: Option<&'static Edge>,
    pub on_signal: &'static [OnSignal],
}

pub struct OnSignal {
    pub name: &'static str,
    /// Its label is `Signal(name)`.
    pub edge: Edge,
}

/// A `Signal` edge, with the type that the node at its end takes.
#[derive(Clone, Copy)]
pub struct SignalEdge {
    pub site: &'static OnSignal,
    pub data: Option<DataType>,
}

impl SignalEdge {
    pub fn label(&self) -> &'static str {
        self.site.edge.label.unwrap_or_default()
    }

    /// What reads the signal's value.
    pub fn decoder(&self) -> Decoder {
        (self.data.and_then(DataType::decoder)).unwrap_or(|_| Ok(()))
    }

    /// The type that one of these carries to the node numbered `to`.
    pub fn data_for(edges: &[Self], to: usize) -> Option<DataType> {
        let edge = edges.iter().find(|edge| edge.site.edge.to == Some(to));
        edge?.data
    }
}

impl Site {
    /// Whether a stored run that stands at `saved` stands here. A fan-out is the same place as long
    /// as it keeps one of its branches.
    pub fn was_saved_as(&self, saved: &str) -> bool {
        saved_names(saved).any(|saved| saved == self.name || self.branches.contains(&saved))
    }

    /// The type that an edge from here carries to the node numbered `to`, if there is such an edge.
    pub fn data_for(&self, to: usize, actions: Variants) -> Option<DataType> {
        let leads_there = |edge: &&Edge| edge.to == Some(to);
        let mut edges = self.edges.iter().filter(leads_there);
        let on_error = self.on_error.filter(leads_there).map(|_| DataType::ERROR);
        on_error.or_else(|| edges.find_map(|edge| (actions.data_type)(edge.label?)))
    }
}

pub struct Edge {
    /// `None` stands for every action that has no edge of its own.
    pub label: Option<&'static str>,
    /// The number of a node, or `None` for the end of the flow.
    pub to: Option<usize>,
    /// What to call that end: the variant in `return Patch::Applied`, or else "end".
    pub end: &'static str,
}

pub enum Outline {
    Step {
        batch: bool,
        saves: Saves,
        work: Work,
    },
    Flow(Vec<MemberOutline>),
    FanOut(Vec<(&'static str, Outline)>),
}

impl Outline {
    /// Whether any function in it takes a context, and so can see a key.
    pub fn sees_key(&self) -> bool {
        match self {
            Self::Step { saves, .. } => saves.takes_context || self.work_sees_key(),
            Self::Flow(members) => members.iter().any(|member| member.outline.sees_key()),
            Self::FanOut(branches) => branches.iter().any(|(_, branch)| branch.sees_key()),
        }
    }

    /// The names that lead to each node in this one, which is called `name`, outermost first.
    pub fn node_names(&self, name: &str) -> Vec<Vec<String>> {
        let inner = match self {
            Self::Flow(members) => {
                Vec::from_iter(members.iter().map(|it| (it.site.name, &it.outline)))
            }
            Self::FanOut(branches) => Vec::from_iter(branches.iter().map(|it| (it.0, &it.1))),
            Self::Step {
                work: Work::SubFlow { name, outline, .. },
                ..
            } => vec![(*name, &**outline)],
            Self::Step { .. } => Vec::new(),
        };
        let inner = inner
            .into_iter()
            .flat_map(|(name, node)| node.node_names(name));
        // A flow that is run as a whole has no name, and a fan-out is in no path.
        let own = (!name.is_empty() && !matches!(self, Self::FanOut(_))).then_some(name);
        let with_own =
            |names: Vec<String>| Vec::from_iter(own.map(String::from).into_iter().chain(names));
        inner.chain([Vec::new()]).map(with_own).collect()
    }

    /// The same for only what a step does with each input.
    pub fn work_sees_key(&self) -> bool {
        let Self::Step { saves, work, .. } = self else {
            return false;
        };
        saves.work_takes_context
            || matches!(work, Work::SubFlow { outline, .. } if outline.sees_key())
    }
}

/// Gives the codec of a type, if it has serde.
pub type MaybeCodec<T> = fn() -> Option<Codec<T>>;

/// What a stored run can save of a step's work.
pub struct Saves {
    pub option: SavingOption,
    /// What reads the output of `exec`, or the state of a sub-flow.
    pub output: Option<Reading>,
    /// Whether its inputs are `Serialize`.
    pub has_identity: bool,
    /// What reads them back.
    pub input: Option<Reading>,
    /// Whether it is `keep_going`.
    pub keeps_failures: bool,
    /// Whether `exec` or `fallback` takes a context.
    work_takes_context: bool,
    /// Whether any of its functions does.
    takes_context: bool,
}

impl Saves {
    pub const fn new(option: SavingOption, work_takes_context: bool, takes_context: bool) -> Self {
        Self {
            option,
            output: None,
            has_identity: false,
            input: None,
            keeps_failures: false,
            work_takes_context,
            takes_context,
        }
    }

    pub fn keeping_failures(mut self) -> Self {
        self.keeps_failures = true;
        self
    }

    pub fn with_types<In, Out>(
        self,
        (identity, input): (Option<Identify<In>>, MaybeCodec<In>),
        output: MaybeCodec<Out>,
    ) -> Self {
        Self {
            output: output().map(|codec| codec.reading),
            has_identity: identity.is_some(),
            input: input().map(|codec| codec.reading),
            ..self
        }
    }
}

/// What a step does between `prep` and `post`.
pub enum Work {
    None,
    Exec,
    Gate(Wait),
    SubFlow {
        name: &'static str,
        actions: Variants,
        outline: Box<Outline>,
    },
    /// The same sub-flow as one further out, with that one's depth among the enclosing sub-flows.
    Recursion(usize),
}

/// A question, a signal or a sleep.
pub struct Wait {
    pub awaits: Awaits,
    /// Its deadline or sleep as it was written, such as "48h". It is empty if it is computed.
    pub time: Option<&'static str>,
    /// What reads its answer or signal.
    pub decoder: Decoder,
    pub shape: Shaper,
}

impl Wait {
    pub fn new(
        awaits: Awaits,
        time: Option<&'static str>,
        (decoder, shape): (Decoder, Shaper),
    ) -> Self {
        Self {
            awaits,
            time,
            decoder,
            shape,
        }
    }
}

/// One node of a flow.
pub struct MemberOutline {
    pub site: &'static Site,
    pub actions: Variants,
    pub takes_data: bool,
    pub signal_edges: Vec<SignalEdge>,
    pub outline: Outline,
}

/// When a node was boxed, among all such moments.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Moment(usize);

impl Moment {
    pub(super) fn now() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self(COUNT.fetch_add(1, Relaxed))
    }
}

/// Keeps an outline finite when a node's sub-flow holds that node again.
///
/// A node counts as the same if it has the same type and name. But nodes that hold their sub-flows
/// in boxes can be nested to some depth without any recursion, so it must be in the same box too.
pub struct Outliner {
    began: Moment,
    /// The innermost box around the node that was there before. A recursion makes new ones for ever.
    holder: Option<Moment>,
    /// The name of the node that is being asked for its outline.
    name: &'static str,
    /// The type, name and holder of each node whose sub-flow is being outlined.
    open: Vec<(&'static str, &'static str, Option<Moment>)>,
}

impl Default for Outliner {
    fn default() -> Self {
        Self {
            began: Moment::now(),
            holder: None,
            name: "",
            open: Vec::new(),
        }
    }
}

impl Outliner {
    /// Outlines what was `boxed` at that moment.
    pub(super) fn in_box(
        &mut self,
        boxed: Moment,
        outline: impl FnOnce(&mut Self) -> Outline,
    ) -> Outline {
        let outer = self.holder;
        if boxed < self.began {
            self.holder = Some(boxed);
        }
        let outline = outline(self);
        self.holder = outer;
        outline
    }

    /// Moves on to the node called `name`.
    pub(crate) fn at(&mut self, name: &'static str) -> &mut Self {
        self.name = name;
        self
    }

    /// Outlines the sub-flow of a node of type `N`, unless that would be a recursion.
    pub fn sub_flow<N>(&mut self, outline: impl FnOnce(&mut Self) -> Work) -> Work {
        let node = (std::any::type_name::<N>(), self.name, self.holder);
        if let Some(depth) = self.open.iter().position(|open| *open == node) {
            return Work::Recursion(depth);
        }
        self.open.push(node);
        let work = outline(self);
        self.open.pop();
        work
    }
}

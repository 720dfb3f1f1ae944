//! Whether a stored run can go on in this build of its flow. Nothing is run.

use std::sync::Arc;

use pocketflow_core::base::{Action, Error, ErrorKind, NodePath, Variants};
use pocketflow_core::node::outline::{Outline, Outliner, Work};
use pocketflow_core::node::{BoxNode, Node, outline_of};
use pocketflow_core::runtime::boundary::{missing_node, unreadable_data};
use pocketflow_json::{Codec, Decoder};

use super::edge_data::check_ending;
use super::fan_outs::GrownFanOut;
use super::lookup::Named;
use super::signals::SignalReaders;
use super::values::{action, unreadable_answer};
use crate::saved::{FixedInput, FixedInputs, Gate, Piece, Stage};

/// A flow whose runs are stored: what runs it, what encodes its state, and its shape.
pub(crate) struct Definition<S, A> {
    pub(crate) flow: BoxNode<S, A>,
    pub(crate) codec: Codec<S>,
    pub(crate) signals: Arc<SignalReaders>,
    outline: Arc<Outline>,
}

impl<S: Send + 'static, A: Action> Definition<S, A> {
    pub(crate) fn new(flow: BoxNode<S, A>, codec: Codec<S>) -> Self {
        let outline = outline_of(flow.__name(), &flow, &mut Outliner::default());
        let outline = Arc::new(outline);
        Self {
            signals: Arc::new(SignalReaders::of(flow.__name(), Arc::clone(&outline))),
            flow,
            codec,
            outline,
        }
    }

    pub(crate) fn graph(&self) -> pocketflow_core::base::Json {
        pocketflow_recording::graph(self.flow.__name(), &self.outline)
    }

    /// The flow's name, and a fresh outline of it.
    pub(crate) fn shape(&self) -> (&'static str, Outline) {
        let name = self.flow.__name();
        (name, outline_of(name, &self.flow, &mut Outliner::default()))
    }

    pub(crate) fn top(&self) -> Named<'_> {
        Named::new(self.flow.__name(), &self.outline)
    }

    /// Refuses a flow that cannot save all of its work, or the data on one of its edges.
    /// A run that `has_answerer` does not pause at questions.
    pub(crate) fn check_storable(&self, has_answerer: bool) -> Result<(), Error> {
        self.top().check_saving(has_answerer)?;
        self.top().check_edge_data()?;
        check_ending(Variants::of::<A>(), "the flow")
    }

    /// Whether the gate at `path` can read `answer`.
    pub(crate) fn check_answer(&self, path: &NodePath, answer: &str) -> Result<(), Error> {
        let Some(gate) = self.top().find(path)?.and_then(Named::gate) else {
            return Ok(());
        };
        (gate.decoder)(answer.as_bytes()).map_err(|cause| unreadable_answer(path, cause))
    }

    /// Whether some node waits for the signal `name`, and can read `value`.
    pub(crate) fn check_signal(&self, name: &str, value: &str) -> Result<(), Error> {
        self.signals.check(name, Some(value))
    }

    /// Whether this flow has every node that a stored run stands at, and reads what they saved.
    /// `history` has the paths of its saved steps, if [`needs_history`](Self::needs_history).
    pub(crate) fn check_compatible(
        &self,
        stage: &Stage,
        pieces: &[Piece],
        gates: &[Gate],
        history: Option<&[NodePath]>,
    ) -> Result<(), Error> {
        let top = self.top();
        if let Some(fan_out) = self.check_stage(stage)? {
            fan_out.check(history)?;
        }
        // A signal that an edge has taken goes back into the queue if that edge is gone.
        for Gate { path, .. } in gates.iter().filter(|gate| !gate.is_edge()) {
            if top.find(path)?.is_some_and(|node| node.gate().is_none()) {
                return Err(missing_node(path));
            }
        }
        for piece in pieces {
            let inputs = FixedInputs::of(piece);
            if (inputs.is_some() || !matches!(piece.stage, Stage::Items))
                && let Some(node) = top.find(&piece.id.path)?
            {
                match inputs {
                    Some(inputs) => check_inputs(node, &piece.id.path, &inputs)?,
                    None if node.is_repeatable() => {}
                    None => check_piece(node, piece)?,
                }
            }
        }
        Ok(())
    }

    /// Whether it takes a run's history to tell if it can go on from `stage`.
    pub(crate) fn needs_history(&self, stage: &Stage) -> bool {
        matches!(self.check_stage(stage), Ok(Some(_)))
    }

    /// Whether the end of a history is enough for that.
    pub(crate) fn reaches_back(&self, stage: &Stage, history: &[NodePath]) -> bool {
        match self.check_stage(stage) {
            Ok(Some(fan_out)) => history.iter().any(|step| fan_out.is_here(step)),
            _ => true,
        }
    }

    fn check_stage<'a>(&self, stage: &'a Stage) -> Result<Option<GrownFanOut<'a>>, Error> {
        let top = self.top();
        match stage {
            Stage::Before(position, data) => check_position(
                top,
                &NodePath::default().with_name(top.name),
                position,
                data.as_deref(),
            ),
            Stage::Done(label, data) => action::<A>(label, data.as_deref()).map(|_| None),
            Stage::Failed { .. } | Stage::Items => Ok(None),
        }
    }

    /// Whether the node at `path` still saves its work.
    pub(crate) fn check_checkpoint(&self, path: &NodePath) -> Result<(), Error> {
        let node = self.top().find(path)?;
        node.map_or(Ok(()), |node| saved_work(node, path).map(drop))
    }
}

/// Whether `flow`, which is at `path`, has the nodes that `position` names, and the last of them can
/// read the saved `data`. Gives that node if it is a fan-out which has grown.
fn check_position<'a>(
    flow: Named<'_>,
    path: &NodePath,
    position: &'a [(String, u64)],
    data: Option<&str>,
) -> Result<Option<GrownFanOut<'a>>, Error> {
    let Some((saved, rest)) = position.split_first() else {
        return Ok(None);
    };
    let inner = || path.clone().with_name(&saved.0);
    let (site, member) = flow
        .member_saved_as(&saved.0)
        .ok_or_else(|| missing_node(&inner()))?;
    if let Some(Err(cause)) = flow.data_taken_at(site).map(|taken| taken.read_whole(data)) {
        return Err(unreadable_data(&inner(), cause));
    }
    match rest {
        [] => Ok(GrownFanOut::at(path, site, member, saved)),
        rest => check_position(member, &inner(), rest, data),
    }
}

fn check_piece(node: Named<'_>, piece: &Piece) -> Result<(), Error> {
    let path = &piece.id.path;
    let fits = saved_work(node, path)?;
    if let (Stage::Done(label, data), Some(Work::SubFlow { actions, .. })) =
        (&piece.stage, node.work())
    {
        if !actions.labels.contains(&label.as_str()) {
            let error = incompatible(path, "has saved an action that its sub-flow lacks");
            return Err(error.because(format!("{label:?}")));
        }
        if let Some(Err(cause)) =
            (actions.data_type)(label).map(|held| held.read_whole(data.as_deref()))
        {
            return Err(
                incompatible(path, "cannot read the data of its saved action").because(cause),
            );
        }
    }
    match (&piece.stage, node.sub_flow()) {
        (Stage::Failed { .. }, None) => return Ok(()),
        (Stage::Before(..), None) => {
            return Err(incompatible(path, "has a saved sub-flow, but no `flow`"));
        }
        (Stage::Before(position, data), Some(flow)) => {
            check_position(flow, path, position, data.as_deref())?
                .map_or(Ok(()), |fan_out| fan_out.check(None))?;
        }
        _ => {}
    }
    let saved = if piece.has_only_input() {
        &piece.input
    } else {
        &piece.data
    };
    fits(saved).map_err(|cause| incompatible(path, "cannot read its saved work").because(cause))
}

/// Inputs that cannot be read are not needed if `prep` gives the same ones, or no key can be seen.
fn check_inputs(node: Named<'_>, path: &NodePath, fixed: &FixedInputs) -> Result<(), Error> {
    let Some(reading) = (node.saves().and_then(|saves| saves.input)).filter(|_| fixed.is_whole)
    else {
        return Ok(());
    };
    for FixedInput { json, .. } in &fixed.inputs {
        if let Err(cause) = (reading.fits)(json)
            && (node.outline.work_sees_key() || (reading.decodes)(json).is_ok())
        {
            return Err(
                incompatible(path, "cannot read the input that it began with").because(cause),
            );
        }
    }
    Ok(())
}

/// What reads the work that was saved for `node`.
fn saved_work(node: Named<'_>, path: &NodePath) -> Result<Decoder, Error> {
    let reading = node.saves().filter(|_| node.is_saved());
    let fits = reading.and_then(|saves| Some(saves.output?.fits));
    fits.ok_or_else(|| incompatible(path, "has saved work, but no `checkpoint` to use it"))
}

fn incompatible(path: &NodePath, what: &str) -> Error {
    Error::of(ErrorKind::Incompatible, format!("`{path}` {what}")).at(path)
}

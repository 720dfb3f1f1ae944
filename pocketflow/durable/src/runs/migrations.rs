//! Rewriting the values that older builds of a flow have saved.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use pocketflow_core::base::{Error, ErrorKind, NodePath};
use pocketflow_json::rewrite;
use serde_json::Value;

use super::renaming::path_of;
use crate::backend::{SavedRun, Versioned};
use crate::definition::{Named, Renames};
use crate::rules::RunName;
use crate::saved::{FixedInputs, Piece, Stage};

type Rewrite = Arc<dyn Fn(&mut Value) + Send + Sync>;

/// Each rewrite, by the version that it brings a value to.
type Rewrites = BTreeMap<u32, Rewrite>;

#[derive(Clone, Default)]
pub(crate) struct Migrations {
    of_state: Rewrites,
    /// By the path of the node.
    of_nodes: BTreeMap<NodePath, Rewrites>,
    /// The first path that leads to no node.
    fault: Option<String>,
}

#[track_caller]
fn add(rewrites: &mut Rewrites, version: u32, rewrite: Rewrite) {
    assert!(
        version >= 2,
        "a flow starts at version 1, so its first migration is `migrate(2, …)`"
    );
    let earlier = rewrites.insert(version, rewrite);
    assert!(earlier.is_none(), "`migrate({version}, …)` is given twice");
}

/// The `json` that a build of this `version` has saved, after the later `rewrites`.
fn rewritten<'a>(
    json: &'a [u8],
    version: u32,
    rewrites: &Rewrites,
) -> Result<Cow<'a, [u8]>, String> {
    let mut due = rewrites.range(version.saturating_add(1)..).peekable();
    match due.peek() {
        None => Ok(Cow::Borrowed(json)),
        Some(_) => rewrite(json, |json| due.for_each(|(_, edit)| edit(json))).map(Cow::Owned),
    }
}

impl Migrations {
    #[track_caller]
    pub(crate) fn add(&mut self, version: u32, rewrite: Rewrite) {
        add(&mut self.of_state, version, rewrite);
    }

    #[track_caller]
    pub(crate) fn add_at(&mut self, version: u32, path: &str, rewrite: Rewrite, flow: Named<'_>) {
        let node = NodePath::from_stored(path);
        if node.names().count() == 0 || node.items().count() > 0 || flow.find(&node).is_err() {
            let fault =
                format!("`migrate_at` has the path {path:?}, but this flow has no such node");
            self.fault.get_or_insert(fault);
        }
        add(self.of_nodes.entry(node).or_default(), version, rewrite);
    }

    /// Whether the migrations fit the flow.
    pub(crate) fn check(&self) -> Result<(), Error> {
        (self.fault.as_ref()).map_or(Ok(()), |fault| {
            Err(Error::of(ErrorKind::Incompatible, fault))
        })
    }

    /// The version of the values that this build saves.
    pub(crate) fn version(&self) -> u32 {
        let all = self.of_nodes.values().chain([&self.of_state]);
        all.flat_map(Rewrites::keys).max().map_or(1, |last| *last)
    }

    fn check_version(&self, stored: u32, what: &str, run: &RunName) -> Result<(), Error> {
        let own = self.version();
        let what =
            format!("has {what} of version {stored}, and this build reads up to version {own}");
        (stored <= own)
            .then_some(())
            .ok_or_else(|| run.error(ErrorKind::Incompatible, what))
    }

    /// The JSON of `state` in this build's version.
    pub(crate) fn apply<'a>(
        &self,
        state: &'a Versioned,
        run: &RunName,
    ) -> Result<Cow<'a, [u8]>, Error> {
        self.check_version(state.version, "a state", run)?;
        rewritten(&state.bytes, state.version, &self.of_state).map_err(|cause| {
            let what = "has a state that cannot be migrated";
            run.error(ErrorKind::Incompatible, what).because(cause)
        })
    }

    /// Brings all but the state to this build's version. The paths must be up to date.
    pub(crate) fn apply_to_work(
        &self,
        saved: &mut SavedRun,
        flow: Named<'_>,
        run: &RunName,
    ) -> Result<(), Error> {
        let newest = saved.piece_versions.values().max();
        self.check_version(newest.map_or(1, |newest| *newest), "work", run)?;
        if self.of_nodes.is_empty() {
            return Ok(());
        }
        let work = Work {
            rewrites: &self.of_nodes,
            flow,
            recursions: flow.renames(&[]).unwrap_or_default(),
        };
        let top = NodePath::default().with_name(flow.name);
        let mut done = work.edge_data(&mut saved.stage, &top, saved.state.version);
        for piece in &mut saved.pieces {
            let version = saved
                .piece_versions
                .get(&piece.id.key)
                .map_or(1, |version| *version);
            done = done.and_then(|()| work.piece(piece, version));
        }
        done.map_err(|cause| {
            let what = "has work that cannot be migrated";
            run.error(ErrorKind::Incompatible, what).because(cause)
        })
    }
}

/// Migrates what a step in flight has saved.
struct Work<'a> {
    rewrites: &'a BTreeMap<NodePath, Rewrites>,
    flow: Named<'a>,
    /// It leads a path through a recursion back to the node that it repeats.
    recursions: Renames,
}

impl Work<'_> {
    fn rewrite(&self, json: &mut Vec<u8>, path: &NodePath, version: u32) -> Result<(), String> {
        if let Some(rewrites) = self.rewrites.get(&self.recursions.locate(path))
            && let Cow::Owned(new) = rewritten(json, version, rewrites)?
        {
            *json = new;
        }
        Ok(())
    }

    fn edge_data(&self, stage: &mut Stage, holder: &NodePath, version: u32) -> Result<(), String> {
        if let Stage::Before(position, Some(data)) = stage {
            let mut json = std::mem::take(data).into_bytes();
            self.rewrite(&mut json, &path_of(holder, position), version)?;
            *data = String::from_utf8(json).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    fn piece(&self, piece: &mut Piece, version: u32) -> Result<(), String> {
        let path = piece.id.path.clone();
        self.edge_data(&mut piece.stage, &path, version)?;
        if let Some(mut fixed) = FixedInputs::of(piece).filter(|fixed| fixed.is_whole) {
            // The inputs of an `exec` have another type than its results, which most rewrites are for.
            let node = self
                .flow
                .find(&self.recursions.locate(&path))
                .ok()
                .flatten();
            let exec = node.filter(|node| node.sub_flow().is_none());
            let fits = exec.and_then(|exec| Some(exec.saves()?.input?.fits));
            for input in &mut fixed.inputs {
                if fits.is_none_or(|fits| fits(&input.json).is_err()) {
                    self.rewrite(&mut input.json, &path, version)?;
                }
            }
            *piece = fixed.to_piece(piece.id.clone());
        } else if piece.has_only_input() {
            self.rewrite(&mut piece.input, &path, version)?;
        } else if !matches!(piece.stage, Stage::Items) && !piece.data.is_empty() {
            self.rewrite(&mut piece.data, &path, version)?;
        }
        Ok(())
    }
}

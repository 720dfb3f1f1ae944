//! Whether a stored run can save the data on a flow's edges, and read what it has saved.

use pocketflow_core::base::edge_data::DataType;
use pocketflow_core::base::{Error, ErrorKind, Variants};
use pocketflow_core::node::outline::{SignalEdge, Site, Work};

use super::lookup::Named;

impl Named<'_> {
    /// Refuses data without serde, wherever steps are saved.
    pub(super) fn check_edge_data(self) -> Result<(), Error> {
        let members = self.members();
        for from in members {
            for edge in from.site.edges {
                if let (Some(label), Some(to)) = (edge.label, edge.to.map(|to| &members[to]))
                    && to.takes_data
                    && let Some(data) = without_serde(from.actions, label)
                {
                    let (from, to) = (from.site.name, to.site.name);
                    let edge = format!("the edge `{from} - {label:?} >> {to}` carries");
                    return Err(unsaved(&edge, data).at(from));
                }
            }
        }
        match self.work() {
            Some(_) if !self.is_saved() => return Ok(()),
            Some(Work::SubFlow { actions, .. }) => {
                let flow = format!("the sub-flow of `{}`", self.name);
                check_ending(*actions, &flow).map_err(|error| error.at(self.name))?;
            }
            _ => {}
        }
        let mut children = self.children().into_iter();
        children.try_for_each(Self::check_edge_data)
    }

    /// The type that the member of this flow at `site` takes, if it takes one.
    pub(super) fn data_taken_at(self, site: &Site) -> Option<DataType> {
        let members = self.members();
        let to = members.iter().position(|to| to.site.name == site.name)?;
        let sources = members.iter().filter(|_| members[to].takes_data);
        DataType::among(sources.map(|from| {
            SignalEdge::data_for(&from.signal_edges, to).or(from.site.data_for(to, from.actions))
        }))
    }
}

/// Refuses a `flow` that may end with data which has no serde.
pub(super) fn check_ending(actions: Variants, flow: &str) -> Result<(), Error> {
    for label in actions.labels {
        if let Some(data) = without_serde(actions, label) {
            let ending = format!("{flow} may end with {label:?}, which carries");
            return Err(unsaved(&ending, data));
        }
    }
    Ok(())
}

fn without_serde(actions: Variants, label: &str) -> Option<DataType> {
    (actions.data_type)(label).filter(|data| !data.has_serde())
}

fn unsaved(carries: &str, data: DataType) -> Error {
    let name = data.name;
    let summary = format!(
        "{carries} `{name}`, and a stored run must save that; derive `Serialize` and `Deserialize` for it"
    );
    Error::of(ErrorKind::Incompatible, summary)
}

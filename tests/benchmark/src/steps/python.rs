//! Times the Python peers.

use anyhow::Result;

use crate::command::output;
use crate::python::Python;

/// Each peer's nanoseconds per step.
pub fn measure() -> Result<Vec<(&'static str, f64)>> {
    let python = Python::prepare()?;
    let time = |(name, library)| {
        let nanos = output(python.script("steps.py").arg(library))?;
        Ok((name, nanos.trim().parse()?))
    };
    [
        ("PocketFlow (Python)", "pocketflow"),
        ("LangGraph (Python)", "langgraph"),
    ]
    .into_iter()
    .map(time)
    .collect()
}

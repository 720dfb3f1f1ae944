//! What it costs to save a long conversation. `docs/performance.md` has the method.

use anyhow::{Context, Result, ensure};
use pocketflow::prelude::*;
use pocketflow::{Outcome, Store};

use crate::both_builds::Builds;
use crate::folders;
use crate::long_chat::{Chat, conversation};
use crate::report::Row;
use crate::sample;

const WRITTEN_STEPS: usize = 500;

struct AsSubFlow;

#[node(checkpoint)]
impl AsSubFlow {
    fn prep(chat: &Chat) -> Chat {
        chat.clone()
    }

    fn flow() -> impl Node<Chat> {
        conversation()
    }

    fn post(chat: &mut Chat, ended: Chat) {
        *chat = ended;
    }
}

pub fn measure() -> Result<Vec<Row>> {
    let builds = Builds::new()?;
    Ok(vec![
        step_cpu(&builds, ("in memory", folders::in_memory), 1024, 2.5)?,
        step_cpu(&builds, ("on disk", folders::on_disk), 500, 3.3)?,
        bytes_written()?,
    ])
}

fn step_cpu(
    builds: &Builds,
    (place, folder): (&str, fn() -> Result<tempfile::TempDir>),
    message_bytes: usize,
    limit: f64,
) -> Result<Row> {
    let [[step, to_vec], [old_step, old_to_vec]] = builds.medians(3, |build| {
        build.run("chat", folder()?.path(), message_bytes)
    })?;
    Ok(Row {
        work: format!("CPU of a step that adds {message_bytes} bytes to a 1 MB chat, {place}"),
        measured: format!(
            "{:.2}× one `serde_json::to_vec`: {:.2} ms. The release: {:.2}×",
            step / to_vec,
            step * 1e3,
            old_step / old_to_vec
        ),
        target: format!("At most {limit}×"),
        met: step <= limit * to_vec,
    })
}

/// The megabytes that the process writes while `flow` runs in a new store, which is then closed.
fn written_by(flow: impl Node<Chat> + 'static) -> Result<f64> {
    let written = || {
        let counts = std::fs::read_to_string("/proc/self/io")?;
        let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar: "));
        let bytes = bytes.context("Linux gives no count of written bytes")?;
        anyhow::Ok(bytes.parse::<f64>()? / 1e6)
    };
    let folder = folders::in_memory()?;
    let store = Store::open(folder.path().join("runs.db"))?;
    let (chats, before) = (flow.durable(store, "chats"), written()?);
    let outcome =
        sample::runtime()?.block_on(chats.start("chat", Chat::new(0, 1024, WRITTEN_STEPS)))?;
    drop(chats);
    ensure!(
        matches!(outcome, Outcome::Finished { state, .. } if state.messages.len() == WRITTEN_STEPS)
    );
    Ok(written()? - before)
}

fn bytes_written() -> Result<Row> {
    let (top, inner) = (written_by(conversation())?, written_by(AsSubFlow)?);
    Ok(Row {
        work: "Bytes written by a 500-step chat as a `checkpoint` sub-flow".into(),
        measured: format!(
            "{:.1}× those at the top level: {inner:.1} MB against {top:.1}",
            inner / top
        ),
        target: "At most 2×".into(),
        met: inner <= 2.0 * top,
    })
}

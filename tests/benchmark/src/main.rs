//! Measures pocketflow against hand-written code and its peers, and prints Markdown tables.
//! Arguments select sections by name; with none, all of them run.

mod batches;
mod both_builds;
mod build_time;
mod callgrind;
mod chart;
mod chats;
mod command;
mod conversations;
mod counter;
mod durable;
mod folders;
mod growth;
mod heap;
mod limits;
mod long_chat;
mod peer;
mod postgres;
mod python;
mod recording;
mod rehearsal;
mod report;
mod safety;
mod sample;
mod steps;
mod tenants;
mod trimming;
mod waiting;
mod worker;

use anyhow::{Result, bail};
use report::Row;

type Section = (&'static str, fn() -> Result<Vec<Row>>);

const SECTIONS: &[Section] = &[
    ("steps", steps::measure),
    ("batches", batches::measure),
    ("waiting", waiting::measure),
    ("durable", durable::measure),
    ("chats", chats::measure),
    ("conversations", conversations::measure),
    ("trimming", trimming::measure),
    ("safety", safety::measure),
    ("growth", growth::measure),
    ("recording", recording::measure),
    ("rehearsal", rehearsal::measure),
    ("worker", worker::measure),
    ("tenants", tenants::measure),
    ("limits", limits::measure),
    ("postgres", postgres::measure),
    ("build_time", build_time::measure),
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, contender, rounds] = args.as_slice()
        && flag == steps::LOOP_FLAG
    {
        return steps::run_one(contender, rounds.parse()?);
    }
    if let [flag, mode, calls] = args.as_slice()
        && flag == recording::CALLS_FLAG
    {
        return recording::run_one(mode, calls.parse()?);
    }
    if let [flag, store] = args.as_slice()
        && flag == worker::PROCESS_FLAG
    {
        return worker::serve(store.as_ref());
    }
    if let [flag, store, kind] = args.as_slice()
        && flag == limits::PROCESS_FLAG
    {
        return limits::serve(store, kind);
    }
    let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        bail!(
            "there is no section `{unknown}`; choose from {}",
            names.join(", ")
        );
    }

    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    for (name, measure) in SECTIONS {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            eprintln!("measuring {name}");
            match measure() {
                Ok(measured) => rows.extend(measured),
                Err(error) => failed.push(format!("{name}: {error:#}")),
            }
        }
    }
    report::print(&rows);
    if !failed.is_empty() {
        bail!("some sections failed\n{}", failed.join("\n"));
    }
    Ok(())
}

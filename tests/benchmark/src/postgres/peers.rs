//! The peers that save steps in Postgres. Each is tried in several ways, and its best counts.

use anyhow::Result;

use super::server::Server;
use crate::command::output;
use crate::counter::text;
use crate::peer;
use crate::python::Python;

const PYTHON_PEERS: [(&str, &str); 2] = [("DBOS", "on_dbos"), ("LangGraph", "on_langgraph")];
const DUROXIDE_CONCURRENCIES: [usize; 3] = [2, 4, 8];

/// Each peer's name, and its steps a second.
pub fn best_rates(server: &Server, runs: u64, steps: u64) -> Result<Vec<(&'static str, f64)>> {
    let work = [runs.to_string(), steps.to_string(), text(0)];
    let rate = |name: &str, way: String, seconds: String| {
        let rate = (runs * steps) as f64 / seconds.trim().parse::<f64>()?;
        eprintln!("  {name}, {way}: {rate:.0} steps/s");
        anyhow::Ok(rate)
    };
    let mut rates = Vec::new();

    let (python, cores) = (Python::prepare()?, std::thread::available_parallelism()?);
    for (name, module) in PYTHON_PEERS {
        let mut best = 0.0_f64;
        for style in ["threads", "tasks"] {
            let mut script = python.script("postgres.py");
            script.arg(server.fresh_database()?).args(&work);
            let seconds = output(script.args([module, style, &cores.to_string()]))?;
            best = best.max(rate(
                name,
                format!("{style} in {cores} processes"),
                seconds,
            )?);
        }
        rates.push((name, best));
    }

    let (name, mut best) = ("`duroxide-pg`", 0.0_f64);
    for concurrency in DUROXIDE_CONCURRENCIES {
        let arguments = [&work[..], &[concurrency.to_string()]].concat();
        let seconds = peer::run("duroxide-peer", server.fresh_database()?, &arguments)?;
        best = best.max(rate(
            name,
            format!("{concurrency} of each dispatcher"),
            seconds,
        )?);
    }
    rates.push((name, best));
    Ok(rates)
}

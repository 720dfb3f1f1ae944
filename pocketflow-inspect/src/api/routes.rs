//! Which function serves which request.

use pocketflow::__private::inspect::Inspector;
use serde_json::json;

use super::tally::Tallies;
use super::{acts, comparison, fleet, runs, step, timeline, values};
use crate::http::{Request, Response, reply};
use crate::problem::Problem;
use crate::source::{RunName, Source};

pub struct Api {
    source: Box<dyn Source>,
    /// Why nothing can be changed, if that is so.
    frozen: Option<&'static str>,
    tallies: Tallies,
}

impl Api {
    pub fn new(source: Box<dyn Source>, is_read_only: bool) -> Self {
        let frozen = match source.store() {
            None => Some("A recording can only be looked at."),
            Some(store) => store.frozen().or(is_read_only.then_some(
                "The inspector was started with --read-only. Start it without that to act on runs.",
            )),
        };
        Self {
            source,
            frozen,
            tallies: Tallies::default(),
        }
    }

    pub fn name(&self) -> String {
        self.source.name()
    }

    pub fn respond(&self, request: &Request) -> Result<Response, Problem> {
        match (request.method.as_str(), request.path.strip_prefix("api/")) {
            // A comparison changes nothing, but may bring a file.
            ("GET", Some(name)) | ("POST", Some(name @ "comparison")) => self.look(name, request),
            ("POST", Some(name)) => self.act(name, request),
            _ => Err(no_such_page()),
        }
    }

    fn look(&self, name: &str, request: &Request) -> Result<Response, Problem> {
        let (source, run) = (&*self.source, || run_name(request));
        let value = match name {
            "about" => json!({
                "name": source.name(),
                "is_store": source.store().is_some(),
                "frozen": self.frozen,
                "flows": source.flows()?,
            }),
            "graph" => source.graph(request.text("flow")?)?.0,
            "runs" => runs::page(self.store()?, request)?,
            "counts" => runs::counts(self.store()?, request)?,
            "fleet" => fleet::pages(self.store()?, request)?,
            "comparison" => comparison::with_other(source, &run()?, request)?,
            "output" => step::output(self.store()?, &run()?, request)?,
            "run" => runs::one(source, &run()?, request)?,
            "timeline" => timeline::page(source, &run()?, request)?,
            "tally" => self.tallies.totals(source, &run()?)?,
            "visits" => self.tallies.visits(source, &run()?, request)?,
            "step" => step::details(source, &run()?, request)?,
            "changes" => values::changes(self.store()?, &run()?, request)?,
            "value" => values::part(source, &run()?, request)?,
            "state" => {
                let RunName { flow, id } = run()?;
                let state = self.store()?.state(&flow, &id, request.required("step")?)?;
                return Ok(reply("application/json", state));
            }
            "recording" => {
                return Ok(reply(
                    "application/jsonl",
                    source.recording(&run()?)?.to_text(),
                ));
            }
            _ => return Err(no_such_page()),
        };
        Ok(reply("application/json", value.to_string()))
    }

    fn act(&self, name: &str, request: &Request) -> Result<Response, Problem> {
        if let Some(reason) = self.frozen {
            return Err(Problem::new(403, "acting is turned off", reason));
        }
        acts::carry_out(self.store()?, name, &run_name(request)?, request)?;
        Ok(reply("application/json", "{}"))
    }

    fn store(&self) -> Result<&Inspector, Problem> {
        let none = || Problem::malformed("a recording has no states and no other runs");
        self.source.store().ok_or_else(none)
    }
}

fn run_name(request: &Request) -> Result<RunName, Problem> {
    let (flow, id) = (request.required("flow")?, request.required("id")?);
    Ok(RunName { flow, id })
}

fn no_such_page() -> Problem {
    Problem::new(404, "there is no such page", "Check the address.")
}

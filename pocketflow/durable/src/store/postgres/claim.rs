//! Making a run, or reading one in order to go on with it, and claiming it.

use std::sync::Arc;

use futures_util::FutureExt;
use pocketflow_core::base::Key;
use serde_json::{Value, json};

use super::client::{Client, Length, News};
use super::fields::Fields;
use super::lease::{Held, RunWriter};
use super::rows::{accepted, amounts_of, tags_of, with_marks};
use super::runs::Wants;
use super::steps::Tip;
use crate::backend::{Claim, Lease, Loaded, Marks, Reply, RunName, Ticket, Versioned};
use crate::saved::{Stage, Step};
use crate::store::fault::Fault;

/// A run that has been read but not claimed, or that is yet to be made.
struct Unclaimed {
    client: Arc<Client>,
    run: RunName,
    key: Key,
    tip: Tip,
    token: i64,
    /// Whether the run still bore the mark of a driver that has expired.
    is_marked: bool,
    has_work: bool,
}

pub(super) async fn load(client: Arc<Client>, run: RunName) -> Result<Loaded, Fault> {
    let read = client
        .read(Length::Short, &run, Wants::AllWorkIfIdle)
        .await?;
    let (saved, row, tip) = read.into_saved()?;
    let ticket = Box::new(Unclaimed {
        client,
        run,
        key: row.key("key")?,
        tip,
        token: row.number("lease_token")?,
        is_marked: !row["driver"].is_null(),
        has_work: !(saved.pieces.is_empty() && saved.gates.is_empty() && saved.tries.is_empty()),
    });
    Ok(Loaded { ticket, saved })
}

pub(super) fn create(
    client: &Arc<Client>,
    run: RunName,
    stage: Stage,
    state: Vec<u8>,
    claim: Claim,
) -> Reply<Box<dyn Lease>> {
    let (key, mut tip, mut blobs) = (Key::random(), Tip::at(0), Vec::new());
    let step = tip.advance(Step::start(stage, state), claim.version, &mut blobs);
    let new = Unclaimed {
        client: Arc::clone(client),
        run,
        key,
        tip,
        token: 0,
        is_marked: false,
        has_work: false,
    };
    let call = json!({ "op": "create", "key": key.to_string(), "steps": [step] });
    let created = new.send_claim(call, blobs, &claim);
    let unreadable = || Fault::damaged("a reply cannot be read");
    client.reply(
        "write to",
        created.map(move |lease| lease?.ok_or_else(unreadable)),
    )
}

/// The fork gets chunks of its own, so that either run can be deleted.
pub(super) async fn fork(
    client: Arc<Client>,
    run: RunName,
    number: u64,
    new_run: RunName,
    edited: Option<Versioned>,
) -> Result<(), Fault> {
    let read = client
        .read(Length::Long, &run, Wants::Step(Some(number)))
        .await?;
    let (mut tip, mut blobs) = (Tip::at(number.cast_signed()), Vec::new());
    let stage = read.step.stage.clone();
    let mut steps = vec![tip.advance(read.step, read.version, &mut blobs)];
    steps.extend(
        edited.map(|state| tip.advance(Step::edit(stage, state.bytes), state.version, &mut blobs)),
    );
    let (key, token) = (Key::random().to_string(), Key::random().short());
    let call = json!({ "op": "create", "key": key, "new_token": token, "steps": steps });
    let call = with_marks(
        call,
        &Marks {
            tags: tags_of(&read.row),
            budget: amounts_of(&read.row, "budget")?,
        },
    );
    let reply = client
        .write(Length::Long, &new_run, call, blobs, News::Queue)
        .await?;
    accepted(reply, &new_run, "").map(drop)
}

impl Unclaimed {
    /// Adds to `call` what every claim has, and queues it.
    fn send_claim(
        self,
        call: Value,
        blobs: Vec<Vec<u8>>,
        claim: &Claim,
    ) -> impl Future<Output = Result<Option<Box<dyn Lease>>, Fault>> + Send + use<> {
        let Self { client, run, .. } = self;
        let term = claim.drives.then(|| client.term());
        let (mut call, token) = (with_marks(call, &claim.marks), Key::random().short());
        call["new_token"] = token.into();
        if let Some(graph) = claim.graph.as_deref() {
            call["graph"] = graph.into();
        }
        call["driver"] = json!(term.as_ref().map(|term| term.driver));
        call["lease_milliseconds"] = json!(term.as_ref().map(|term| term.milliseconds()));
        let news = if term.is_some() {
            News::None
        } else {
            News::Queue
        };
        let reply = client.write(Length::Short, &run, call, blobs, news);
        let held = Held::new(RunWriter {
            client,
            run: run.clone(),
            token,
            term,
            key: self.key,
            version: claim.version,
            has_work: self.has_work.into(),
            tip: self.tip.into(),
            attached: Vec::new().into(),
        });
        reply.map(move |reply| match accepted(reply?, &run, "") {
            Ok(Some(_)) => Ok(Some(held as _)),
            refused => {
                held.void();
                refused.map(|_| None)
            }
        })
    }
}

impl Ticket for Unclaimed {
    fn claim(self: Box<Self>, claim: Claim) -> Reply<Option<Box<dyn Lease>>> {
        let call = json!({
            "op": "claim",
            "token": self.token,
            "was_marked": self.is_marked,
            "by_worker": claim.drives,
            "afresh": claim.starts_afresh,
            "answered": claim.answer.as_ref().map(answer_to_json),
        });
        let client = Arc::clone(&self.client);
        client.reply("write to", self.send_claim(call, Vec::new(), &claim))
    }

    fn edit(mut self: Box<Self>, stage: Stage, state: Versioned) -> Reply<Option<()>> {
        let mut blobs = Vec::new();
        let step = self
            .tip
            .advance(Step::edit(stage, state.bytes), state.version, &mut blobs);
        let new_token = Key::random().short();
        let call =
            json!({ "op": "edit", "token": self.token, "new_token": new_token, "step": step });
        let Self { client, run, .. } = *self;
        let reply = client.write(Length::Short, &run, call, blobs, News::Queue);
        client.reply(
            "write to",
            reply.map(move |reply| Ok(accepted(reply?, &run, "")?.map(drop))),
        )
    }
}

pub(super) fn answer_to_json(answer: &crate::rules::Answer) -> Value {
    let (owner, key) = (answer.gate.0.to_string(), answer.gate.1.to_string());
    json!({ "owner": owner, "key": key, "question_id": answer.question_id, "answer": answer.value })
}

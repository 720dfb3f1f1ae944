//! Making a run, or reading one in order to go on with it, and claiming it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::Key;

use super::client::{Client, Length, News};
use super::fields::Fields;
use super::job::{Action, Job, NewPiece};
use super::known::Known;
use super::lease::{Held, Progress, RunWriter};
use super::rows::{amounts_of, options_of};
use super::runs::Wants;
use super::steps::Tip;
use super::trouble::is_fault_of_the_call;
use crate::backend::{Claim, ForkEdit, Lease, Loaded, Reply, Ticket, Versioned};
use crate::rules::{Command, Marks, RunName, Seen, Verdict};
use crate::saved::{Piece, Stage, Step};
use crate::store::fault::Fault;

/// What a driver will go on from, once the run is made or claimed.
struct Start {
    client: Arc<Client>,
    run: RunName,
    key: Key,
    tip: Tip,
    progress: Progress,
}

/// A run that has been read but not claimed.
struct Unclaimed {
    start: Start,
    known: Known,
}

pub(super) async fn load(client: Arc<Client>, run: RunName) -> Result<Loaded, Fault> {
    let began = Instant::now();
    let read = client.read(Length::Short, &run, Wants::AllWorkIfIdle).await;
    if read.as_ref().is_err_and(is_fault_of_the_call) {
        client.writes.set_aside(&run, began.elapsed());
    }
    let read = read?;
    let key = read.found.row().key("key")?;
    let (saved, known, tip) = read.into_saved()?;
    let start = Start {
        client,
        run,
        key,
        tip,
        progress: Progress::of(&saved, known.saves),
    };
    let ticket = Box::new(Unclaimed { start, known });
    Ok(Loaded { ticket, saved })
}

pub(super) fn create(
    client: &Arc<Client>,
    run: RunName,
    stage: Stage,
    state: Vec<u8>,
    claim: Claim,
) -> Reply<Box<dyn Lease>> {
    let (key, mut tip) = (Key::random(), Tip::at(0));
    let step = tip.advance(Step::start(stage, state), claim.version);
    let start = Start {
        client: Arc::clone(client),
        run,
        key,
        tip,
        progress: Progress::default(),
    };
    let created = start.claim(&claim, None, |driver| {
        let mut job = Job::new(Action::Create {
            key,
            driver,
            marks: claim.marks.clone(),
            first_signal: claim.first_signal.clone(),
        });
        job.rows.steps.push(step);
        job
    });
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
    edited: Option<ForkEdit>,
) -> Result<(), Fault> {
    let read = client
        .read(Length::Long, &run, Wants::Step(Some(number)))
        .await?;
    let marks = Marks {
        tags: read.found.tags(),
        budget: amounts_of(read.found.row(), "budget")?,
        options: options_of(read.found.row())?,
        group: read.found.group(),
    };
    let mut job = Job::new(Action::Create {
        key: Key::random(),
        driver: None,
        marks,
        first_signal: None,
    });
    job.rows.origin = Some((read.found.row().number("run")?, number.cast_signed()));
    let (mut tip, stage) = (Tip::at(number.cast_signed()), read.step.stage.clone());
    job.rows.steps.push(tip.advance(read.step, read.version));
    if let Some(ForkEdit { state, restage }) = edited {
        let edit = Step::edit(restage(stage, read.version)?, state.bytes);
        job.rows.steps.push(tip.advance(edit, state.version));
    }
    client.write(&new_run, job, None, News::Queue).await?;
    Ok(())
}

impl Start {
    /// Adds what every claim has to the `job` for this driver, and queues it.
    fn claim(
        self,
        claim: &Claim,
        known: Option<Known>,
        job: impl FnOnce(Option<i64>) -> Job,
    ) -> BoxFuture<'static, Result<Option<Box<dyn Lease>>, Fault>> {
        let Self { client, run, .. } = self;
        let term = claim.drives.then(|| client.term());
        let mut job = job(term.as_ref().map(|term| term.driver));
        job.rows.graph.clone_from(&claim.graph);
        job.rows.driver = term.as_ref().map(|term| (term.driver, term.milliseconds()));
        let news = match claim.drives {
            true => News::None,
            false => News::Queue,
        };
        let token = job.new_lease;
        let held = Held::new(RunWriter {
            client: Arc::clone(&client),
            run: run.clone(),
            token,
            term,
            key: self.key,
            version: claim.version,
            tip: self.tip.into(),
            progress: self.progress.into(),
            has_failed: Arc::default(),
        });
        let reply = client.write(&run, job, known, news);
        Box::pin(reply.map(move |reply| match reply {
            Ok(Verdict::Done) => Ok(Some(held as _)),
            Ok(_) | Err(Fault::Refused(_)) => {
                held.void();
                reply.map(|_| None)
            }
            // The claim may have taken effect, so dropping the lease must undo it.
            Err(fault) => Err(fault),
        }))
    }
}

impl Unclaimed {
    fn seen(&self) -> Seen {
        Seen::of(&self.known.run.header, self.known.run.last_step)
    }
}

impl Ticket for Unclaimed {
    fn claim(self: Box<Self>, claim: Claim) -> Reply<Option<Box<dyn Lease>>> {
        let (seen, saves) = (self.seen(), self.known.saves);
        let client = Arc::clone(&self.start.client);
        let job = |driver| Job {
            after_saves: Some(saves),
            ..Job::new(Action::Command(claim.command(seen, driver)))
        };
        client.reply("write to", self.start.claim(&claim, Some(self.known), job))
    }

    fn edit(
        mut self: Box<Self>,
        stage: Stage,
        state: Versioned,
        pieces: Vec<Piece>,
    ) -> Reply<Option<()>> {
        let mut job = Job::new(Action::Command(Command::Edit(self.seen())));
        job.after_saves = Some(self.known.saves);
        let step = (self.start.tip).advance(Step::edit(stage, state.bytes), state.version);
        job.rows.steps.push(step);
        (job.rows.pieces).extend(
            pieces
                .into_iter()
                .map(|piece| NewPiece::of(piece, state.version)),
        );
        let Start { client, run, .. } = self.start;
        let written = client.write(&run, job, Some(self.known), News::Queue);
        let edited = written.map_ok(|verdict| (verdict == Verdict::Done).then_some(()));
        client.reply("write to", edited)
    }
}

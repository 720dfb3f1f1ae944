//! Making each move both in the store and in the model, and waiting until the two agree.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pocketflow::{Durable, Error, ErrorKind, IntoDurable};
use pocketflow_tests::Random;

use super::flows::{self, Diary};
use super::model::Run;
use super::moves::{Move, Request, Shock, Situation};
use super::script::Step;
use super::view::{Asked, is_of_run, same};
use super::worker::Worker;
use super::world::{Line, World, time};
use crate::audit::{Breach, Rule};
use crate::drive::PATIENCE;
use crate::store::Store;

pub struct Trial {
    script: Vec<Step>,
    pub random: Random,
    pub world: World,
    pub model: Vec<Run>,
    question_ids: BTreeMap<Asked, String>,
    workers: Vec<Worker>,
    operator: Durable<Diary>,
    pub store: Store,
    /// How long the store may take to agree with the model.
    pub patience: Duration,
}

fn open(
    script: &[Step],
    store: &Store,
    world: &World,
    worker: Option<usize>,
) -> Result<Durable<Diary>, Breach> {
    let (clock, world) = (world.clone(), world.clone());
    let store = store.open_with_clock(move || time(clock.now()))?;
    Ok(flows::build(script, &Line { world, worker }).durable(store, "simulated"))
}

impl Trial {
    /// Enqueues a run for each of `ids`. There is no worker yet.
    pub async fn new(script: &[Step], ids: &[&str], random: Random) -> Result<Self, Breach> {
        let (world, store) = (World::new(), Store::new());
        let operator = open(script, &store, &world, None)?;
        for id in ids {
            operator.start(id, Diary::new(id)).enqueue().await.unwrap();
        }
        Ok(Self {
            script: script.to_vec(),
            random,
            world,
            model: ids.iter().map(|id| Run::new(id, script)).collect(),
            question_ids: BTreeMap::new(),
            workers: Vec::new(),
            operator,
            store,
            patience: PATIENCE,
        })
    }

    pub fn situation(&self) -> Situation<'_> {
        Situation {
            runs: &self.model,
            questions: self.question_ids.keys().collect(),
            workers: self.workers.len(),
            now: self.world.now(),
        }
    }

    pub async fn play(&mut self, chosen: &Move, shock: Option<Shock>) -> Result<(), Breach> {
        let held = self.world.service().held();
        if let Some(Shock::FullDisk { rows, rolls_back }) = shock {
            self.store.fill_disk(rows, rolls_back)?;
        }
        self.make(chosen, matches!(shock, Some(Shock::FullDisk { .. })))
            .await?;
        if let Some(shock) = shock {
            self.strike(shock, &held).await?;
        }
        if !self.workers.is_empty() {
            let now = self.world.now();
            self.model.iter_mut().for_each(|run| run.work(now));
        }
        self.settle().await
    }

    /// Once every run has finished, checks what is left in the store.
    pub async fn close(mut self) -> Result<(), Breach> {
        self.kill_workers().await?;
        self.store.check_at_rest(self.model.len())
    }

    async fn make(&mut self, chosen: &Move, may_fail: bool) -> Result<(), Breach> {
        match *chosen {
            Move::SetClock(now) => self.world.set_clock(now),
            Move::Reply(ref name) => self.reply(name),
            Move::Request(run, ref request) => self.request(run, request, may_fail).await?,
            Move::Drive(run) => {
                let (run, now) = (&mut self.model[run], self.world.now());
                self.world.service().replies_at_once = true;
                let outcome = self.operator.resume(&run.id).await;
                self.world.service().replies_at_once = false;
                outcome.map_err(|error| Rule::ErrorsHaveACause.broken(format!("{error:?}")))?;
                run.resume(now).unwrap();
                run.work_unhindered(now);
            }
            Move::StartWorkers(count) => self.start_workers(count)?,
            Move::KillWorkers => self.kill_workers().await?,
            Move::ShutDown(number) => {
                let (mut worker, held) = (self.workers.remove(number), self.world.service().held());
                worker.begin_shutdown().await;
                self.lose_runs_of(number, &held);
                for (name, _) in held.iter().filter(|held| held.1 == Some(number)) {
                    self.reply(name);
                }
                worker.end_shutdown().await?;
                self.start_worker(number)?;
            }
        }
        Ok(())
    }

    fn reply(&mut self, name: &str) {
        self.world.service().reply(name);
        self.model.iter_mut().for_each(|run| run.reply(name));
    }

    async fn request(
        &mut self,
        run: usize,
        request: &Request,
        may_fail: bool,
    ) -> Result<(), Breach> {
        // A worker hears at once of a request through its own handle, and of others on a tick.
        let worker = self.workers.get(self.random.below(self.workers.len() + 1));
        let runs = worker.map_or(&self.operator, |worker| &worker.runs);
        let (run, now) = (&mut self.model[run], self.world.now());
        let result = put(request, &run.id, runs, &self.question_ids).await;
        let reply = result.as_ref().map_err(Error::kind).copied();
        // The model is left as it was, so the request must have changed nothing.
        if may_fail && reply == Err(ErrorKind::Store) {
            return Ok(());
        }
        let wanted = match *request {
            Request::Answer(ref asked, value) => run.answer(asked, value, now),
            Request::Send(signal, value, once) => run.send(signal, value, once, now),
            Request::Wake => run.wake(now),
            Request::Cancel => run.cancel(),
            Request::Resume => run.resume(now),
            Request::Edit => run.edit(),
        };
        Rule::RequestsGetTheRightReply
            .require(reply == wanted, || format!("{result:?}, not {wanted:?}"))
    }
}

async fn put(
    request: &Request,
    id: &str,
    runs: &Durable<Diary>,
    question_ids: &BTreeMap<Asked, String>,
) -> Result<(), Error> {
    match *request {
        Request::Answer(ref asked, value) => {
            runs.answer(id, &question_ids[asked], value).enqueue().await
        }
        Request::Send(signal, value, None) => runs.send(id, signal.name(), value).await,
        Request::Send(signal, value, Some(key)) => {
            runs.send(id, signal.name(), value)
                .once(key.to_string())
                .await
        }
        Request::Wake => runs.wake(id).await,
        Request::Cancel => runs.cancel(id).await,
        Request::Resume => runs.resume(id).enqueue().await,
        Request::Edit => runs.update(id, |diary| diary.edits += 1).await,
    }
}

/// Starting and striking workers.
impl Trial {
    fn start_worker(&mut self, number: usize) -> Result<(), Breach> {
        let runs = open(&self.script, &self.store, &self.world, Some(number))?;
        self.workers.insert(number, Worker::start(runs));
        Ok(())
    }

    fn start_workers(&mut self, count: usize) -> Result<(), Breach> {
        (0..count).try_for_each(|number| self.start_worker(number))
    }

    async fn kill_workers(&mut self) -> Result<(), Breach> {
        // All stop before any is waited for, or one could take over from another.
        let killed = Vec::from_iter(self.workers.drain(..).map(Worker::kill));
        for worker in killed {
            worker.await?;
        }
        self.model.iter_mut().for_each(Run::lose_driver);
        Ok(())
    }

    fn lose_runs_of(&mut self, worker: usize, held: &[(String, Option<usize>)]) {
        for (name, _) in held.iter().filter(|held| held.1 == Some(worker)) {
            let mut runs = self.model.iter_mut();
            runs.find(|run| is_of_run(name, &run.id))
                .unwrap()
                .lose_driver();
        }
    }

    /// `held` are the calls from before the move, which show who drove what.
    async fn strike(
        &mut self,
        shock: Shock,
        held: &[(String, Option<usize>)],
    ) -> Result<(), Breach> {
        let count = self.workers.len();
        let victim = self.random.below(count);
        self.let_work(victim).await;
        match shock {
            Shock::Crashes => {
                self.lose_runs_of(victim, held);
                for _ in 0..=self.random.below(3) {
                    self.workers.remove(victim).kill().await?;
                    self.start_worker(victim)?;
                    self.let_work(victim).await;
                }
                return Ok(());
            }
            Shock::FullDisk { .. } => {
                self.store.make_room()?;
                self.kill_workers().await?;
            }
            Shock::PowerCut => {
                let copy = self.store.copy()?;
                self.kill_workers().await?;
                self.operator = open(&self.script, &copy, &self.world, None)?;
                self.store = copy;
            }
        }
        self.start_workers(count)
    }

    /// Gives a worker the time for a few requests to its store.
    async fn let_work(&mut self, worker: usize) {
        for _ in 0..self.random.below(12) {
            self.store.catch_up(&self.workers[worker].runs).await;
        }
    }
}

/// Comparing.
impl Trial {
    async fn settle(&mut self) -> Result<(), Breach> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(4));
        loop {
            let compared = self.compare().await;
            self.world.service().audit.check_calls()?;
            if compared.is_ok() || start.elapsed() >= self.patience {
                return compared.and_then(|()| self.note_saved_calls());
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }

    fn note_saved_calls(&self) -> Result<(), Breach> {
        let mut saved = self.store.saved_work()?;
        for run in &self.model {
            saved.extend(run.view(self.world.now()).entries);
        }
        let name = |entry: &String| entry.split(' ').next().unwrap().to_owned();
        self.world
            .service()
            .audit
            .note_saved(saved.iter().map(name));
        Ok(())
    }

    async fn compare(&mut self) -> Result<(), Breach> {
        for run in &self.model {
            let view = run.view(self.world.now());
            let questions = view.check(&run.id, &self.operator, &self.store, &self.world);
            for (asked, id) in questions.await? {
                let first = self.question_ids.entry(asked).or_insert(id.clone());
                same(Rule::OpenQuestionsKeepTheirIds, &run.id, &id, first)?;
            }
        }
        Ok(())
    }
}

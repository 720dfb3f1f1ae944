//! What can happen next in a trial, and choosing it.

use pocketflow_tests::Random;

use super::flows::BAD_ANSWER;
use super::model::Run;
use super::script::Signal;
use super::view::{Asked, is_of_run};

#[derive(Clone, Debug)]
pub enum Move {
    SetClock(u64),
    /// The service replies to this call.
    Reply(String),
    /// A request about the run with this number.
    Request(usize, Request),
    /// With no worker there, the operator awaits a `resume` of this run.
    Drive(usize),
    StartWorkers(usize),
    KillWorkers,
    /// This worker shuts down as its calls get their replies, and another takes its place.
    ShutDown(usize),
}

#[derive(Clone, Debug)]
pub enum Request {
    Answer(Asked, u32),
    /// The last is its `once` key.
    Send(Signal, u32, Option<usize>),
    Wake,
    Cancel,
    Resume,
    Edit,
}

/// What strikes the workers while they act on a move. They are then replaced.
#[derive(Clone, Copy, Debug)]
pub enum Shock {
    /// One is dropped part-way, and so is each of the next few in its place.
    Crashes,
    /// Writes fail after this many changed rows, those of the move itself included.
    FullDisk { rows: usize, rolls_back: bool },
    /// All die without letting go of their runs, and only what was committed is left.
    PowerCut,
}

/// What a choice goes by.
pub struct Situation<'a> {
    pub runs: &'a [Run],
    /// Every question that has been seen, open or not.
    pub questions: Vec<&'a Asked>,
    pub workers: usize,
    pub now: u64,
}

impl Situation<'_> {
    pub fn any_move(&self, random: &mut Random) -> Move {
        loop {
            if let Some(chosen) = self.try_move(random) {
                return chosen;
            }
        }
    }

    fn try_move(&self, random: &mut Random) -> Option<Move> {
        let number = random.below(self.runs.len());
        let run = &self.runs[number];
        let request = |request| Some(Move::Request(number, request));
        let timers = run.timers();
        match random.below(24) {
            0 => Some(Move::SetClock(self.now + random.below(60) as u64)),
            1 => Some(Move::SetClock(self.now - random.below(60) as u64)),
            2 | 3 => Some(Move::SetClock(
                pick(random, &timers).filter(|due| *due > 0)? - random.below(2) as u64,
            )),
            4..=6 => {
                let mut asked = self.questions.clone();
                asked.retain(|(name, _)| is_of_run(name, &run.id));
                // Mostly it is one that a deadline, a cancel or an edit may just have closed.
                if !random.one_in(4) {
                    asked.retain(|(name, _)| run.waits_at(name));
                }
                let answer = if random.one_in(4) {
                    BAD_ANSWER
                } else {
                    value(random)
                };
                request(Request::Answer(pick(random, &asked)?.clone(), answer))
            }
            7..=9 => {
                let once = random.one_in(2).then(|| random.below(2));
                let signal = pick(random, &run.signals_of_flow())?;
                request(Request::Send(signal, value(random), once))
            }
            // Nothing says which of two timers that are due together is woken.
            10 if timers.len() < 2 || timers[0] != timers[1] => request(Request::Wake),
            11 => request(Request::Cancel),
            12 => request(Request::Resume),
            13 | 14 => request(Request::Edit),
            15 if self.workers == 0 => Some(Move::StartWorkers(1 + random.below(3))),
            15 => Some(Move::KillWorkers),
            // A refusal would cut the drive short at a point that the model cannot know.
            16 | 17 if self.workers == 0 && !run.has_bad_answer() => Some(Move::Drive(number)),
            16 if self.workers > 0 => Some(Move::ShutDown(random.below(self.workers))),
            18..=23 => self.help(number, random),
            _ => None,
        }
    }

    /// A move that brings a run nearer to its end, or `None` once all have finished.
    pub fn helpful_move(&self, random: &mut Random) -> Option<Move> {
        (0..self.runs.len()).find_map(|number| self.help(number, random))
    }

    fn help(&self, number: usize, random: &mut Random) -> Option<Move> {
        let run = Some(&self.runs[number]).filter(|run| !run.is_finished())?;
        let request = |request| Move::Request(number, request);
        if run.is_cancelled() {
            return Some(request(Request::Resume));
        }
        let view = run.view(self.now);
        let mut moves = Vec::from_iter(view.calls.into_iter().map(Move::Reply));
        for asked in view.questions {
            moves.push(request(Request::Answer(asked, value(random))));
        }
        for signal in run.awaited() {
            moves.push(request(Request::Send(signal, value(random), None)));
        }
        let next_due = run.timers().into_iter().find(|due| *due > self.now);
        moves.extend(next_due.map(Move::SetClock));
        moves.extend((self.workers == 0).then_some(Move::StartWorkers(2)));
        pick(random, &moves)
    }
}

fn pick<T: Clone>(random: &mut Random, items: &[T]) -> Option<T> {
    (!items.is_empty()).then(|| random.pick(items).clone())
}

fn value(random: &mut Random) -> u32 {
    BAD_ANSWER + 1 + random.below(1_000_000) as u32
}

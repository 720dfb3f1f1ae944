//! The flow of a trial, as plain data.

use pocketflow_tests::Random;

/// The seconds that the nodes with a deadline allow.
pub const DEADLINE: u64 = 30;
/// Where the clock starts, in seconds since 1970.
pub const START: u64 = 1_000_000;
/// A script is gone through this often, so that each node is come to again.
pub const ROUNDS: u32 = 2;

#[derive(Clone, Debug)]
pub enum Step {
    One(u32, Act),
    /// A fan-out.
    Both(Box<Step>, Box<Step>),
    /// A `checkpoint` batch of so many sub-flows, which all start at once.
    Each(u32, usize, Vec<Step>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Call,
    Sleep(u64),
    SleepUntil(u64),
    Ask,
    AskInTime,
    Receive(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// Its gates have a deadline.
    Parcel,
    Payment,
}

impl Signal {
    pub const ALL: [Self; 2] = [Self::Parcel, Self::Payment];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parcel => "parcel",
            Self::Payment => "payment",
        }
    }
}

pub fn generate(random: &mut Random) -> Vec<Step> {
    Generator { random, ids: 0 }.steps(2, &Signal::ALL)
}

/// Nothing says which of two gates takes a signal. So work that goes on at once waits for different
/// `signals`, unless its gates are all alike.
struct Generator<'a> {
    random: &'a mut Random,
    ids: u32,
}

impl Generator<'_> {
    fn id(&mut self) -> u32 {
        self.ids += 1;
        self.ids
    }

    fn steps(&mut self, depth: usize, signals: &[Signal]) -> Vec<Step> {
        let count = depth.max(1) + self.random.below(2);
        (0..count).map(|_| self.step(depth, signals)).collect()
    }

    fn step(&mut self, depth: usize, signals: &[Signal]) -> Step {
        let sleep = Act::Sleep(self.random.below(50) as u64);
        match self.random.below(6) {
            0 | 1 if depth > 0 => {
                let left = [Act::Ask, Act::AskInTime];
                let left = self.branch(&left, depth, signals, Signal::Parcel);
                let right = [Act::Call, Act::Call, sleep];
                let right = self.branch(&right, depth, signals, Signal::Payment);
                Step::Both(left.into(), right.into())
            }
            2 if depth > 0 => self.each(depth, signals),
            _ => {
                let until = Act::SleepUntil(START + self.random.below(200) as u64);
                let acts = [Act::Call, sleep, until, Act::Ask, Act::AskInTime];
                self.one(&acts, signals)
            }
        }
    }

    fn one(&mut self, acts: &[Act], signals: &[Signal]) -> Step {
        let mut acts = acts.to_vec();
        acts.extend(signals.iter().copied().map(Act::Receive));
        Step::One(self.id(), *self.random.pick(&acts))
    }

    fn branch(&mut self, acts: &[Act], depth: usize, free: &[Signal], own: Signal) -> Step {
        let signals = Vec::from_iter(free.contains(&own).then_some(own));
        match self.random.one_in(3) {
            true => self.each(depth, &signals),
            false => self.one(acts, &signals),
        }
    }

    fn each(&mut self, depth: usize, signals: &[Signal]) -> Step {
        let (items, body) = match self.random.below(3) {
            0 => (1, self.steps(depth - 1, signals)),
            1 if !signals.is_empty() => (3, vec![self.one(&[], signals)]),
            _ => (2, self.steps(depth - 1, &[])),
        };
        Step::Each(self.id(), items, body)
    }
}

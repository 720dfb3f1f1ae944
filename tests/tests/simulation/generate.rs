//! The plan of a seed.

use std::cell::Cell;

use pocketflow_tests::Random;

use crate::model;
use crate::plan::{
    Batch, Disturbance, Incident, OnFailure, Plan, Quirks, Shape, Source, Task, Work,
};

pub fn plan(seed: u64) -> Plan {
    let mut generator = Generator {
        random: Random::new(seed),
        last_id: 0,
        favours_gates: seed % 3 == 2,
    };
    let top = Surroundings {
        depth: 0,
        can_pause: true,
        recovers: false,
    };
    let (quirks, disturbances) = (generator.quirks(seed % 4 == 1), generator.disturbances());
    loop {
        generator.last_id = 0;
        let plan = Plan {
            seed,
            flow: generator.shape(top),
            quirks,
            disturbances: disturbances.clone(),
        };
        // Gates count too, also those of work that fails, since each answer takes a drive.
        let gates = Cell::new(0);
        let expected = model::expected(&plan, &|_| {
            gates.set(gates.get() + 1);
            true
        });
        if (4..=40).contains(&expected.calls.len()) && gates.get() <= 30 {
            return plan;
        }
    }
}

struct Generator {
    random: Random,
    last_id: u32,
    /// Gates deep inside batches are otherwise rare, since no level may be `repeatable`.
    favours_gates: bool,
}

#[derive(Clone, Copy)]
struct Surroundings {
    depth: usize,
    /// Whether a gate here could pause, which it cannot in a `repeatable` sub-flow.
    can_pause: bool,
    /// Whether a `fallback`, `keep_going` or `Err` edge would catch a failure here.
    recovers: bool,
}

impl Generator {
    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn shape(&mut self, mut around: Surroundings) -> Shape {
        around.depth += 1;
        match self.random.below(5 + around.depth * 2) {
            _ if around.depth > 5 => Shape::Step(self.task(around)),
            _ if around.depth < 5 && self.random.one_in(8) => self.carry(around),
            _ if around.depth < 5 && self.random.one_in(6) => self.catch(around),
            0..=3 => self.shape(around).then(self.shape(around)),
            4 => Shape::Loop(self.id(), Box::new(self.shape(around))),
            5..=7 => Shape::FanOut(self.branch(around), self.branch(around)),
            _ => Shape::Step(self.task(around)),
        }
    }

    fn carry(&mut self, around: Surroundings) -> Shape {
        let source = if self.random.one_in(2) {
            Source::Nested(Box::new(self.shape(around)))
        } else {
            let task = Task {
                is_saved: true,
                ..Task::call(self.id())
            };
            Source::SubFlow(self.with_sub_flow(task, around))
        };
        Shape::Carry(source, self.branch(around))
    }

    fn catch(&mut self, around: Surroundings) -> Shape {
        let inside = Surroundings {
            recovers: true,
            ..around
        };
        if around.can_pause && self.random.one_in(4) {
            // The failure of one branch must withdraw the question of the other.
            let body = Shape::FanOut(self.gate(), self.branch(inside));
            return Shape::Catch(Box::new(body), None);
        }
        let body = Box::new(self.shape(inside));
        Shape::Catch(body, (!self.random.one_in(4)).then(|| self.branch(around)))
    }

    fn task(&mut self, around: Surroundings) -> Task {
        if self.favours_gates && around.can_pause && around.depth < 5 && self.random.one_in(2) {
            return self.batch_that_can_pause(around);
        }
        if around.can_pause && self.random.one_in(if self.favours_gates { 2 } else { 5 }) {
            return self.gate();
        }
        let ways = [
            OnFailure::Stop,
            OnFailure::Stop,
            OnFailure::Fallback,
            OnFailure::KeepGoing,
        ];
        let task = Task {
            batch: self.random.one_in(2).then(|| self.batch()),
            is_saved: !self.random.one_in(3),
            on_failure: *self.random.pick(&ways),
            ..Task::call(self.id())
        };
        if around.depth < 5 && self.random.one_in(2) {
            return self.with_sub_flow(task, around);
        }
        let blocking = self.random.one_in(3);
        self.with_call(task, blocking, around)
    }

    /// One of the kinds of node that `flows::Branch` has a type for. The same kinds can take data.
    fn branch(&mut self, around: Surroundings) -> Task {
        let mut task = Task::call(self.id());
        task.is_saved = true;
        match self.random.below(if around.depth < 5 { 6 } else { 4 }) {
            0 | 1 if around.can_pause && !self.random.one_in(4) => self.gate(),
            0 | 1 => {
                (task.batch, task.is_saved) = (Some(self.batch()), false);
                self.with_call(task, false, around)
            }
            2 | 3 => self.with_call(task, false, around),
            4 => self.with_sub_flow(task, around),
            _ => {
                (task.batch, task.on_failure) = (Some(self.batch()), OnFailure::KeepGoing);
                self.with_sub_flow(task, around)
            }
        }
    }

    fn batch_that_can_pause(&mut self, around: Surroundings) -> Task {
        let ways = [OnFailure::Stop, OnFailure::Fallback, OnFailure::KeepGoing];
        let task = Task {
            batch: Some(self.batch()),
            is_saved: true,
            on_failure: *self.random.pick(&ways),
            ..Task::call(self.id())
        };
        self.with_sub_flow(task, around)
    }

    fn gate(&mut self) -> Task {
        Task {
            work: Work::Gate,
            ..Task::call(self.id())
        }
    }

    fn with_call(&mut self, task: Task, blocking: bool, around: Surroundings) -> Task {
        let may_fail = around.recovers || task.on_failure != OnFailure::Stop;
        let work = Work::Call {
            blocking,
            refused_one_in: (may_fail && self.random.one_in(2)).then(|| 1 + self.random.below(3)),
        };
        Task { work, ..task }
    }

    fn with_sub_flow(&mut self, task: Task, mut around: Surroundings) -> Task {
        around.can_pause &= task.is_saved;
        around.recovers |= task.on_failure != OnFailure::Stop;
        let work = Work::SubFlow(Box::new(self.shape(around)));
        Task { work, ..task }
    }

    fn batch(&mut self) -> Batch {
        Batch {
            items: *self.random.pick(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 6]),
            concurrency: *self.random.pick(&[1, 2, 3, 8]),
        }
    }

    fn quirks(&mut self, trimmed: bool) -> Quirks {
        Quirks {
            shuffled_items: !self.random.one_in(3),
            stamped_inputs: self.random.one_in(3),
            replaced_inputs: self.random.one_in(3),
            equal_items: self.random.one_in(5),
            wide_numbers: self.random.one_in(3),
            wide_answers: self.random.one_in(8),
            lossy_outputs: self.random.one_in(40),
            trimmed,
        }
    }

    /// A plan draws on only a few kinds, so that it often has one kind several times in a row.
    fn disturbances(&mut self) -> Vec<Disturbance> {
        let kinds: Vec<_> = (0..=self.random.below(5))
            .map(|_| self.random.below(18))
            .collect();
        (0..3 + self.random.below(14))
            .map(|_| {
                let kind = *self.random.pick(&kinds);
                self.disturbance(kind)
            })
            .collect()
    }

    fn disturbance(&mut self, kind: usize) -> Disturbance {
        let reach = *self.random.pick(&[6, 12, 30]);
        let point = self.random.below(reach);
        let after_polls = |incident| Disturbance::AfterPolls(point, incident);
        match kind {
            0 => Disturbance::Enqueue,
            1 => Disturbance::StepLimit(point / 2),
            2 | 3 => Disturbance::Outage(point / 3),
            4 => Disturbance::FullDisk {
                rows: point,
                rolls_back: self.random.one_in(2),
            },
            5 => Disturbance::Reopen,
            6 | 7 => after_polls(Incident::DropDrive),
            8 | 9 => after_polls(Incident::Cancel),
            10 => after_polls(Incident::DropRuntime),
            11 => after_polls(Incident::OtherProcessReads),
            12 => after_polls(Incident::OtherProcessWrites),
            13 => after_polls(Incident::ReadFolder),
            14 => Disturbance::AnsweringInPlace(point, Incident::DropDrive),
            15 => Disturbance::AnsweringInPlace(point, Incident::Cancel),
            _ => Disturbance::BadAnswer,
        }
    }
}

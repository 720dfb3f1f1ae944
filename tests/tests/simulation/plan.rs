//! What one trial does, as plain data.

use std::fmt::{self, Display};

#[derive(Clone, Debug)]
pub struct Plan {
    /// It decides the order of items, replies and answers.
    pub seed: u64,
    pub flow: Shape,
    pub quirks: Quirks,
    /// One for each drive. The drives after these are left alone.
    pub disturbances: Vec<Disturbance>,
}

/// Each is in only some plans, so that a fault which one brings out does not hide the others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks {
    /// Each call of a `prep` gives its items in another order.
    pub shuffled_items: bool,
    /// Where inputs are fixed as their step begins, each call of a `prep` puts a new number in them.
    pub stamped_inputs: bool,
    /// There, once the service has heard of a step, its `prep` drops inputs and gives others.
    pub replaced_inputs: bool,
    /// Each batch of calls holds one input twice.
    pub equal_items: bool,
    /// States, inputs and outputs hold numbers of more than 64 bits.
    pub wide_numbers: bool,
    /// So do questions and answers.
    pub wide_answers: bool,
    /// Outputs hold a value that loses a field in JSON, which the store must refuse.
    pub lossy_outputs: bool,
    /// The run keeps only its last step.
    pub trimmed: bool,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Step(Task),
    Then(Box<Shape>, Box<Shape>),
    /// The body runs twice.
    Loop(u32, Box<Shape>),
    FanOut(Task, Task),
    /// The source mostly ends with a parcel, which an edge then carries to the task.
    Carry(Source, Task),
    /// An `Err` edge leads from the body to a task that takes the error, or else to a function that drops it.
    Catch(Box<Shape>, Option<Task>),
}

/// A flow that ends with data.
#[derive(Clone, Debug)]
pub enum Source {
    Nested(Box<Shape>),
    /// A single sub-flow, whose ending is saved.
    SubFlow(Task),
}

/// One node.
#[derive(Clone, Debug)]
pub struct Task {
    pub id: u32,
    pub work: Work,
    pub batch: Option<Batch>,
    /// Batches, sub-flows and branches are saved unless they say `repeatable`, and a lone call if it says `checkpoint`.
    pub is_saved: bool,
    pub on_failure: OnFailure,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// An `exec` that calls the service, which always refuses one in so many of its inputs.
    Call {
        blocking: bool,
        refused_one_in: Option<usize>,
    },
    SubFlow(Box<Shape>),
    Gate,
}

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub items: usize,
    pub concurrency: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnFailure {
    Stop,
    Fallback,
    KeepGoing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    /// The request is saved, and left to the next drive.
    Enqueue,
    StepLimit(usize),
    /// The service loses a reply for good after this many calls that nothing would recover from.
    Outage(usize),
    /// Writes fail after this many changed rows, and may take their whole commit with them.
    FullDisk {
        rows: usize,
        rolls_back: bool,
    },
    /// This happens once the drive has been polled so many times.
    AfterPolls(usize, Incident),
    /// The same, in a drive that answers its questions with `answer_with`.
    AnsweringInPlace(usize, Incident),
    /// If the drive gives an answer, it is one that the gate's `post` refuses.
    BadAnswer,
    /// The store is closed and opened again before the drive.
    Reopen,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incident {
    DropDrive,
    Cancel,
    DropRuntime,
    OtherProcessReads,
    OtherProcessWrites,
    /// This process reads every file of the store, and then another process opens it.
    ReadFolder,
}

impl Task {
    /// A single call with no options.
    pub fn call(id: u32) -> Self {
        Self {
            id,
            work: Work::Call {
                blocking: false,
                refused_one_in: None,
            },
            batch: None,
            is_saved: false,
            on_failure: OnFailure::Stop,
        }
    }

    pub fn body(&self) -> &Shape {
        match &self.work {
            Work::SubFlow(body) => body,
            _ => panic!("{self} has no sub-flow"),
        }
    }
}

impl Shape {
    pub fn then(self, next: Self) -> Self {
        Self::Then(Box::new(self), Box::new(next))
    }
}

impl Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "  flow: {}", self.flow)?;
        writeln!(out, "  {:?}", self.quirks)?;
        write!(out, "  drives: {:?}", self.disturbances)
    }
}

impl Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(task) => write!(out, "{task}"),
            Self::Then(first, second) => write!(out, "{first} >> {second}"),
            Self::Loop(_, body) => write!(out, "twice {{ {body} }}"),
            Self::FanOut(left, right) => write!(out, "[{left}, {right}]"),
            Self::Carry(Source::Nested(body), taker) => {
                write!(out, "{{ {body} }} - parcel >> {taker}")
            }
            Self::Carry(Source::SubFlow(task), taker) => write!(out, "{task} - parcel >> {taker}"),
            Self::Catch(body, Some(taker)) => write!(out, "{{ {{ {body} }} - Err >> {taker} }}"),
            Self::Catch(body, None) => write!(out, "{{ {{ {body} }} - Err >> give_up }}"),
        }
    }
}

impl Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = Vec::new();
        if let Some(Batch { items, concurrency }) = self.batch {
            options.push(format!("batch of {items} by {concurrency}"));
        }
        options.extend(self.is_saved.then(|| "saved".to_owned()));
        if self.on_failure != OnFailure::Stop {
            options.push(format!("{:?}", self.on_failure));
        }
        match &self.work {
            Work::Call {
                blocking,
                refused_one_in,
            } => {
                options.extend(blocking.then(|| "blocking".to_owned()));
                options.extend(refused_one_in.map(|times| format!("1 in {times} refused")));
                write!(out, "call{}({})", self.id, options.join(", "))
            }
            Work::SubFlow(body) => {
                write!(out, "sub{}({}) {{ {body} }}", self.id, options.join(", "))
            }
            Work::Gate => write!(out, "gate{}", self.id),
        }
    }
}

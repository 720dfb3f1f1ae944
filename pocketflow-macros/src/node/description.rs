//! What a node does, once it is known to have no mistakes. This is all that the expansion reads.
//!
//! Each setting lives in the part of the node that it applies to, so a sub-flow cannot have a
//! timeout, nor a gate a fallback. A setting's value is an expression that may use `self`.

use proc_macro2::{Span, TokenStream};
use syn::{Generics, Ident, Type};

use super::phase::Phase;
use crate::tokens::occurrences;

pub struct Node<'a> {
    /// The path by which generated code reaches the library.
    pub library: TokenStream,
    pub name: String,
    pub self_type: &'a Type,
    pub generics: &'a Generics,
    pub prep: Option<Phase<'a>>,
    pub work: Work<'a>,
    pub post: Option<Post<'a>>,
}

/// What happens between `prep` and `post`.
pub enum Work<'a> {
    /// The input goes straight to `post`.
    None,
    Gate(Box<Gate>),
    Task(Box<Task<'a>>),
}

/// Work that is only waiting.
pub enum Gate {
    /// The input is a question for a person, and the output is their answer.
    Question(Received),
    /// There is no output if `post` takes none.
    Signal {
        name: String,
        received: Option<Received>,
    },
    /// With no time, the input says how long.
    Sleep(Option<Time>),
}

/// The answer or signal that a gate gives to `post`.
pub struct Received {
    /// With a deadline, it is an `Option`.
    pub ty: Type,
    pub deadline: Option<Time>,
}

pub struct Time {
    pub duration: TokenStream,
    /// As it was written, such as "48h". It is empty for an expression.
    pub text: String,
}

/// Work that runs `exec` or a sub-flow on each input.
pub struct Task<'a> {
    pub worker: Worker<'a>,
    pub fallback: Option<Phase<'a>>,
    pub batch: Option<Batch>,
    pub keep_going: bool,
    pub checkpoint: Option<Checkpoint>,
    pub repeatable: bool,
    /// Where the user wrote `record`.
    pub record: Option<Span>,
}

#[expect(clippy::large_enum_variant, reason = "a node has only one")]
pub enum Worker<'a> {
    Exec(Exec<'a>),
    SubFlow(Phase<'a>),
}

pub struct Exec<'a> {
    pub phase: Phase<'a>,
    /// `None` if there is only one try.
    pub retry: Option<Retry>,
    /// The function of the `retry` option, which decides on each error.
    pub decide: Option<TokenStream>,
    pub timeout: Option<TokenStream>,
    pub permit: Option<TokenStream>,
    /// Whether the run may spend between the start of the step and the first try.
    pub may_follow_spending: bool,
    pub blocking: bool,
}

impl Exec<'_> {
    /// Each `cx` in the expression of `permit`.
    pub fn contexts_in_permit(&self) -> Vec<Ident> {
        let permit = self.permit.clone().unwrap_or_default();
        occurrences(permit, "cx")
    }

    /// Whether a try needs a `NodeContext`, and so can see its key.
    pub fn takes_context(&self) -> bool {
        self.phase.takes_context || !self.contexts_in_permit().is_empty()
    }
}

pub struct Retry {
    pub attempts: TokenStream,
    pub wait: Option<TokenStream>,
    pub backoff: Option<TokenStream>,
    pub max_wait: Option<TokenStream>,
}

pub struct Batch {
    /// `None` if the items run one at a time.
    pub concurrency: Option<TokenStream>,
}

pub struct Checkpoint {
    /// Where the user wrote the option.
    pub span: Span,
}

pub struct Post<'a> {
    pub phase: Phase<'a>,
    pub takes: PostTakes,
}

/// What `post` takes after the state. The types have `'static` in place of the lifetimes of `post`,
/// so that they can be named outside it.
pub enum PostTakes {
    Nothing,
    /// The input of a node that has no output, or the state that a sub-flow leaves.
    Input(Box<Type>),
    Output(Box<Type>),
    InputAndOutput(Box<Type>, Box<Type>),
}

impl<'a> Node<'a> {
    pub fn task(&self) -> Option<&Task<'a>> {
        match &self.work {
            Work::Task(task) => Some(task),
            Work::None | Work::Gate(_) => None,
        }
    }

    pub fn post_phase(&self) -> Option<&Phase<'a>> {
        self.post.as_ref().map(|post| &post.phase)
    }

    pub fn post_takes(&self) -> &PostTakes {
        self.post
            .as_ref()
            .map_or(&PostTakes::Nothing, |post| &post.takes)
    }

    /// The type that it takes from its edge, if it takes one.
    pub fn edge_data(&self) -> Option<&'a Type> {
        self.prep.as_ref()?.edge_data()
    }

    pub fn is_batch(&self) -> bool {
        self.task().is_some_and(|task| task.batch.is_some())
    }

    /// Whether a whole step runs without an `.await`.
    pub fn is_sync(&self) -> bool {
        !self.work.can_wait()
            && !self.prep.as_ref().is_some_and(Phase::is_async)
            && !self.post_phase().is_some_and(Phase::is_async)
    }
}

impl Work<'_> {
    /// Whether the code for this work has an `.await`.
    pub fn can_wait(&self) -> bool {
        match self {
            Self::None => false,
            Self::Gate(_) => true,
            Self::Task(task) => {
                task.worker.can_wait()
                    || task.fallback.as_ref().is_some_and(Phase::is_async)
                    || task.batch.is_some()
                    || task.checkpoint.is_some()
            }
        }
    }
}

impl Task<'_> {
    /// Whether a stored run fixes its inputs, and gives each a checkpoint.
    pub fn has_checkpoints(&self) -> bool {
        let is_sub_flow = matches!(self.worker, Worker::SubFlow(_));
        self.batch.is_some() || self.checkpoint.is_some() || (is_sub_flow && !self.repeatable)
    }

    /// Whether it is a lone `exec`, which is saved only if it is a branch.
    pub fn is_saved_as_branch(&self) -> bool {
        !self.has_checkpoints() && !self.repeatable
    }

    /// Whether it is one try of an async `exec`, with nothing to do before or after that.
    pub fn is_one_async_try(&self) -> bool {
        let Worker::Exec(exec) = &self.worker else {
            return false;
        };
        let has_more = exec.retry.is_some()
            || exec.permit.is_some()
            || exec.may_follow_spending
            || self.fallback.is_some()
            || self.keep_going
            || self.record.is_some()
            || self.has_checkpoints();
        exec.phase.is_async() && !has_more
    }

    /// Whether `exec`, its `permit` or `fallback` takes a context.
    pub fn takes_context(&self) -> bool {
        matches!(&self.worker, Worker::Exec(exec) if exec.takes_context())
            || self.fallback.iter().any(|phase| phase.takes_context)
    }
}

impl<'a> Worker<'a> {
    /// The user's `exec` or `flow`.
    pub fn phase(&self) -> &Phase<'a> {
        match self {
            Self::Exec(exec) => &exec.phase,
            Self::SubFlow(flow) => flow,
        }
    }

    fn can_wait(&self) -> bool {
        match self {
            Self::Exec(exec) => {
                exec.phase.is_async()
                    || exec.retry.is_some()
                    || exec.permit.is_some()
                    || exec.blocking
            }
            Self::SubFlow(_) => true,
        }
    }
}

impl PostTakes {
    /// The types, in the order of the parameters.
    pub fn types(&self) -> Vec<&Type> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Input(ty) | Self::Output(ty) => vec![ty],
            Self::InputAndOutput(input, output) => vec![input, output],
        }
    }

    pub fn is_input_and_output(&self) -> bool {
        matches!(self, Self::InputAndOutput(..))
    }
}

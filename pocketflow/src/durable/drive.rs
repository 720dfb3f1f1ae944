//! Driving a durable run until it finishes, pauses or fails.

use std::collections::HashSet;
use std::future::Future;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::admit::{Admitted, Claimed, Intent, Request};
use super::{Durable, Shared};
use crate::action::Action;
use crate::definition::{Definition, action};
use crate::error::{Error, ErrorKind};
use crate::event::EventKind;
use crate::journal::{Journal, Stage};
use crate::node::Node;
use crate::outcome::{Outcome, Status, item_indices};
use crate::run::builder_methods;
use crate::scope::{Root, Scope};
use crate::session::{self, Options, Stop};
use crate::sqlite::{Questions, RunName};
use crate::track::Track;
use crate::watch::lock;
use crate::{step, trace};

/// A durable run that is about to be driven, from [`Durable::start`], [`Durable::resume`] or
/// [`Durable::answer`]. It is a future: await it or spawn it.
///
/// Dropping it part-way is like a crash. The run becomes `Ready`, and can be resumed.
#[must_use = "a run does nothing until it is awaited, spawned or enqueued"]
pub struct Drive<'a, S, A = ()> {
    plan: Option<Box<Plan<S, A>>>,
    options: Box<Options<'a>>,
    driving: Option<BoxFuture<'a, Result<Outcome<S, A>, Error>>>,
}

struct Plan<S, A> {
    durable: Durable<S, A>,
    run: RunName,
    request: Request<S>,
}

impl<'a, S: Send + 'static, A: Action> Drive<'a, S, A> {
    pub(super) fn new(durable: Durable<S, A>, run: RunName, request: Request<S>) -> Self {
        let options = Box::new(Options {
            run_id: Some(Arc::clone(&run.id)),
            ..Options::default()
        });
        Self {
            plan: Some(Box::new(Plan {
                durable,
                run,
                request,
            })),
            options,
            driving: None,
        }
    }

    fn options(&mut self) -> &mut Options<'a> {
        &mut self.options
    }

    builder_methods!();

    /// Checks the request and saves it, but runs nothing. A server can then reply, and spawn
    /// [`resume`](Durable::resume). A gate's `post` has its say on an answer only then.
    ///
    /// # Panics
    ///
    /// If this future has already been polled.
    pub async fn enqueue(self) -> Result<(), Error> {
        let Plan {
            durable,
            run,
            request,
        } = *self
            .plan
            .expect("a run is enqueued instead of being awaited");
        let intent = Intent {
            drives: false,
            has_answerer: self.options.answerer.is_some(),
        };
        durable.0.admit(&run, request, intent).await.map(drop)
    }

    /// Drives the run on this thread, for code that is not async.
    ///
    /// # Panics
    ///
    /// If it is called from async code. Await the run there.
    #[track_caller]
    pub fn blocking(self) -> Result<Outcome<S, A>, Error> {
        session::block_on(self)
    }
}

impl<'a, S: Send + 'static, A: Action> Future for Drive<'a, S, A> {
    type Output = Result<Outcome<S, A>, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(plan) = self.plan.take() {
            let options = std::mem::take(&mut self.options);
            self.driving = Some(Box::pin(trace::run(plan.carry_out(options))));
        }
        self.driving
            .as_mut()
            .expect("a drive has its plan or its future")
            .as_mut()
            .poll(task)
    }
}

impl<S: Send + 'static, A: Action> Plan<S, A> {
    async fn carry_out(self: Box<Self>, options: Box<Options<'_>>) -> Result<Outcome<S, A>, Error> {
        let Self {
            durable,
            run,
            request,
        } = *self;
        let intent = Intent {
            drives: true,
            has_answerer: options.answerer.is_some(),
        };
        let (mut root, stop) = session::begin(Some(options));
        let result = match durable.0.admit(&run, request, intent).await {
            Ok(Admitted::Claimed(claimed)) => durable.0.drive(*claimed, &mut root, stop).await,
            Ok(Admitted::Settled(outcome)) => Ok(outcome),
            Ok(Admitted::Enqueued) => unreachable!("the intent was to drive"),
            Err(error) => Err(error),
        };
        session::end(&root, result)
    }
}

impl<S: Send + 'static, A: Action> Shared<S, A> {
    async fn drive(
        &self,
        claimed: Claimed<S>,
        root: &mut Root,
        mut stop: Stop<'_>,
    ) -> Result<Outcome<S, A>, Error> {
        let Claimed {
            lease,
            mut state,
            stage,
            pieces,
            gates,
        } = claimed;
        let Definition { flow, codec, .. } = &self.definition;
        let position = match stage {
            Stage::Before(position) => position,
            // A fork from the last step has nothing left to run.
            Stage::Done(label) | Stage::Failed { message: label, .. } => {
                let action = action(&label)?;
                lease
                    .release(Status::Finished, Questions::Only(Vec::new()))
                    .await?;
                return Ok(Outcome::Finished { state, action });
            }
        };
        let announced: HashSet<String> =
            gates.iter().map(|gate| gate.question.id.clone()).collect();
        root.set_key(lease.key());
        let (root, journal) = (&*root, Arc::new(Journal::new(lease.store(), pieces, gates)));
        let (watch, track) = (
            root.watch.as_deref(),
            Track::new(Arc::clone(&journal), lease.key(), None),
        );
        track.resume_at(position);

        let raced = {
            let scope = Scope::top(root, flow.__name(), Some(&track));
            stop.race(pin!(step::alone(flow, &mut state, &scope, codec.saver())))
                .await
        };
        let result = raced.unwrap_or_else(|stopped| Err(stopped.into_error(root)));
        let result = result.and_then(|action| {
            track.save(
                Stage::Done(action.label().to_owned()),
                (codec.encode)(&state),
            )?;
            Ok(action)
        });
        // This also sees out a save that a cancellation has cut in on.
        let error = match track.saved(watch).await.and(result) {
            Ok(action) => {
                lease.released_by_last_step();
                return Ok(Outcome::Finished { state, action });
            }
            Err(error) => error,
        };

        let mut waiting = std::mem::take(&mut *lock(&journal.waiting));
        let is_refusal = error.kind() == ErrorKind::BadAnswer && !waiting.is_empty();
        if !error.is_pause() && !is_refusal {
            let status = match error.kind() {
                ErrorKind::Cancelled => Status::Cancelled,
                _ => Status::Failed {
                    message: error.to_string(),
                },
            };
            // If the status cannot be saved the run is left `Ready`, and its own error says more.
            let _ = lease.release(status, Questions::Also(Vec::new())).await;
            return Err(error);
        }

        waiting.sort_by_cached_key(|gate| item_indices(&gate.question));
        let questions: Vec<_> = waiting.iter().map(|gate| gate.question.clone()).collect();
        let open = if is_refusal {
            Questions::Also(waiting)
        } else {
            Questions::Only(waiting)
        };
        lease
            .release(
                Status::Paused {
                    questions: Vec::new(),
                },
                open,
            )
            .await?;
        for question in questions
            .iter()
            .filter(|question| !announced.contains(&question.id))
        {
            let asked = || {
                (
                    question.path.as_str().into(),
                    EventKind::Asked {
                        question: question.clone(),
                    },
                )
            };
            watch.inspect(|watch| watch.tell(asked));
        }
        if is_refusal {
            Err(error)
        } else {
            Ok(Outcome::Paused { state, questions })
        }
    }
}

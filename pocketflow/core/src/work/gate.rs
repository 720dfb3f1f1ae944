//! Gates: nodes that wait for an answer, a signal or a time in place of running `exec`.
//!
//! A stored run saves the gate and pauses, which is up to its `Progress`. Any other waits in place.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use pocketflow_json::{Answer, Shown};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::base::{
    Awaits, Cause, Due, Error, ErrorKind, EventKind, Halt, Key, Phase, Question, Wanted,
};
use crate::node::returns::failed;
use crate::runtime::hooks::Note;
use crate::runtime::{Answerer, Scope};

/// An answer to the gate's input.
pub fn question<In: Shown>(input: &In, scope: &Scope<'_>) -> Result<Wanted, Error> {
    let asked = input.to_value().map_err(|cause| {
        let what = "cannot ask its question";
        scope.place.error(ErrorKind::Failed, what).because(cause)
    })?;
    Ok(Wanted {
        awaits: Awaits::Answer,
        asked,
        due: None,
        can_read: |_| true,
    })
}

pub fn signal(name: &str) -> Wanted {
    Wanted {
        awaits: Awaits::Signal(name.to_owned()),
        asked: name.into(),
        due: None,
        can_read: |_| true,
    }
}

/// Gets what is `wanted`, or leaves the run to wait for it.
pub fn receive<'a, T: Answer>(
    wanted: Wanted,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Result<T, Halt>> {
    Box::pin(async move {
        let value = decoded(wanted, scope).await?;
        Ok(value.expect("only a gate with a due time expires"))
    })
}

#[diagnostic::on_unimplemented(
    message = "with a `deadline`, `post` must take `Option<{Self}>`",
    label = "put this type in an `Option`; `None` means that the deadline has passed"
)]
pub trait Missable: Sized {
    type Value;

    fn of(value: Option<Self::Value>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> Missable for Option<T> {
    type Value = T;

    fn of(value: Self) -> Self {
        value
    }
}

/// As [`receive`], but gives `None` once the `deadline` has passed.
pub fn receive_within<'a, T: Missable<Value: Answer>>(
    wanted: Wanted,
    deadline: Duration,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Result<T, Halt>> {
    let due = Some(Due::After(deadline));
    let wanted = Wanted { due, ..wanted };
    Box::pin(async move { decoded(wanted, scope).await.map(T::of) })
}

#[diagnostic::on_unimplemented(
    message = "the `prep` of a sleep must return a `Duration` or a `SystemTime`, not `{Self}`",
    label = "return how long to sleep, or until when"
)]
pub trait WakeTime {
    fn due(self) -> Due;
}

#[diagnostic::do_not_recommend]
impl WakeTime for Duration {
    fn due(self) -> Due {
        Due::After(self)
    }
}

#[diagnostic::do_not_recommend]
impl WakeTime for SystemTime {
    fn due(self) -> Due {
        Due::At(self)
    }
}

pub fn wake_time<T: WakeTime>(time: T) -> Due {
    time.due()
}

pub fn sleep<'a>(due: Due, scope: &'a Scope<'a>) -> BoxFuture<'a, Result<(), Halt>> {
    let wanted = Wanted {
        awaits: Awaits::Time,
        asked: Value::Null,
        due: Some(due),
        can_read: |_| true,
    };
    Box::pin(async move { wait(wanted, scope).await.map(drop) })
}

async fn decoded<T: Answer>(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<T>, Halt> {
    let what = match wanted.awaits {
        Awaits::Answer => "cannot read the answer",
        _ => "cannot read the signal",
    };
    let can_read = |json: &str| T::from_json(json).is_ok();
    let json = wait(Wanted { can_read, ..wanted }, scope).await?;
    let decode = |json: String| T::from_json(&json);
    json.map(decode).transpose().map_err(|cause| {
        let error = scope.place.error(ErrorKind::BadAnswer, what).because(cause);
        (scope.progress).inspect(|progress| progress.reject_value(scope, &error));
        error.into()
    })
}

/// How a gate ends whose `post` has failed. That is a failure like any other, unless the gate can
/// wait again: it was given an answer, or a signal that a store has kept.
pub fn refused(cause: Cause, had_answer: bool, scope: &Scope<'_>) -> Halt {
    if let Err(stopping) = scope.check_not_stopping() {
        return stopping;
    }
    let what = match scope.progress {
        _ if had_answer => "refused the answer in post",
        Some(progress) if progress.holds_value(scope) => "refused the signal in post",
        _ => return failed(scope, Phase::Post, cause),
    };
    let error = scope.place.error(ErrorKind::BadAnswer, what);
    let error = error.caused_by(cause).after(1);
    (scope.progress).inspect(|progress| progress.reject_value(scope, &error));
    error.into()
}

/// Gives the answer or the signal as JSON text, or `None` if the due time came first.
async fn wait(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<String>, Halt> {
    let asked = (wanted.awaits != Awaits::Time).then_some(&wanted.asked);
    asked.inspect(|asked| scope.note(Note::WaitBegan(asked)));
    let recalled = scope.ask_hooks(|hooks| hooks.recall_wait(asked, scope));
    let answer = match (recalled, scope.progress) {
        (Some(recalled), _) => recalled?,
        (None, Some(progress)) => progress.wait(wanted, scope).await?,
        (None, None) => scope.within_budget(wait_in_place(wanted, scope)).await??,
    };
    (scope.monitor).inspect(|monitor| monitor.note_wait(|| scope.place.path()));
    scope.note(Note::WaitEnded(answer.as_deref()));
    Ok(answer)
}

/// Waits on tokio's clock. A signal is put to `answer_with` as a question.
async fn wait_in_place(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<String>, Error> {
    let time_left = wanted.due.map(|due| match due {
        Due::After(duration) => duration,
        Due::At(time) => time.duration_since(SystemTime::now()).unwrap_or_default(),
    });
    let answerer = scope.monitor.and_then(|monitor| monitor.answerer());
    let what = match (&wanted.awaits, answerer) {
        (Awaits::Time, _) => {
            tokio::time::sleep(time_left.unwrap_or_default()).await;
            return Ok(None);
        }
        (_, Some(answerer)) => {
            let id = Key::random().to_string();
            return ask(id, wanted.asked, time_left, answerer, scope).await;
        }
        (Awaits::Answer, None) => "asks a question",
        (Awaits::Signal(_), None) => "waits for a signal",
    };
    let what = format!("{what}, but the run has no `answer_with` and cannot pause");
    Err(scope.place.error(ErrorKind::Unanswered, what))
}

/// Puts a question to `answer_with`. Gives `None` if that has no answer within `time_left`.
pub async fn ask(
    id: String,
    asked: Value,
    time_left: Option<Duration>,
    answerer: &Answerer,
    scope: &Scope<'_>,
) -> Result<Option<String>, Error> {
    let question = Question::new(id, scope.place.path().to_string(), asked);
    scope.tell(|| EventKind::Asked {
        question: question.clone(),
    });
    let (reply, answer) = oneshot::channel();
    let _ = answerer.send((question, reply));
    let answer = match time_left {
        Some(limit) => tokio::time::timeout(limit, answer).await.ok(),
        None => Some(answer.await),
    };
    let answer = answer.transpose().map_err(|_| {
        let what = "asks a question, but the run that would answer it is over";
        scope.place.error(ErrorKind::Unanswered, what)
    })?;
    answer.transpose().map_err(|cause| {
        let what = "cannot read the answer";
        scope.place.error(ErrorKind::BadAnswer, what).because(cause)
    })
}

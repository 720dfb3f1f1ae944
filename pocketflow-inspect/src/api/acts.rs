//! The requests that change a run. A body is the JSON of an answer, a signal or a state.

use pocketflow::__private::inspect::Inspector;

use crate::http::Request;
use crate::problem::Problem;
use crate::source::RunName;

pub(super) fn carry_out(
    store: &Inspector,
    act: &str,
    RunName { flow, id }: &RunName,
    request: &Request,
) -> Result<(), Problem> {
    let (text, body) = (
        |name| request.required::<String>(name),
        request.body.as_str(),
    );
    Ok(match act {
        "answer" => store.answer(flow, id, &text("question")?, body),
        "send" => store.send(flow, id, &text("signal")?, body),
        "wake" => store.wake(flow, id),
        "cancel" => store.cancel(flow, id),
        "try-again" => store.try_again(flow, id),
        "fork" => {
            let edited = Some(body).filter(|body| !body.is_empty());
            store.fork(
                flow,
                id,
                request.required("step")?,
                &text("new_id")?,
                edited,
            )
        }
        _ => return Err(Problem::malformed("there is no such act")),
    }?)
}

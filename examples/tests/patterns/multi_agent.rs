use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Format, Request};
use pocketflow_examples::patterns::multi_agent::{Outcome, Status, Team, multi_agent};

use crate::patterns::agents::out_of_memory;
use crate::patterns::scripted::Scripted;

/// The worker gets "easy" right at once, "hard" once it has feedback, and anything else never.
fn play(request: &Request) -> Result<String, llm::Error> {
    let last = &request.messages.last().unwrap().text;
    let reply = match request.format {
        Format::Label(_) if last.contains("Answer: right") => "yes",
        Format::Label(_) => "no",
        _ if last.starts_with("Question:") => "look closer",
        _ if last == "easy" || last.contains("look closer") && last.ends_with("hard") => "right",
        _ => "wrong in a good many long and winding ways",
    };
    Ok(reply.into())
}

fn players() -> Scripted {
    Scripted::with(|_, request| play(request))
}

#[tokio::test]
async fn work_goes_back_with_feedback_until_it_is_accepted_or_at_the_limit() {
    use Status::{Accepted, Rejected};
    for (question, limit, outcome, first) in [
        ("hard", 2, Outcome::Accepted, (Accepted, 1)),
        ("hopeless", 0, Outcome::GaveUp, (Rejected, 0)),
        ("hopeless", 2, Outcome::GaveUp, (Rejected, 2)),
    ] {
        let flow = multi_agent(players().llm(), limit);
        let mut team = Team::new([question, "easy"]);
        assert_eq!(flow.run(&mut team).await.unwrap(), outcome);
        let tasks = team.tasks();
        let standing = [0, 1].map(|at| (tasks[at].status, tasks[at].feedback.len()));
        assert_eq!(standing, [first, (Accepted, 0)]);
        assert_eq!(tasks[0].answer == Some("right".into()), question == "hard");
        let idle = flow.run(&mut Team::new([""; 0])).await;
        assert_eq!(idle.unwrap(), Outcome::Accepted);
    }
}

#[tokio::test]
async fn the_supervisor_reviews_while_the_worker_answers() {
    let (sender, lines) = mpsc::channel();
    multi_agent(players().llm(), 0)
        .run(&mut Team::new(["easy", "hopeless"]))
        .observe(move |event| sender.send(event.to_string()).unwrap())
        .await
        .unwrap();

    let lines: Vec<String> = lines.try_iter().collect();
    let last = |start| lines.iter().rposition(|it| it.starts_with(start)).unwrap();
    let accepted = last("supervisor/review: finished with \"accept\"");
    let answering = last("worker/answer: started")..last("worker/answer: finished");
    assert!(answering.contains(&accepted), "{lines:#?}");
}

#[tokio::test]
async fn when_either_agent_fails_both_stop_and_the_work_so_far_can_be_taken_up() {
    for (failing, path) in [
        (1, "supervisor/review"),
        (2, "supervisor/send_back"),
        (3, "worker/answer"),
    ] {
        let model = Scripted::with(move |number, request| match number == failing {
            true => Err(out_of_memory()),
            false => play(request),
        });
        let (flow, mut team) = (multi_agent(model.llm(), 2), Team::new(["hard"]));
        assert_eq!(flow.run(&mut team).await.unwrap_err().path(), path);
        let task = &team.tasks()[0];
        assert_eq!((task.status, task.answer.is_some()), (Status::Open, true));

        assert_eq!(flow.run(&mut team).await.unwrap(), Outcome::Accepted);
    }
}

use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Format, Request};
use pocketflow_examples::model;
use pocketflow_examples::patterns::multi_agent::{Outcome, Status, Team, multi_agent};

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

fn standing(team: &Team) -> Vec<(Status, usize)> {
    team.tasks()
        .iter()
        .map(|task| (task.status, task.feedback.len()))
        .collect()
}

#[tokio::test]
async fn work_that_is_sent_back_is_done_again_with_the_feedback() {
    let mut team = Team::new(["hard", "easy"]);
    let outcome = multi_agent(players().llm(), 2)
        .run(&mut team)
        .await
        .unwrap();

    assert_eq!(outcome, Outcome::Accepted);
    assert_eq!(
        standing(&team),
        [(Status::Accepted, 1), (Status::Accepted, 0)]
    );
    assert_eq!(team.tasks()[0].answer.as_deref(), Some("right"));
}

#[tokio::test]
async fn the_supervisor_gives_up_on_one_task_at_the_limit_and_finishes_the_rest() {
    for limit in [0, 2] {
        let mut team = Team::new(["hopeless", "easy"]);
        let outcome = multi_agent(players().llm(), limit)
            .run(&mut team)
            .await
            .unwrap();
        assert_eq!(outcome, Outcome::GaveUp);
        assert_eq!(
            standing(&team),
            [(Status::Rejected, limit), (Status::Accepted, 0)]
        );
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
    let last = |start| {
        lines
            .iter()
            .rposition(|line| line.starts_with(start))
            .unwrap()
    };
    let accepted = last("supervisor/review: finished with \"accept\"");
    assert!(
        (last("worker/answer: started")..last("worker/answer: finished")).contains(&accepted),
        "{lines:#?}"
    );
}

#[tokio::test]
async fn a_team_with_no_questions_ends_at_once() {
    let flow = multi_agent(Scripted::new(&[]).llm(), 2);
    assert_eq!(
        flow.run(&mut Team::new([""; 0])).await.unwrap(),
        Outcome::Accepted
    );
}

#[tokio::test]
async fn when_either_agent_fails_both_stop_and_the_work_so_far_can_be_taken_up() {
    for (failing, path) in [
        (1, "supervisor/review"),
        (2, "supervisor/send_back"),
        (3, "worker/answer"),
    ] {
        let model = Scripted::with(move |number, request| {
            if number == failing {
                return Err(llm::Error::Embedded(model::Error::Compute(
                    "no memory".into(),
                )));
            }
            play(request)
        });
        let (flow, mut team) = (multi_agent(model.llm(), 2), Team::new(["hard"]));
        assert_eq!(flow.run(&mut team).await.unwrap_err().path(), path);
        let task = &team.tasks()[0];
        assert_eq!((task.status, task.answer.is_some()), (Status::Open, true));

        assert_eq!(flow.run(&mut team).await.unwrap(), Outcome::Accepted);
    }
}

//! An answer from one process against a deadline that passes for others.

use pocketflow::{ErrorKind, Outcome};

use super::flow::{Job, Task};
use super::handicap::Handicap;
use super::site::Site;
use crate::crash::process::is_any;

/// `end_wait` makes the deadline of the run with that id and number pass.
async fn race_answers_against(end_wait: impl AsyncFn(&Site, &str, usize)) {
    let (site, mut handicap) = (Site::new(), Handicap::default());
    let (mut answerer, _workers) = (site.process(), [site.worker(4), site.worker(4)]);
    while let Some(round) = handicap.next_round() {
        let id = format!("job-{round}");
        let job = Job {
            tasks: vec![Task::Ask, Task::Work],
            ..Job::default()
        };
        let Outcome::Paused { questions, .. } = site.jobs.start(&id, job).await.unwrap() else {
            panic!("{id} asks nothing");
        };
        let answer = async { answerer.send(&format!("answer {id} {}", questions[0].id)) };
        let deadline = async {
            end_wait(&site, &id, round).await;
            // Workers would come only on their next tick, long after the answer.
            if let Err(error) = site.jobs.resume(&id).await {
                assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
            }
        };
        handicap.race(answer, deadline).await;

        let reply = answerer.reply();
        assert!(is_any(&reply, &["Ok", "NotAsked", "Busy"]), "{reply}");
        let is_taken = reply == "Ok";
        assert_eq!(
            site.finished(&id).await.answers,
            [is_taken.then_some(7)],
            "{reply}"
        );
        assert_eq!(site.tries(&id).len(), 1);
        handicap.note(is_taken);
    }
}

#[tokio::test]
async fn an_answer_beats_the_clock_exactly_when_its_sender_is_told_so() {
    race_answers_against(async |site, _, round| site.set_clock(round + 1)).await;
}

#[tokio::test]
async fn an_answer_beats_a_wake_exactly_when_its_sender_is_told_so() {
    race_answers_against(async |site, id, _| {
        if let Err(error) = site.jobs.wake(id).await {
            assert_eq!(error.kind(), ErrorKind::NotAsked, "{error}");
        }
    })
    .await;
}

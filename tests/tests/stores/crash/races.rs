//! Several processes that want the same file or the same run at the same moment.

use pocketflow::{Durable, Outcome, Question};

use crate::crash::process::{Process, is_any};
use crate::crash::shipping::{Order, answer_to};
use crate::crash::trial::Trial;

const RACERS: usize = 4;
const ROUNDS: u64 = 8;

/// Gives new processes one command at once, and lets each close the store as soon as it is done.
fn race(trial: &Trial, command: &str) -> Vec<String> {
    let mut racers: Vec<_> = (0..RACERS).map(|_| Process::new(trial)).collect();
    racers.iter_mut().for_each(|racer| racer.send(command));
    let finish = |mut racer: Process| {
        let reply = racer.reply();
        racer.quit();
        reply
    };
    racers.into_iter().map(finish).collect()
}

#[track_caller]
fn assert_one_winner(replies: &[String], wins: &str, losses: &[&str]) {
    let count = |kinds| replies.iter().filter(|reply| is_any(reply, kinds)).count();
    assert_eq!(
        (count(&[wins]), count(losses)),
        (1, RACERS - 1),
        "{replies:#?}"
    );
}

async fn pause_before_payment(orders: &Durable<Order>) -> Question {
    let mut drive = orders.start("order", Order::default());
    while let Outcome::Paused { mut questions, .. } = drive.await.unwrap() {
        let question = questions.remove(0);
        if question.path == "settle/Approve" {
            return question;
        }
        drive = orders.answer("order", &question.id, answer_to(&question));
    }
    panic!("the run finished without approval");
}

#[tokio::test]
async fn processes_that_race_to_create_the_file_start_one_run() {
    for round in 0..2 * ROUNDS {
        let trial = Trial::new(round);
        assert_one_winner(&race(&trial, "start order"), "Paused", &["AlreadyExists"]);
        trial
            .finish_and_check(&trial.open(), "after the race")
            .await;
    }
}

#[tokio::test]
async fn processes_that_race_to_answer_pay_once() {
    for round in 0..ROUNDS {
        let trial = Trial::new(round);
        let question = pause_before_payment(&trial.open()).await;
        let replies = race(&trial, &format!("answer order {} approve!", question.id));
        assert_one_winner(&replies, "Finished", &["Busy", "NotAsked"]);
        assert_eq!(trial.count("pay"), 1);
        trial
            .finish_and_check(&trial.open(), "after the race")
            .await;
    }
}

#[tokio::test]
async fn processes_that_race_to_resume_a_killed_run_pay_once() {
    for round in 0..ROUNDS {
        let trial = Trial::new(round);
        let orders = trial.open();
        let question = pause_before_payment(&orders).await;
        orders
            .answer("order", &question.id, "approve!")
            .enqueue()
            .await
            .unwrap();
        Process::holding(&trial, "pay-2").kill();
        trial.crashed(&orders).await;
        drop(orders);

        let replies = race(&trial, "resume order");
        assert!(
            replies
                .iter()
                .all(|reply| is_any(reply, &["Finished", "Busy"])),
            "{replies:#?}"
        );
        // The killed try, and one more.
        assert_eq!((trial.count("pay"), trial.count("thank")), (2, 1));
        trial
            .finish_and_check(&trial.open(), "after the race")
            .await;
    }
}

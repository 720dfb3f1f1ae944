//! `kill -9` at seeded moments.

use std::time::Duration;

use pocketflow::Status;
use pocketflow_tests::Random;

use crate::crash::process::Process;
use crate::crash::trial::Trial;

#[tokio::test]
async fn a_run_killed_again_and_again_resumes_at_once() {
    for seed in 0..6 {
        let (trial, mut random) = (Trial::new(seed), Random::new(seed));
        let mut kills = 0;
        'lives: loop {
            let mut process = Process::new(&trial);
            process.send("finish order");
            for _ in 0..=random.below(5) {
                let line = process.next_line().unwrap();
                if !line.starts_with("did ") {
                    assert_eq!(line, "Finished", "seed {seed}");
                    break 'lives;
                }
            }
            std::thread::sleep(Duration::from_micros(random.below(1500) as u64));
            process.kill();
            kills += 1;
            trial.crashed_unopened().await;
        }
        assert!(kills > 0, "seed {seed}");
        trial
            .finish_and_check(&trial.open(), &format!("seed {seed}"))
            .await;
    }
}

#[tokio::test]
async fn a_kill_while_the_file_is_created_leaves_a_usable_store() {
    for seed in 0..20 {
        let trial = Trial::new(seed);
        let mut process = Process::new(&trial);
        process.send("finish order");
        std::thread::sleep(Duration::from_micros(Random::new(seed).below(8000) as u64));
        process.kill();
        let orders = trial.open();
        trial.crashed(&orders).await;
        trial
            .finish_and_check(&orders, &format!("seed {seed}"))
            .await;
    }
}

#[tokio::test]
async fn a_kill_during_the_payment_repeats_it_alone_with_its_key() {
    let trial = Trial::new(0);
    let orders = trial.open();
    let process = Process::holding(&trial, "pay-2");
    assert_eq!(orders.status("order").await.unwrap(), Status::Running);
    process.kill();
    assert_eq!(orders.status("order").await.unwrap(), Status::Ready);

    let before = trial.count("");
    trial.crashed(&orders).await;
    trial.finish_and_check(&orders, "after the kill").await;
    assert_eq!((trial.count("pay"), trial.count("thank")), (2, 1));
    assert_eq!(trial.count(""), before + 2);
}

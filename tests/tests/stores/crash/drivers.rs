//! One driver per run, across processes.

use std::fs;

use pocketflow::{ErrorKind, Status};

use crate::crash::faults::{Fault, Lasts, Undoes};
use crate::crash::process::{Process, is_any};
use crate::crash::trial::Trial;

/// Makes every driver look dead, as a cleaner of old files might.
fn remove_driver_files(trial: &Trial) {
    fs::remove_dir_all(trial.path().with_extension("db-drivers")).unwrap();
}

#[tokio::test]
async fn a_run_that_another_process_drives_is_running_and_busy() {
    let trial = Trial::new(0);
    let mut driver = Process::holding(&trial, "pay-2");
    let orders = trial.open();
    assert_eq!(
        orders.list().await.unwrap(),
        [("order".to_owned(), Status::Running)]
    );
    assert_eq!(Process::new(&trial).ask("status order"), "Running");
    let refusals = [
        orders.resume("order").await.unwrap_err(),
        orders.resume("order").enqueue().await.unwrap_err(),
        orders.answer("order", "any", "no").await.unwrap_err(),
        orders.delete("order").await.unwrap_err(),
    ];
    assert_eq!(refusals.map(|error| error.kind()), [ErrorKind::Busy; 4]);

    assert_eq!(driver.ask("go on"), "Finished");
    trial.finish_and_check(&orders, "after the refusals").await;
}

#[tokio::test]
async fn a_driver_that_has_lost_its_run_cannot_write() {
    // The write that follows is a step, a sub-flow's step, a branch and the run's last step.
    for name in ["pick-1", "weigh-1a", "quote-1", "thank-2"] {
        let trial = Trial::new(0);
        let mut loser = Process::holding(&trial, name);
        remove_driver_files(&trial);
        let orders = trial.open();
        trial.crashed(&orders).await;
        let mut winner = Process::holding(&trial, name);

        let watcher = trial.connect();
        let version =
            || watcher.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0));
        let before = version().unwrap();
        let reply = loser.ask("go on");
        assert!(
            is_any(&reply, &["Store"]) && reply.contains("lost its run"),
            "{name}: {reply}"
        );
        loser.quit();
        assert_eq!(version().unwrap(), before, "{name}: the file has changed");
        assert_eq!(
            orders.status("order").await.unwrap(),
            Status::Running,
            "{name}"
        );

        assert_eq!(winner.ask("go on"), "Finished");
        trial.finish_and_check(&orders, name).await;
    }
}

#[tokio::test]
async fn a_driver_whose_run_was_deleted_cannot_write_to_a_new_one_with_its_id() {
    let trial = Trial::new(0);
    let mut loser = Process::holding(&trial, "pay-2");
    remove_driver_files(&trial);
    let orders = trial.open();
    orders.delete("order").await.unwrap();
    orders
        .start("order", Default::default())
        .enqueue()
        .await
        .unwrap();

    assert!(is_any(&loser.ask("go on"), &["Store"]));
    assert_eq!(orders.status("order").await.unwrap(), Status::Ready);
    assert_eq!(orders.history("order").await.unwrap(), []);
}

#[tokio::test]
async fn a_live_process_frees_its_failed_run_once_writes_work_again() {
    let trial = Trial::new(0);
    let orders = trial.open();
    let fault = Fault::at(&trial.path(), 10, Lasts::UntilRepaired, Undoes::Transaction);
    let mut process = Process::new(&trial);
    assert!(is_any(&process.ask("finish order"), &["Store"]));
    fault.repair();
    // Nothing more is asked of the process, so it has to try again by itself.
    for _ in 0..3000 {
        if orders.status("order").await.unwrap() != Status::Running {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    trial.crashed(&orders).await;
    trial.finish_and_check(&orders, "after the repair").await;
}

//! Failing every write in turn.

use pocketflow::{ErrorKind, Status};

use crate::crash::faults::{Fault, Lasts, Undoes};
use crate::crash::trial::Trial;

async fn fail_writes(stride: usize, lasts: Lasts, undoes: Undoes) {
    for nth in (1..).step_by(stride) {
        let case = format!("write {nth}");
        let trial = Trial::new(nth as u64);
        let orders = trial.open();
        let fault = Fault::at(&trial.path(), nth, lasts, undoes);
        let Err(error) = trial.finish(&orders).await else {
            assert!(fault.writes() < nth, "{case} failed, and the run went on");
            assert!(nth > 80, "{case}: the flow is shorter than it should be");
            return;
        };
        assert_eq!(error.kind(), ErrorKind::Store, "{case}: {error}");
        trial.crashed(&orders).await;
        let status = orders.status("order").await.ok();
        assert!(
            !matches!(status, Some(Status::Running | Status::Finished)),
            "{case}: {status:?}"
        );
        // A fault that strikes once needs no repair, which shows that it did strike only once.
        if let Lasts::UntilRepaired = lasts {
            let error = trial.finish(&orders).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Store, "{case}: {error}");
            fault.repair();
        }
        trial.finish_and_check(&orders, &case).await;
    }
}

#[tokio::test]
async fn a_run_resumes_after_any_one_write_fails() {
    fail_writes(1, Lasts::OneWrite, Undoes::Statement).await;
}

#[tokio::test]
async fn a_run_resumes_after_one_commit_is_rolled_back() {
    fail_writes(5, Lasts::OneWrite, Undoes::Transaction).await;
}

#[tokio::test]
async fn a_run_resumes_after_writes_keep_failing() {
    fail_writes(5, Lasts::UntilRepaired, Undoes::Statement).await;
}

#[tokio::test]
async fn a_run_resumes_after_commits_are_rolled_back_from_any_point_on() {
    fail_writes(1, Lasts::UntilRepaired, Undoes::Transaction).await;
}

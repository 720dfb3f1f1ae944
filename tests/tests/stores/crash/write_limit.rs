//! A limit on the size of files, which fails writes in the operating system as a full disk does.

use std::process::Command;

use crate::crash::process::{CHILD, Process, is_any};
use crate::crash::trial::Trial;

/// Ignoring the signal turns a write past the limit into an error. A block is 512 or 1,024 bytes.
fn limited(trial: &Trial, blocks: usize) -> Process {
    let script = format!(r#"trap "" XFSZ; ulimit -f {blocks} && exec "$0" orders "$1""#);
    Process::spawn(
        trial,
        Command::new("sh")
            .args(["-c", &script, CHILD])
            .arg(trial.path()),
    )
}

#[tokio::test]
async fn a_run_that_hits_a_write_limit_resumes_once_there_is_room() {
    // The small limits strike while the file is created, and the others in the middle of the run.
    let mut stopped_part_way = 0;
    for blocks in [0, 1, 5, 9, 30, 63, 140, 240]
        .into_iter()
        .chain((340..665).step_by(23))
    {
        let case = format!("{blocks} blocks");
        let trial = Trial::new(0);
        let mut process = limited(&trial, blocks);
        let reply = process.ask("finish order");
        assert!(is_any(&reply, &["Store"]), "{case}: {reply}");
        process.quit();
        stopped_part_way += usize::from(trial.count("") > 0);

        let orders = trial.open();
        trial.crashed(&orders).await;
        trial.finish_and_check(&orders, &case).await;
    }
    assert!(stopped_part_way >= 10, "{stopped_part_way}");
}

#[tokio::test]
async fn a_process_that_hit_a_write_limit_resumes_once_there_is_room() {
    let trial = Trial::new(0);
    let orders = trial.open();
    let mut process = limited(&trial, 256);
    for failures in 0..50 {
        let reply = process.ask("finish order");
        if reply == "Finished" {
            assert!(failures > 0, "the limit was never reached");
            return trial.finish_and_check(&orders, "after making room").await;
        }
        assert!(is_any(&reply, &["Store"]), "{reply}");
        process.ask("status order");
        trial.crashed(&orders).await;
        // The log is what grows, so emptying it makes room.
        trial
            .connect()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
    }
    panic!("the run makes no progress");
}

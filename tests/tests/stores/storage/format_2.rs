//! The runs of `format_2_runs.rs` in SQLite.

use pocketflow_tests::Disk;

use crate::storage::format_2_runs::{finish_runs, write_runs};

#[tokio::test]
async fn the_runs_in_a_version_2_file_finish_without_repeating_work() {
    let disk = Disk::sqlite();
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-2.db"),
        disk.path(),
    )
    .unwrap();
    finish_runs(disk.location()).await;
}

#[tokio::test]
async fn the_same_runs_written_today_finish_the_same_way() {
    let disk = Disk::sqlite();
    write_runs(disk.location()).await;
    finish_runs(disk.location()).await;
}

//! What stops a server from starting.

use std::fs;

use super::fixture::{args, echo, open, serve};
use crate::Args;

async fn error(args: &Args) -> String {
    open(echo(), args).await.err().unwrap().to_string()
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (client, _first) = serve(echo(), &[]).await;
    let folder = tempfile::tempdir().unwrap();
    let mut args = args(folder.path(), &[]);
    args.port = client.0.port();
    let start = format!("cannot listen on {}", client.0);
    assert!(error(&args).await.starts_with(&start));
}

#[tokio::test]
async fn a_file_that_is_not_a_store_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let args = args(folder.path(), &[]);
    fs::write(&args.db, "My notes").unwrap();
    assert!(error(&args).await.contains("reviews.db"));
    assert_eq!(fs::read_to_string(&args.db).unwrap(), "My notes");
}

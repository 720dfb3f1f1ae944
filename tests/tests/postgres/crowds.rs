//! Many runs at once.

use tokio::task::JoinSet;

use crate::fixtures::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thousand_concurrent_runs_use_a_handful_of_connections() {
    const RUNS: usize = 1000;
    let (database, log) = (database(), Log::default());
    let (proxy, hold) = (database.proxy(), Hold::new("one", &log));
    let runs = hold.on(connect(proxy.url()).await);
    let mut all = JoinSet::new();
    for id in (0..RUNS).map(|number| number.to_string()) {
        let runs = runs.clone();
        all.spawn(async move {
            finished(runs.start(&id, Trail::new())).await;
            (finished(runs.wait(&id)).await, steps(&runs, &id).await)
        });
    }
    until("all are in flight", async || log.lines().len() == RUNS).await;
    assert_eq!(runs.find().running().count().await.unwrap(), RUNS);
    hold.release_all();
    for (state, steps) in all.join_all().await {
        assert_eq!(state, ["one"]);
        assert_eq!(steps, ["hold"]);
    }
    assert_eq!(runs.find().delete().await.unwrap(), RUNS);
    // A store has seven, after one that makes the schema. A busy machine may have to replace some.
    assert!(proxy.connections() <= 10, "{}", proxy.connections());
}

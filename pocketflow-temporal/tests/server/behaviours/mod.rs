//! One suite for both engines. Each behaviour checks itself, and gives back what it ended with,
//! which must be equal on SQLite and on Temporal.

macro_rules! on_both_engines {
    ($($behaviour:ident),* $(,)?) => {$(
        mod $behaviour {
            use crate::engine::{Engine, server};

            #[tokio::test]
            #[ignore = "needs the `temporal` program"]
            async fn on_both_engines() {
                let (server, temporal) = server().await;
                let store = pocketflow::Store::open(server.folder.path().join("runs.db")).unwrap();
                let on_sqlite = super::$behaviour(&Engine::Sqlite(store)).await;
                let on_temporal = super::$behaviour(&Engine::Temporal(Box::new(temporal))).await;
                assert_eq!(on_temporal, on_sqlite);
            }
        }
    )*};
}

mod abandoned;
mod batches;
mod edges;
mod ended;
mod gates;
mod steps;
mod waits;

/// All that a caller can see of an error.
fn seen(error: pocketflow::Error) -> (pocketflow::ErrorKind, String, u32, String) {
    (
        error.kind(),
        error.path().to_owned(),
        error.attempts(),
        error.to_string(),
    )
}

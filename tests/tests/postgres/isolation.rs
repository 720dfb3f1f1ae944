//! A database whose transactions are stricter than usual by default.

use pocketflow_tests::postgres::Server;

use crate::orders::Shop;

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn serializable_as_the_default_causes_no_clashes() {
    let server = Server::start_with("default_transaction_isolation = serializable");
    let (direct, pooled) = (server.database(), server.database());
    assert_eq!(direct.sql("SHOW transaction_isolation"), "serializable");
    let bouncer = pooled.bouncer();
    for url in [direct.url(), bouncer.url()] {
        let mut shop = Shop::open(&url).await;
        shop.serve(50).await;
        shop.assert_no_work_was_repeated();
    }
    // Trying again would hide clashes here, but under load a large batch might never get through.
    let log = server.log();
    assert_eq!(log.matches("could not serialize").count(), 0, "{log:.2000}");
}

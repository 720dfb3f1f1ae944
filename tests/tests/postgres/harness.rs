//! The servers that the other tests rely on.

use pocketflow_tests::postgres::{Authority, Server, Shutdown, psql};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_outlasts_restarts_and_its_owner_is_no_superuser() {
    let database = Server::start().database();
    assert_eq!(database.sql("SHOW is_superuser"), "off");
    database.sql("CREATE TABLE kept AS SELECT 7");
    for shutdown in [Shutdown::Immediate, Shutdown::Fast] {
        database.server().stop(shutdown);
        assert!(database.try_sql("SELECT 1").is_err());
        database.server().start_again();
        assert_eq!(database.sql("TABLE kept"), "7");
    }
    let log = database.server().log();
    assert_eq!(log.matches("automatic recovery").count(), 1, "{log}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_offers_tls_and_a_bouncer_and_leaves_nothing_behind() {
    let database = Server::start().database();
    let authority = Authority::new("authority");
    let identity = authority.issue("server", "subjectAltName = IP:127.0.0.1");
    database.server().enable_tls(&identity, &authority);
    let bouncer = database.bouncer();
    let sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    assert_eq!(database.sql(sql), "t");
    let output = psql().args([&bouncer.url(), "-c", "SELECT 7"]).output();
    assert_eq!(output.unwrap().stdout, b"7\n");
    let folder = database.server().socket_folder().to_owned();
    drop((database, bouncer));
    assert!(!folder.exists());
}

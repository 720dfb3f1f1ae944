//! Errors that are outages, errors of one call, and statements that are given up on.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{io, thread};

use pocketflow::{ErrorKind, Status};
use pocketflow_tests::postgres::{Authority, Database, Server, Session};

use crate::fixtures::*;

/// Gives the URL of a port that leads to the database. `admits` first sees each connection, with
/// its number, and may answer it instead.
fn behind_a_door(database: &Database, admits: fn(usize, &mut TcpStream) -> bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = database.url_at(listener.local_addr().unwrap().port());
    let port = database.server().port();
    let serve = move |number, mut client: TcpStream| -> io::Result<()> {
        if admits(number, &mut client) {
            let mut server = TcpStream::connect(("127.0.0.1", port))?;
            let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut replies, &mut back));
            io::copy(&mut client, &mut server)?;
        }
        Ok(())
    };
    thread::spawn(move || {
        for (number, client) in listener.incoming().flatten().enumerate() {
            thread::spawn(move || serve(number, client));
        }
    });
    url + "?sslmode=disable"
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_pooler_whose_database_is_away_is_waited_for() {
    let database = database();
    let url = behind_a_door(&database, |number, client| {
        if number % 3 == 2 {
            return true;
        }
        let fields = b"SFATAL\0VFATAL\0CXX000\0Mthe database is not there yet\0\0";
        let length = (fields.len() as u32 + 4).to_be_bytes();
        let _ = client.read(&mut [0; 1024]);
        let _ = client.write_all(&[b"E", &length[..], fields].concat());
        false
    });
    let runs = inbox(connect(url).await);
    runs.start("a", Trail::new()).await.unwrap();
    runs.send("a", "parcel", "box").await.unwrap();
    assert_eq!(received(&runs, "a").await, ["box"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_is_slow_to_wake_is_waited_for() {
    let database = database();
    let url = behind_a_door(&database, |number, _| {
        if number < 2 {
            thread::sleep(Duration::from_secs(15));
        }
        true
    });
    let runs = inbox(connect(url).await);
    assert_eq!(runs.find().count().await.unwrap(), 0);
}

/// The first try of a signal sleeps for good, while it holds its run's lock.
async fn assert_a_hung_write_is_cancelled(database: &Database, url: &str) {
    let runs = inbox(connect(url).await);
    runs.start("a", Trail::new()).await.unwrap();
    database.sql(
        "CREATE SEQUENCE tries;
         CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
         AS $$BEGIN IF nextval('public.tries') = 1 THEN PERFORM pg_sleep(3600); END IF; RETURN NULL; END$$;
         CREATE TRIGGER hang AFTER INSERT ON pocketflow.signals FOR EACH ROW EXECUTE FUNCTION hang()",
    );
    in_time(runs.send("a", "parcel", "box")).await.unwrap();
    let asleep = "SELECT count(*) FROM pg_stat_activity
                  WHERE usename = current_user AND wait_event = 'PgSleep'";
    assert_eq!(database.sql(asleep), "0");
    assert_eq!(received(&runs, "a").await, ["box"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_statement_that_is_given_up_on_is_cancelled_before_it_is_sent_again() {
    let (server, authority) = (Server::start(), Authority::new("authority"));
    let identity = authority.issue("server", "subjectAltName = IP:127.0.0.1");
    server.enable_tls(&identity, &authority);
    let [plain, encrypted, pooled] = [(); 3].map(|()| server.database());
    let bouncer = pooled.bouncer();
    let urls = [
        plain.url() + "?sslmode=disable",
        encrypted.url() + "?sslmode=require",
        bouncer.url(),
    ];
    tokio::join!(
        assert_a_hung_write_is_cancelled(&plain, &urls[0]),
        assert_a_hung_write_is_cancelled(&encrypted, &urls[1]),
        assert_a_hung_write_is_cancelled(&pooled, &urls[2]),
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_connection_leaves_a_primary_that_has_turned_read_only() {
    let (old, new) = (Server::start().database(), Server::start());
    let (name, password) = (old.name(), Database::PASSWORD);
    new.superuser_sql(&format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'"));
    new.superuser_sql(&format!("CREATE DATABASE {name} OWNER {name}"));
    connect(old.url_at(new.port())).await;
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", old.server().port(), new.port());
    let url = format!("postgres://{name}:{password}@{hosts}/{name}");
    let (log, runs) = (Log::default(), inbox(connect(&url).await));
    let hold = Hold::new("one", &log);
    hold.release_all();
    // This worker has nothing to write, so no error tells it of the failover.
    let _worker = Working::on(&hold.on(connect(&url).await));
    runs.start("before", Trail::new()).enqueue().await.unwrap();
    assert_eq!(runs.status("before").await.unwrap(), Status::Ready);

    let session = Session::open(&old.url());
    let server = old.server();
    server.superuser_sql("ALTER SYSTEM SET default_transaction_read_only = on");
    server.superuser_sql("SELECT pg_reload_conf()");
    let is_read_only = async || session.query("SHOW transaction_read_only").unwrap() == ["on"];
    until("the old primary only reads", is_read_only).await;
    // The server tells its connections of a new setting one by one, before it takes another.
    old.sql("SELECT 1");

    runs.start("after", Trail::new()).enqueue().await.unwrap();
    assert_eq!(runs.status("after").await.unwrap(), Status::Ready);
    let held = hold.on(connect(old.url_at(new.port())).await);
    held.start("a", Trail::new()).enqueue().await.unwrap();
    assert_eq!(finished(held.wait("a")).await, ["one"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_fault_of_the_store_is_told_with_its_cause() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    database.sql("REVOKE ALL ON pocketflow.runs FROM CURRENT_USER");
    let error = runs.start("a", Trail::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(error.to_string().contains("permission denied"), "{error}");
}

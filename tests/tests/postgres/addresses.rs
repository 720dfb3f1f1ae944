//! An address means what it means to `psql`, and its password never shows.

use std::net::TcpListener;

use pocketflow::Store;
use pocketflow_tests::postgres::{Server, Shutdown};

use crate::comparison::Comparison;
use crate::comparison::Way::{Plain, Socket};

const WITHOUT_PASSWORD: &str = "postgres://{name}@127.0.0.1:{port}/{name}";

#[test]
#[ignore = "needs PostgreSQL"]
fn urls_and_pairs_reach_the_server_by_tcp_or_by_its_socket() {
    let clients = Comparison::new();
    for address in [
        "{url}",
        "postgresql://{name}:{password}@localhost:{port}",
        "postgres://127.0.0.1:{port}?user={name}&password={password}",
        "postgres://nobody:wrong-sesame@127.0.0.1:{port}/none?user={name}&password={password}&dbname={name}",
        "{url}?connect_timeout=10&keepalives=1&keepalives_idle=30&keepalives_count=5&tcp_user_timeout=9000",
        "{url}?gssencmode=disable&client_encoding=utf8&sslcompression=0&target_session_attrs=any",
        "host=127.0.0.1 port={port} user={name} password={password}",
        " hostaddr = 127.0.0.1  port='{port}' user={name} password={password} dbname='' ",
    ] {
        clients.both_connect(address, &[], Plain);
    }
    for address in [
        "postgres://{name}:{password}@{encoded socket}:{port}/{name}",
        "postgres://{name}:{password}@/{name}?host={socket}&port={port}",
        "{url}?host={socket}",
        "host={socket} port={port} user={name} password={password}",
    ] {
        clients.both_connect(address, &[], Socket);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_and_passwords_may_hold_any_character() {
    let clients = Comparison::new();
    for sql in [
        r#"CREATE ROLE "a@b c" LOGIN PASSWORD 'sesame:/?#@%+ ''\é'"#,
        r#"CREATE DATABASE "d/é+" OWNER "a@b c""#,
    ] {
        clients.server().superuser_sql(sql);
    }
    for address in [
        "postgres://a%40b%20c:sesame:%2F?#%40%25+%20'%5c%C3%A9@127.0.0.1:{port}/d%2Fé+",
        r"host=127.0.0.1 port={port} user=a@b\ c password='sesame:/?#@%+ \'\\é' dbname=d/é+",
    ] {
        clients.both_connect(address, &[], Plain);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn variables_fill_in_what_the_address_leaves_out() {
    let clients = Comparison::new();
    let variables = [
        ("PGHOST", "{socket}"),
        ("PGPORT", "{port}"),
        ("PGUSER", "{name}"),
        ("PGPASSWORD", "{password}"),
    ];
    for address in ["", "postgres://", "{name}", "dbname={name}"] {
        clients.both_connect(address, &variables, Socket);
    }
    clients.both_connect("postgres://127.0.0.1", &variables, Plain);
    clients.both_fail("password=wrong-sesame", &variables, "authentication failed");

    let wrong = [("PGDATABASE", "none"), ("PGPASSWORD", "wrong-sesame")];
    clients.both_connect("{url}", &wrong, Plain);
    let address = "postgres://{name}:{password}@127.0.0.1:{port}";
    clients.both_fail(address, &wrong, r#"database "none" does not exist"#);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn options_reach_the_server() {
    let clients = Comparison::new();
    clients.both_connect("{url}?options=-c%20work_mem%3D8MB", &[], Plain);
    clients.both_fail("{url}?options=-c%20work_mem%3Dlots", &[], "work_mem");
    clients.both_fail("{url}", &[("PGOPTIONS", "-c work_mem=lots")], "work_mem");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_file_gives_a_password_that_is_not_given_otherwise() {
    let clients = Comparison::new();
    clients.both_fail(WITHOUT_PASSWORD, &[], "password missing");

    let lines = clients.expand(
        "# 127.0.0.1:*:*:*:wrong-sesame\n\
         127.0.0.1:1:*:*:wrong-sesame\n\
         127.0.0.1:{port}:{name}:{name}:open\\-sesame\n\
         *:*:*:*:wrong-sesame\n",
    );
    clients.write("other", 0o600, &lines);
    clients.both_connect(WITHOUT_PASSWORD, &[("PGPASSFILE", "{home}/other")], Plain);

    clients.write(".pgpass", 0o600, &lines);
    clients.both_connect(WITHOUT_PASSWORD, &[], Plain);
    // Each host has its own line.
    let hosts = "host={home},127.0.0.1 port={port} user={name}";
    clients.both_connect(hosts, &[], Plain);
    let refused = "authentication failed";
    clients.both_fail("host={socket} port={port} user={name}", &[], refused);
    clients.both_fail(WITHOUT_PASSWORD, &[("PGPASSWORD", "wrong-sesame")], refused);

    clients.write(".pgpass", 0o644, &lines);
    clients.both_fail(WITHOUT_PASSWORD, &[], "chmod 600");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn hosts_are_tried_in_order_until_one_answers() {
    let clients = Comparison::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = &listener.local_addr().unwrap().to_string();
    let url = |hosts: &[&str]| {
        let hosts = hosts.join(",");
        format!("postgres://{{name}}:{{password}}@{hosts}/{{name}}?connect_timeout=4")
    };
    let (tcp, socket) = ("127.0.0.1:{port}", "{encoded socket}:{port}");
    clients.both_connect(&url(&[tcp, socket]), &[], Plain);
    clients.both_connect(&url(&[socket, tcp]), &[], Socket);
    clients.both_connect(&url(&[silent, socket]), &[], Socket);

    clients.server().stop(Shutdown::Fast);
    let error = clients.store(&url(&[silent, socket]), &[]).unwrap_err();
    for part in [silent, "`connect_timeout`", "%2Fpostgres-", "No such file"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_only_reads_is_passed_over_but_a_refusal_ends_the_search() {
    let (clients, other) = (Comparison::new(), Server::start());
    let hosts = format!("127.0.0.1:{},127.0.0.1:{{port}}", other.port());
    let url = format!("postgres://{{name}}:{{password}}@{hosts}?target_session_attrs=read-write");
    clients.both_fail(&url, &[], "authentication failed");
    for sql in [
        "CREATE ROLE {name} LOGIN PASSWORD '{password}'",
        "CREATE DATABASE {name} OWNER {name}",
        "ALTER ROLE {name} SET default_transaction_read_only = on",
    ] {
        other.superuser_sql(&clients.expand(sql));
    }
    clients.both_connect(&url, &[], Plain);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_refusal_names_the_parameter() {
    let clients = Comparison::new();
    for (address, why) in [
        ("{url}?sslmod=require", "`sslmod` is unknown"),
        ("{url}?sslmode=verify", "`sslmode` supports only: disable,"),
        ("{url}?connect_timeout=5s", "`connect_timeout` must be"),
        ("{url}?port={port},{port}", "`port` must list"),
        ("{url}?service=runs", "`service` is not supported"),
        ("{url}?gssencmode=require", "`gssencmode` supports only"),
    ] {
        clients.store_fails(address, &[], why);
    }
    let why = "`sslcrl`, set by `PGSSLCRL`, is not supported";
    clients.store_fails("{url}", &[("PGSSLCRL", "list")], why);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn debug_shows_the_address_without_its_password() {
    let database = Server::start().database();
    let (name, bouncer) = (database.name(), database.bouncer());
    let store = Store::connect(bouncer.url()).await.unwrap();
    let shown = format!("postgres://{name}@127.0.0.1:{}/{name}", bouncer.port());
    assert_eq!(format!("{store:?}"), format!("Postgres({shown:?})"));
}

/// `Comparison::store` looks for the password in `Debug`, and in every form of the error.
#[test]
#[ignore = "needs PostgreSQL"]
fn no_error_shows_a_password() {
    let clients = Comparison::new();
    for (password, why) in [
        ("wrong-sesame", "authentication failed"),
        ("100%sesame", "`%25`"),
        ("sesame%ff", "UTF-8"),
        ("sesame%00", "NUL"),
        ("open@%2Fsesame", "`%40`"),
    ] {
        let url = format!("postgres://{{name}}:{password}@127.0.0.1:{{port}}");
        clients.store_fails(&url, &[], why);
    }
    for (address, why) in [
        ("{url}-none", "does not exist"),
        ("{url}?password=open&sesame", "`=`"),
        ("{url}?password=open&sesame=1", "after `password`"),
        ("{url}&password={password}", "`dbname`"),
        ("{url}?port={password}", "`port`"),
        ("{url}?sslpassword={password}", "`sslpassword`"),
        (" {url}", "must begin with"),
        ("jdbc:{url}", "must begin with"),
        ("dbname={url}", "`dbname`"),
        ("password=open sesame", "quote a value"),
        ("password='{password}", "closing"),
        ("user= password={password}", "`user`"),
    ] {
        clients.store_fails(address, &[], why);
    }
    clients.server().stop(Shutdown::Fast);
    clients.store_fails("{url}?host={socket}", &[], "error connecting");
}

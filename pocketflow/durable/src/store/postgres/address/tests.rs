//! Reading addresses, with no server. `tests/tests/postgres` compares connections with `psql`.

use std::time::Duration;

use tokio_postgres::Config;

use super::Address;
use super::parameters::{DEFAULT_HOST, Environment};
use super::passfile;

fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Address, String> {
    let environment = Environment {
        variables: variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        user: Some("me".into()),
        home: None,
    };
    Address::parse_in(url, environment)
}

fn shown(url: &str, variables: &[(&str, &str)]) -> String {
    parse(url, variables).map_or_else(|error| error, |address| address.to_string())
}

fn config(url: &str, variables: &[(&str, &str)]) -> Config {
    parse(url, variables).unwrap().config
}

#[test]
fn urls_and_pairs_name_a_user_hosts_and_a_database() {
    for (url, expected) in [
        ("postgresql://u:p@h:1/d", "u@h:1/d"),
        ("postgres://h", "me@h:5432/me"),
        ("postgres://u@h/", "u@h:5432/u"),
        ("postgres://u%40x@h/d%2F%C3%A9+", "u@x@h:5432/d/é+"),
        (
            "postgres://[::1]:1,[fe80::2],h:3/d",
            "me@[::1]:1,[fe80::2]:5432,h:3/d",
        ),
        ("postgres://%2Fa%2Fb:1/d", "me@%2Fa%2Fb:1/d"),
        ("postgres:///d?host=/a@b&port=1&", "me@%2Fa@b:1/d"),
        (
            "postgres://u@h:1/d?host=i,j&user=v@w&dbname=e",
            "v@w@i:1,j:1/e",
        ),
        ("postgres://h?port=1&port=2", "me@h:2/me"),
        ("hostaddr=::1", "me@[::1]:5432/me"),
        (
            " host = h,i port=1, user='a \\'b'dbname=c\\ d ",
            "a 'b@h:1,i:5432/c d",
        ),
    ] {
        assert_eq!(shown(url, &[]), format!("postgres://{expected}"), "{url}");
    }
}

#[test]
fn the_defaults_are_those_of_libpq() {
    let host = DEFAULT_HOST.replace('/', "%2F");
    for (url, database) in [("", "me"), ("postgres://", "me"), ("runs", "runs")] {
        assert_eq!(
            shown(url, &[]),
            format!("postgres://me@{host}:5432/{database}")
        );
    }
}

#[test]
fn variables_fill_in_only_what_the_url_leaves_out() {
    let variables = [
        ("PGHOST", "h"),
        ("PGPORT", "1"),
        ("PGUSER", "u"),
        ("PGDATABASE", "d"),
        ("PGPASSWORD", "p"),
    ];
    for (url, expected) in [
        ("postgres://", "u@h:1/d"),
        ("postgres://v@i/e", "v@i:1/e"),
        ("postgres://:2", "u@h:2/d"),
        ("postgres://i,j", "u@i:5432,j:5432/d"),
        ("port='' user='' dbname=''", "me@h:5432/me"),
    ] {
        assert_eq!(shown(url, &variables), format!("postgres://{expected}"));
    }
    for (url, password) in [
        ("postgres://u:@h", "p"),
        ("postgres://u:a:b?%2F@h", "a:b?/"),
    ] {
        assert_eq!(
            config(url, &variables).get_password(),
            Some(password.as_bytes())
        );
    }
}

#[test]
fn a_refusal_names_its_parameter() {
    for parameter in [
        "sslmod=require",
        "ssl=false",
        "sslmode=verify",
        "sslmode=",
        "sslmode=require&sslrootcert=system",
        "sslcrl=f",
        "sslcrldir=f",
        "sslpassword=p",
        "sslcertmode=require",
        "sslnegotiation=direct",
        "ssl_min_protocol_version=1.3",
        "ssl_max_protocol_version=TLSv1.1",
        "gssencmode=require",
        "load_balance_hosts=random",
        "requiressl=1",
        "sslsni=0",
        "channel_binding=yes",
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "service=s",
        "replication=true",
        "target_session_attrs=prefer-standby",
        "connect_timeout=5s",
        "keepalives_idle=",
        "keepalives_count=many",
        "keepalives=1'%20hostaddr%3D'::1",
        "port=0",
        "port=65536",
        "port=1,2",
        "host=%40abstract",
        "hostaddr=name",
        "hostaddr=::1,::2",
        "dbname=a%00",
    ] {
        let error = parse(&format!("postgres://u:p@h/d?{parameter}"), &[]).err();
        let key = parameter.split('=').next().unwrap();
        assert!(
            error
                .as_ref()
                .is_some_and(|error| error.contains(&format!("`{key}`"))),
            "{parameter}: {error:?}"
        );
    }
}

#[test]
fn a_refusal_names_the_variable_to_blame() {
    let variables = [("PGSSLCRL", "f")];
    assert_eq!(
        shown("host=h", &variables),
        "`sslcrl`, set by `PGSSLCRL`, is not supported"
    );
    assert_eq!(
        shown("host=h sslcrl=''", &variables),
        "postgres://me@h:5432/me"
    );
}

#[test]
fn a_malformed_url_is_refused_without_its_password() {
    for url in [
        "postgres://u:secret",
        "postgres://u:secret/d",
        "postgres://u:secret%@h",
        "postgres://u:secret%ff@h",
        "postgres://u:secret%00@h",
        "postgres://u:a@secret@h",
        "postgres://u:a@secret/b@h",
        "postgres://u:1/secret@h/d",
        "postgres://u:1/a?secret@h",
        "postgres://u:1/a?secret=b@h",
        "postgres://u:1/a?secret=b&user=c@h",
        "postgres://u:secret@[::1/d",
        "postgres://u:secret@[]/d",
        "postgres://u:secret@[::1]x/d",
        "postgres://h?password=a@secret",
        "postgres://h:1?password=a@secret",
        "postgres://h/d?password=a&secret",
        "postgres://h/d?password=a&secret=b",
        "postgres://h/d?password=secret=",
        "postgres://h/d&password=secret",
        "postgres://h/d?user=u;password=secret",
        "postgres:/u:secret@h",
        " postgres://u:secret@h",
        "mysql://u:secret@h/d?a=b",
        "u:secret@h",
        "password=a secret",
        "password=a secret=b",
        "password='secret",
        "user= password=secret",
        "host=h;password=secret",
        "Host=h;Password=secret",
        "host=h;Password=secret",
        "host=u:secret@h",
        "dbname=postgres://u:secret@h",
    ] {
        let error = parse(url, &[])
            .err()
            .unwrap_or_else(|| panic!("{url} is accepted"));
        assert!(!error.contains("secret"), "{url}: {error}");
    }
}

#[test]
fn a_dead_peer_is_noticed_soon_unless_the_url_says_otherwise() {
    let default = config("host=h", &[]);
    assert!(default.get_keepalives());
    assert_eq!(default.get_keepalives_idle(), Duration::from_secs(10));
    assert_eq!(
        default.get_tcp_user_timeout(),
        Some(&Duration::from_secs(20))
    );
    let given = config("keepalives=0 keepalives_count=0 tcp_user_timeout=1500", &[]);
    assert!(!given.get_keepalives());
    assert_eq!(given.get_keepalives_retries(), None);
    assert_eq!(
        given.get_tcp_user_timeout(),
        Some(&Duration::from_millis(1500))
    );
}

#[test]
fn the_first_matching_line_of_a_password_file_counts() {
    let text = "#h:1:d:u:comment\nh:1:d:u\nh:1:d:u:a\\:b\\\\:c\r\n\\:\\:1:*:*:u:six\n::2:*:*:u:bare\n\\*:*:*:*:star\n*:*:d:*:any";
    for (wanted, expected) in [
        (["h", "1", "d", "u"], Some("a:b\\")),
        (["::1", "2", "e", "u"], Some("six")),
        (["::2", "2", "e", "u"], Some("bare")),
        (["#h", "1", "d", "u"], Some("any")),
        (["h", "1", "dd", "u"], None),
    ] {
        assert_eq!(
            passfile::find(text, wanted).as_deref(),
            expected,
            "{wanted:?}"
        );
    }
}

//! The store uses TLS when `psql` does, and trusts only servers that `psql` trusts.

use std::fs;

use pocketflow_tests::postgres::{Authority, Identity};

use crate::comparison::Comparison;
use crate::comparison::Way::{Plain, Socket, Tls};

const NAMES: &str = "subjectAltName = DNS:db.test, DNS:*.pool.test, IP:127.0.0.1";
/// The manual's options for a certificate that signs itself.
const SELF_SIGNED: &str = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:db.test";
const UNTRUSTED: &str = "UnknownIssuer";
const MISNAMED: &str = "not valid for name";

/// A server with a certificate for [`NAMES`]. Its authority's is `{home}/ours`.
fn with_tls() -> (Comparison, Authority) {
    let (clients, authority) = (Comparison::new(), Authority::new("ours"));
    let identity = authority.issue("server", NAMES);
    clients.server().enable_tls(&identity, &authority);
    trust(&clients, "ours", &authority);
    trust(&clients, "theirs", &Authority::new("theirs"));
    (clients, authority)
}

fn trust(clients: &Comparison, file: &str, authority: &Authority) {
    clients.write(file, 0o644, fs::read(authority.certificate()).unwrap());
}

fn install(clients: &Comparison, stem: &str, identity: &Identity, mode: u32) {
    for (extension, source) in [("crt", &identity.certificate), ("key", &identity.key)] {
        let contents = fs::read(source).unwrap();
        clients.write(&format!("{stem}.{extension}"), mode, contents);
    }
}

fn url(mode: &str) -> String {
    format!("{{url}}?sslmode={mode}")
}

fn url_trusting(mode: &str, file: &str) -> String {
    format!("{}&sslrootcert={{home}}/{file}", url(mode))
}

/// `hostaddr` lets the server have any name without a lookup.
fn verifying(host: &str) -> String {
    let url = url_trusting("verify-full", "ours");
    format!("{url}&host={host}&hostaddr=127.0.0.1")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_without_tls_serves_only_the_modes_that_can_do_without() {
    let clients = Comparison::new();
    trust(&clients, "ours", &Authority::new("ours"));
    for mode in ["disable", "allow", "prefer"] {
        clients.both_connect(&url_trusting(mode, "ours"), &[], Plain);
    }
    let why = "does not support TLS";
    for mode in ["require", "verify-ca", "verify-full"] {
        clients.both_fail(&url_trusting(mode, "ours"), &[], why);
    }
    clients.both_fail("{url}?ssl=true", &[], why);
    clients.both_fail("{url}", &[("PGSSLMODE", "require")], why);
    clients.both_connect("{url}?sslmode=verify-full&host={socket}", &[], Socket);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_mode_takes_the_way_that_it_prefers_among_those_that_the_server_admits() {
    let (clients, _authority) = with_tls();
    clients.both_connect("{url}", &[], Tls);
    for (rule, [disable, allow, prefer, stricter]) in [
        ("host", [Some(Plain), Some(Plain), Some(Tls), Some(Tls)]),
        ("hostssl", [None, Some(Tls), Some(Tls), Some(Tls)]),
        ("hostnossl", [Some(Plain), Some(Plain), Some(Plain), None]),
    ] {
        let rules = format!("{rule} all all all scram-sha-256");
        clients.server().admit(&rules);
        for (mode, way) in [
            ("disable", disable),
            ("allow", allow),
            ("prefer", prefer),
            ("require", stricter),
            ("verify-ca", stricter),
            ("verify-full", stricter),
        ] {
            let url = url_trusting(mode, "ours");
            match way {
                Some(way) => clients.both_connect(&url, &[], way),
                None => clients.both_fail(&url, &[], "pg_hba.conf"),
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn root_certificates_are_needed_to_verify_and_count_in_every_mode() {
    let (clients, authority) = with_tls();
    clients.both_connect(&url("require"), &[], Tls);
    clients.both_connect(&url_trusting("require", "missing"), &[], Tls);
    for mode in ["verify-ca", "verify-full"] {
        clients.both_fail(&url(mode), &[], "`sslrootcert`");
        clients.both_fail(&url_trusting(mode, "missing"), &[], "`sslrootcert`");
    }
    clients.write("garbage", 0o644, "no certificate");
    for (file, why) in [("theirs", UNTRUSTED), ("garbage", "PEM")] {
        clients.both_connect(&url_trusting("prefer", file), &[], Plain);
        for mode in ["require", "verify-ca", "verify-full"] {
            clients.both_fail(&url_trusting(mode, file), &[], why);
        }
    }
    let variables = [("PGSSLROOTCERT", "{home}/ours")];
    clients.both_connect(&url("verify-full"), &variables, Tls);
    trust(&clients, ".postgresql/root.crt", &authority);
    clients.both_connect(&url("verify-full"), &[], Tls);
    clients.write(".postgresql/root.crl", 0o644, "");
    clients.store_fails(&url("verify-full"), &[], "revocation lists");
}

/// `psql` knows `system` only from version 16, so it has no part here.
#[test]
#[ignore = "needs PostgreSQL"]
fn the_roots_of_the_system_always_check_the_name() {
    let (clients, _authority) = with_tls();
    let url = "{url}?sslrootcert=system";
    let ours = [("SSL_CERT_FILE", "{home}/ours")];
    assert_eq!(clients.store(url, &ours), Ok(Tls));
    clients.store_fails(url, &[("SSL_CERT_FILE", "{home}/theirs")], UNTRUSTED);
    let misnamed = format!("{url}&host=other.test&hostaddr=127.0.0.1");
    clients.store_fails(&misnamed, &ours, MISNAMED);
    let weak = format!("{url}&sslmode=require");
    clients.store_fails(&weak, &ours, "must be `verify-full`");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_verify_full_checks_the_name() {
    let (clients, _authority) = with_tls();
    for host in ["db.test", "DB.test", "a.pool.test", "127.0.0.1"] {
        clients.both_connect(&verifying(host), &[], Tls);
    }
    // The common name, `server`, does not count beside alternative names.
    for host in ["other.test", "a.b.pool.test", "pool.test", "server"] {
        clients.both_fail(&verifying(host), &[], MISNAMED);
        clients.both_connect(&verifying(host).replace("-full", "-ca"), &[], Tls);
    }
}

/// Runs `check` with each version of TLS, since they prove the server's key in different ways.
fn with_each_version(
    clients: &Comparison,
    identity: &Identity,
    authority: &Authority,
    check: impl Fn(),
) {
    trust(clients, "ours", authority);
    for version in ["TLSv1.2", "TLSv1.3"] {
        let limit = format!("ALTER SYSTEM SET ssl_max_protocol_version = '{version}'");
        clients.server().superuser_sql(&limit);
        clients.server().enable_tls(identity, authority);
        check();
    }
}

/// Where `psql` uses TLS, the store must say why it cannot, and never connect without.
#[track_caller]
fn only_psql_connects(clients: &Comparison, address: &str, cause: &str, fix: &str) {
    assert_eq!(clients.psql(address, &[]), Ok(Tls), "psql: {address}");
    let error = clients.store(address, &[]).unwrap_err();
    assert!(error.contains(cause) && error.contains(fix), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_of_version_1_is_refused_with_the_fix() {
    let (clients, authority) = (Comparison::new(), Authority::new("ours"));
    let identity = authority.issue("db.test", "");
    with_each_version(&clients, &identity, &authority, || {
        for address in [url("prefer"), url("require"), verifying("db.test")] {
            only_psql_connects(&clients, &address, "version 1", "`subjectAltName`");
        }
    });
    clients.both_connect(&url("disable"), &[], Plain);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_common_name_alone_is_refused_with_the_fix_where_the_name_is_checked() {
    let (clients, authority) = (Comparison::new(), Authority::new("ours"));
    let identity = authority.issue("db.test", "basicConstraints = CA:FALSE");
    with_each_version(&clients, &identity, &authority, || {
        clients.both_connect(&url("require"), &[], Tls);
        clients.both_connect(&url_trusting("verify-ca", "ours"), &[], Tls);
        only_psql_connects(&clients, &verifying("db.test"), "Common Name", "`DNS:name`");
    });
    clients.both_fail(&verifying("other.test"), &[], MISNAMED);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_certificate_of_an_authority_is_refused_with_the_fix_where_it_is_verified() {
    let (clients, authority) = (Comparison::new(), Authority::new("db.test"));
    with_each_version(&clients, &authority.identity(), &authority, || {
        clients.both_connect(&url("require"), &[], Tls);
        for address in [url_trusting("prefer", "ours"), verifying("db.test")] {
            only_psql_connects(&clients, &address, "an authority's", "CA:FALSE");
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_that_is_not_for_servers_is_refused_with_the_fix() {
    let (clients, authority) = with_tls();
    let identity = authority.issue("db.test", "extendedKeyUsage = clientAuth");
    clients.server().enable_tls(&identity, &authority);
    clients.both_fail(
        &url_trusting("verify-ca", "ours"),
        &[],
        "extendedKeyUsage=serverAuth",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_signature_that_rustls_cannot_check_is_refused_with_the_fix() {
    let clients = Comparison::new();
    // Its provider, `ring`, has no SHA-512 for elliptic curves.
    let authority = Authority::with_options("db.test", &format!("{SELF_SIGNED} -sha512"));
    trust(&clients, "ours", &authority);
    clients
        .server()
        .enable_tls(&authority.identity(), &authority);
    let address = url_trusting("prefer", "ours");
    only_psql_connects(&clients, &address, "UnsupportedSignature", "SHA-256");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_may_sign_itself() {
    let clients = Comparison::new();
    let [ours, theirs] = [(); 2].map(|()| Authority::with_options("db.test", SELF_SIGNED));
    with_each_version(&clients, &ours.identity(), &ours, || {
        clients.both_connect(&url("require"), &[], Tls);
        clients.both_connect(&verifying("db.test"), &[], Tls);
    });
    clients.both_fail(&verifying("other.test"), &[], MISNAMED);
    // It has the same name, so only its key tells it apart.
    trust(&clients, "theirs", &theirs);
    clients.both_fail(&url_trusting("verify-ca", "theirs"), &[], "BadSignature");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_authority_that_is_limited_to_some_names_cannot_vouch_for_others() {
    let (clients, authority) = with_tls();
    let limits = "basicConstraints = CA:TRUE\nnameConstraints = permitted;DNS:pool.test";
    let limited = authority.issue("limited", limits);
    // With the files of `limited` in place of its own, an authority issues in that name.
    let issuer = Authority::new("limited");
    fs::copy(limited.certificate, issuer.identity().certificate).unwrap();
    fs::copy(limited.key, issuer.identity().key).unwrap();
    let roots = [&authority, &issuer].map(|root| fs::read(root.certificate()).unwrap());
    clients.write("ours", 0o644, roots.concat());

    let within = issuer.issue("server", "subjectAltName = DNS:a.pool.test");
    clients.server().enable_tls(&within, &authority);
    clients.both_connect(&verifying("a.pool.test"), &[], Tls);
    for extensions in ["", "basicConstraints = CA:FALSE"] {
        let beyond = issuer.issue("db.test", extensions);
        clients.server().enable_tls(&beyond, &authority);
        clients.both_fail(&verifying("db.test"), &[], "invalid peer certificate");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_expired_certificate_fails_only_where_it_is_verified() {
    let (clients, authority) = with_tls();
    let identity = authority.issue_for_days("db.test", NAMES, -1);
    clients.server().enable_tls(&identity, &authority);
    clients.both_connect(&url("require"), &[], Tls);
    clients.both_fail(&url_trusting("verify-ca", "ours"), &[], "xpired");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_certificate_logs_in() {
    let (clients, authority) = with_tls();
    clients.server().admit("hostssl all all all cert");
    let name = clients.database.name();
    let url = "postgres://{name}@127.0.0.1:{port}?sslmode=require";
    let named = &format!("{url}&sslcert={{home}}/client.crt&sslkey={{home}}/client.key");
    clients.both_fail(url, &[], "requires a valid client certificate");
    for extensions in ["extendedKeyUsage = clientAuth", ""] {
        let identity = authority.issue(name, extensions);
        install(&clients, "client", &identity, 0o600);
        clients.both_connect(named, &[], Tls);
    }
    let identity = authority.issue(name, "extendedKeyUsage = clientAuth");
    install(&clients, ".postgresql/postgresql", &identity, 0o600);
    clients.both_connect(url, &[], Tls);

    let mismatched = format!("{url}&sslkey={{home}}/client.key");
    clients.both_fail(&mismatched, &[], "not the key of `sslcert`");
    install(&clients, "client", &identity, 0o644);
    clients.both_fail(named, &[], "chmod 600");
    install(&clients, "client", &authority.issue("other", ""), 0o600);
    clients.both_fail(named, &[], "authentication failed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn channel_binding_and_a_least_version_can_be_required() {
    let (clients, authority) = with_tls();
    let bound = |mode| format!("{}&channel_binding=require", url(mode));
    clients.both_connect(&bound("require"), &[], Tls);
    clients.both_fail(&bound("disable"), &[], "channel binding");

    let newest = |mode| format!("{}&ssl_min_protocol_version=TLSv1.3", url(mode));
    clients.both_connect(&newest("require"), &[], Tls);
    let server = clients.server();
    server.superuser_sql("ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    server.enable_tls(&authority.identity(), &authority);
    clients.both_fail(&newest("require"), &[], "ProtocolVersion");
    clients.both_connect(&newest("prefer"), &[], Plain);
}

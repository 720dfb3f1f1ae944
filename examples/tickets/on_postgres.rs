//! The example `tickets`, with a URL in place of its file.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pocketflow_tests::postgres::{Database, Server};

fn tickets(url: &str, command: &[&str]) -> Command {
    let mut tickets = Command::new(env!("CARGO_BIN_EXE_tickets"));
    // No `PG*` variable may bear on the URL.
    tickets.env_clear().arg(url).args(command);
    tickets
}

/// What the command prints, or its error.
fn run(url: &str, command: &[&str]) -> Result<String, String> {
    let output = tickets(url, command).output().unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_command_of_tickets_works_on_a_url() {
    let database = Server::start().database();
    let url = database.url();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let worker = tickets(&url, &["work", &address])
        .stdout(Stdio::null())
        .spawn();
    let _worker = Worker(worker.unwrap());
    let steps: [(&[&str], &str); 7] = [
        (&["submit", "t", "It came broken."], "t: Approve asks"),
        (&["wake", "t"], "t: Escalate asks"),
        (&["answer", "t", "approve"], "t: Delivered waits"),
        (&["send", "t", "the post"], "t: Settle goes on in 72.0 h"),
        (&["wake", "t"], "t: Finished"),
        (&["complain", "u/1", "Cracked."], "u/1: Approve asks"),
        (&["close", "u"], "u/1: Cancelled"),
    ];
    for (command, expected) in steps {
        run(&url, command).unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while let list = run(&url, &["list"]).unwrap()
            && !list.contains(expected)
        {
            assert!(Instant::now() < deadline, "after {command:?}: {list}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    let saved = database.sql("SELECT id, status FROM pocketflow.runs ORDER BY id");
    assert_eq!(saved, "t|finished\nu/1|cancelled");
    let error = run(&url, &["complain", "t", "Again."]).unwrap_err();
    assert!(error.contains("already a ticket"), "{error}");
    assert_eq!(database.sql("SELECT id FROM complaints"), "u/1");

    let (mut server, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    server.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    server.read_to_string(&mut page).unwrap();
    let spent = r#"pocketflow_spent_total{flow="tickets",path="FindOrder",name="cents"} 8"#;
    assert!(page.contains(spent), "{page}");

    let other_scheme = url.replace("postgres://", "postgresql://");
    assert_eq!(run(&other_scheme, &["list"]), run(&url, &["list"]));
    let error = run(&url.replace(Database::PASSWORD, "hunter2"), &["list"]).unwrap_err();
    assert!(!error.contains("hunter2"), "{error}");
}

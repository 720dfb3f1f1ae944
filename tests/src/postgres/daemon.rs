//! A server's process, which cannot outlive the tests.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::folder::Folder;
use super::programs::program;

/// Becomes the server, and leaves behind a shell that sends it the signal named on standard input.
/// If the input ends first, the tests have ended without a drop, so the shell also removes the folder.
const WATCHDOG: &str = r#"
exec 3<&0
if read -r signal <&3; then kill -s "$signal" $$; else kill -s QUIT $$; sleep 2; rm -rf "$0"; fi &
exec "$@" 3<&- </dev/null
"#;

pub(super) struct Daemon(Child);

impl Daemon {
    /// Waits until the log says `ready`. The error is the log of a server that ended instead.
    pub(super) fn start(folder: &Folder, server: &Command, ready: &str) -> Result<Self, String> {
        let path = folder.path().join("log");
        let log = File::options().create(true).append(true).open(&path);
        let log = log.unwrap();
        let start = log.metadata().unwrap().len() as usize;
        let mut shell = program("sh");
        shell.args(["-c", WATCHDOG]).arg(folder.path());
        shell.arg(server.get_program()).args(server.get_args());
        shell.stdin(Stdio::piped()).stdout(Stdio::null());
        // In a group of its own, Ctrl-C leaves the watchdog to clean up.
        shell.stderr(log).process_group(0);
        let mut daemon = Self(folder.enter(&mut shell).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let has_ended = daemon.has_ended();
            let log = String::from_utf8_lossy(&fs::read(&path).unwrap()[start..]).into_owned();
            if has_ended {
                return Err(log);
            } else if log.contains(ready) {
                return Ok(daemon);
            }
            assert!(Instant::now() < deadline, "{server:?} is not ready: {log}");
            sleep(Duration::from_millis(10));
        }
    }

    /// Sends a signal such as `INT`, and waits for the end.
    pub(super) fn stop(&mut self, signal: &str) {
        // The id of a process that has ended may be another's by now, and signal 0 does nothing.
        let signal = if self.has_ended() { "0" } else { signal };
        if let Some(mut watchdog) = self.0.stdin.take() {
            let _ = writeln!(watchdog, "{signal}");
        }
        let _ = self.0.wait();
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop("QUIT");
    }
}

/// Tries again if another process takes the port before the server does.
pub(super) fn despite_taken_ports<T>(mut start: impl FnMut() -> Result<T, String>) -> T {
    for _ in 0..50 {
        match start() {
            Ok(started) => return started,
            Err(log) => assert!(log.contains("already in use"), "cannot start: {log}"),
        }
        sleep(Duration::from_millis(100));
    }
    panic!("the server's port is always taken");
}

pub(super) fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

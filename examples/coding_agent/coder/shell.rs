//! Runs a command within limits of time and output, and leaves none of its children behind.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// Leads the command's process group, and kills that group when its own input closes. So the
/// command also ends when this program is cancelled, or is killed and can do nothing itself.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM TSTP TTIN TTOU; echo; read _; kill -s KILL 0";

/// How the command ended, and then its output and errors as they were interleaved.
pub async fn run(
    command: &str,
    dir: &Path,
    limit: Duration,
    max_bytes: usize,
) -> io::Result<String> {
    let mut watchdog = start(WATCHDOG, &[], dir, Stdio::piped(), 0)?;
    // The line says that its traps are set.
    watchdog
        .stdout
        .take()
        .expect("it is piped")
        .read_u8()
        .await?;
    let group = watchdog.id().expect("it has not been awaited");
    let mut shell = start(
        r#"exec sh -c -- "$1" 2>&1"#,
        &["sh", command],
        dir,
        Stdio::null(),
        group,
    )?;

    let mut output = Output {
        max_bytes,
        ..Output::default()
    };
    let mut pipe = shell.stdout.take().expect("it is piped");
    let status = tokio::select! {
        status = timeout(limit, shell.wait()) => status,
        never = async {
            output.read(&mut pipe).await;
            std::future::pending().await
        } => never,
    };
    drop(watchdog.stdin.take());
    // A process that left the group may keep the pipe open for ever.
    let _ = timeout(Duration::from_secs(1), async {
        output.read(&mut pipe).await;
        watchdog.wait().await
    })
    .await;

    let ending = match status {
        Ok(status) => status?.to_string(),
        Err(_) => format!("stopped after {} s", limit.as_secs()),
    };
    Ok(format!("{ending}\n{}", output.text()).trim_end().to_owned())
}

/// Starts `sh` in the process group `group`, or in a new one if that is 0.
#[cfg(unix)]
fn start(
    script: &str,
    arguments: &[&str],
    dir: &Path,
    input: Stdio,
    group: u32,
) -> io::Result<Child> {
    Command::new("sh")
        .args(["-c", script])
        .args(arguments)
        .current_dir(dir)
        .env_remove("LLM_API_KEY")
        .process_group(group.cast_signed())
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

#[cfg(not(unix))]
fn start(_: &str, _: &[&str], _: &Path, _: Stdio, _: u32) -> io::Result<Child> {
    Err(io::Error::other("commands need a Unix system"))
}

/// The start and the end of a stream, since a test runner's verdict comes last.
#[derive(Default)]
struct Output {
    kept: Vec<u8>,
    cut: usize,
    max_bytes: usize,
}

impl Output {
    async fn read(&mut self, pipe: &mut (impl AsyncRead + Unpin)) {
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            self.kept.extend(&buffer[..length]);
            let excess = self.kept.len().saturating_sub(self.max_bytes);
            if excess > 0 {
                let middle = self.max_bytes / 2;
                self.kept.drain(middle..middle + excess);
                self.cut += excess;
            }
        }
    }

    fn text(&self) -> String {
        // The usual replacement character would triple the size of binary output.
        let text = |bytes| String::from_utf8_lossy(bytes).replace(char::REPLACEMENT_CHARACTER, "?");
        if self.cut == 0 {
            return text(&self.kept);
        }
        let (start, end) = self.kept.split_at(self.max_bytes / 2);
        format!("{}\n[{} bytes cut]\n{}", text(start), self.cut, text(end))
    }
}

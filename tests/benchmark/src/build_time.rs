//! The CPU that builds take: user and system time of Cargo and all that it starts, measured once.
//!
//! **Cold build.** Each library's one-node flow in `hello/` becomes a scratch crate with an empty target
//! folder, the versions in this package's lock file, and its dependencies already downloaded. Every one
//! runs on tokio's current-thread runtime, and peers have their default features off. Each is built in
//! the default debug profile, and then run to check its greeting. Cargo would compile this library
//! incrementally, since it is at a path. That is turned off, as it is for one from git or a registry.
//!
//! **Large flows.** With the library already built, a generated chain of 10, 100 or 500 `#[node]` types,
//! each with `prep`, an async `exec` that returns a `Result`, and `post`, is checked and built for the
//! first time, and then run to check its count. "Linear" allows a node of the 500 to cost 1.25 times
//! what one of the 100 does. The time for a node is that of the 100, divided by 100.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::report::Row;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
const TOLERANCE: f64 = 1.25;

/// Each peer, with what its hello flow needs besides tokio.
const PEERS: [(&str, &[&str]); 5] = [
    ("pocketflow_rs", &["anyhow", "async-trait", "serde_json"]),
    ("graph-flow", &["async-trait"]),
    ("cano", &[]),
    ("floxide", &["async-trait", "serde", "tracing", "uuid"]),
    ("adk-graph", &[]),
];

pub fn measure() -> Result<Vec<Row>> {
    let library = Path::new(PACKAGE).join("../../pocketflow");
    let ours = Scratch::new(
        "pocketflow",
        &format!("pocketflow = {{ path = {library:?} }}"),
    )?;
    let seconds = ours.build("hello", "Hello")?;
    let mut peers = Vec::new();
    for (peer, others) in PEERS {
        // The lock file picks the versions.
        let dependency =
            |name| format!("{name} = {{ version = \"*\", default-features = false }}\n");
        let dependencies: String = [&peer].into_iter().chain(others).map(dependency).collect();
        peers.push((
            peer,
            Scratch::new(peer, &dependencies)?.build("hello", "Hello")?,
        ));
    }
    peers.sort_by(|a, b| a.1.total_cmp(&b.1));
    let times: Vec<_> = peers
        .iter()
        .map(|(peer, time)| format!("`{peer}` {time:.1} s"))
        .collect();
    let mut rows = vec![Row {
        work: "Cold debug build of a hello flow, CPU".into(),
        measured: format!("{seconds:.1} s; {}", times.join(", ")),
        target: "Less than every Rust peer".into(),
        met: peers.iter().all(|(_, time)| seconds < *time),
    }];
    rows.extend(large_flows(&ours)?);
    Ok(rows)
}

fn large_flows(scratch: &Scratch) -> Result<[Row; 2]> {
    // A check cannot use the built dependencies, so this leaves only the flow to be checked.
    scratch.cargo("check", "hello")?;
    let (mut checks, mut builds) = ([0.0; 3], [0.0; 3]);
    for (index, nodes) in [10, 100, 500].into_iter().enumerate() {
        let name = format!("chain_{nodes}");
        scratch.add(&name, &chain(nodes))?;
        checks[index] = scratch.cargo("check", &name)?;
        builds[index] = scratch.build(&name, &nodes.to_string())?;
    }
    let row = |work: &str, [small, medium, large]: [f64; 3], target: &str, limit_ms: f64| {
        let node_ms = medium * 1000.0 / 100.0;
        Row {
            work: format!("{work} of 10, 100 and 500 nodes, CPU"),
            measured: format!(
                "{small:.2} s, {medium:.2} s and {large:.2} s; {node_ms:.0} ms a node"
            ),
            target: target.into(),
            met: large <= TOLERANCE * 5.0 * medium && node_ms <= limit_ms,
        }
    };
    Ok([
        row("`cargo check`", checks, "Linear, and 15 ms a node", 15.0),
        row("Debug build", builds, "Linear", f64::INFINITY),
    ])
}

fn chain(nodes: usize) -> String {
    let names: Vec<_> = (0..nodes).map(|node| format!("Node{node}")).collect();
    let node = |name| {
        format!(
            "struct {name};
            #[node]
            impl {name} {{
                fn prep(count: &u64) -> u64 {{ *count }}
                async fn exec(count: &u64) -> Result<u64, std::io::Error> {{ Ok(count + 1) }}
                fn post(count: &mut u64, next: u64) {{ *count = next }}
            }}\n"
        )
    };
    format!(
        "use pocketflow::prelude::*;
        {}
        fn main() {{
            let mut count = 0;
            flow! {{ {} }}.run(&mut count).blocking().unwrap();
            println!(\"{{count}}\");
        }}",
        names.iter().map(node).collect::<String>(),
        names.join(" >> "),
    )
}

struct Scratch {
    folder: TempDir,
}

impl Scratch {
    fn new(library: &str, dependencies: &str) -> Result<Self> {
        let scratch = Self {
            folder: tempfile::tempdir()?,
        };
        let (root, package) = (scratch.folder.path(), Path::new(PACKAGE));
        let manifest = format!(
            "[package]\nname = \"scratch\"\nedition = \"2024\"\n[workspace]\n\
             [profile.dev.package.\"*\"]\nincremental = false\n[dependencies]\n\
             tokio = {{ version = \"1\", features = [\"rt\"] }}\n{dependencies}"
        );
        fs::create_dir_all(root.join("src/bin"))?;
        fs::write(root.join("Cargo.toml"), manifest)?;
        fs::copy(package.join("Cargo.lock"), root.join("Cargo.lock"))?;
        let hello = package.join(format!("hello/{}.rs", library.replace('-', "_")));
        scratch.add("hello", &fs::read_to_string(hello)?)?;
        Ok(scratch)
    }

    fn add(&self, program: &str, source: &str) -> Result<()> {
        Ok(fs::write(
            self.folder.path().join(format!("src/bin/{program}.rs")),
            source,
        )?)
    }

    /// Gives the build's seconds of CPU, once the program has printed what it should.
    fn build(&self, program: &str, expected: &str) -> Result<f64> {
        let seconds = self.cargo("build", program)?;
        let output =
            Command::new(self.folder.path().join("target/debug").join(program)).output()?;
        ensure!(
            output.status.success() && output.stdout.trim_ascii() == expected.as_bytes(),
            "{program} gave {output:?}"
        );
        Ok(seconds)
    }

    /// Gives the command's seconds of CPU.
    fn cargo(&self, command: &str, program: &str) -> Result<f64> {
        let output = Command::new("sh")
            .args(["-c", "\"$@\" && times", "sh", env!("CARGO"), command])
            .args([
                "--offline",
                "--quiet",
                "--target-dir",
                "target",
                "--bin",
                program,
            ])
            .current_dir(self.folder.path())
            // A compiler cache would make the build warm.
            .env("RUSTC_WRAPPER", "")
            .env("LC_ALL", "C")
            .output()?;
        ensure!(
            output.status.success(),
            "cargo {command} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        // The last line of `times` is the children's user and system time, such as `0m1.25s 0m0.50s`.
        let times = String::from_utf8(output.stdout)?;
        let seconds = |time: &str| {
            let (minutes, seconds) = time
                .trim_end_matches('s')
                .split_once('m')
                .context("`times` gave no minutes")?;
            Ok(minutes.parse::<f64>()? * 60.0 + seconds.parse::<f64>()?)
        };
        times
            .lines()
            .last()
            .context("`times` gave nothing")?
            .split_whitespace()
            .map(seconds)
            .sum()
    }
}

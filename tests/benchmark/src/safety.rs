//! What safe defaults cost, against `repeatable` and against the last release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::command::output;
use crate::folders;
use crate::report::Row;
use crate::sample::medians;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
const RELEASE: &str = "b5639d6";

pub fn measure() -> Result<Vec<Row>> {
    let (repository, folder) = (Path::new(PACKAGE).join("../.."), folders::build()?);
    let release = folder.join(RELEASE);
    if !release.exists() {
        output(
            Command::new("git")
                .args(["clone", "-q"])
                .args([&repository, &release]),
        )?;
    }
    output(
        Command::new("git")
            .args(["checkout", "-q", RELEASE])
            .current_dir(&release),
    )?;
    let old = &build("release", &release, &folder)?;
    let new = &build("checkout", &repository, &folder)?;
    Ok(vec![
        ratio(
            "A durable batch of 10,000 items of 10 ms, against the same as `repeatable`",
            [(new, "saved batch"), (new, "repeatable batch")],
            2.0,
        )?,
        ratio(
            &format!("Resuming a run with a 1 MB state, against {RELEASE}"),
            [(new, "resumes"), (old, "resumes")],
            1.25,
        )?,
        ratio(
            &format!("A plain run's steps, against {RELEASE}"),
            [(new, "steps"), (old, "steps")],
            1.1,
        )?,
        ratio(
            &format!("A plain run's steps with an observer, against {RELEASE}"),
            [(new, "observed steps"), (old, "observed steps")],
            1.1,
        )?,
        ratio(
            &format!("A plain run's items, against {RELEASE}"),
            [(new, "items"), (old, "items")],
            1.1,
        )?,
    ])
}

/// Builds `both-builds` with the library of this `repository`, and the feature `name`.
fn build(name: &str, repository: &Path, folder: &Path) -> Result<PathBuf> {
    let (package, library) = (
        folder.join(format!("with-{name}")),
        repository.join("pocketflow"),
    );
    let program = Path::new(PACKAGE).join("both-builds/main.rs");
    let manifest = format!(
        r#"package = {{ name = "{name}", edition = "2024" }}
        bin = [{{ name = "{name}", path = {program:?} }}]
        features = {{ checkout = [], release = [] }}
        workspace = {{}}
        [dependencies]
        pocketflow = {{ path = {library:?}, features = ["sqlite"] }}
        serde = {{ version = "1", features = ["derive"] }}
        tokio = {{ version = "1", features = ["macros", "rt", "time"] }}"#
    );
    fs::create_dir_all(&package)?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--features", name, "--target-dir"]);
    output(cargo.arg(folder.join("both-builds")).current_dir(package))?;
    Ok(folder.join("both-builds/release").join(name))
}

/// Each contender is a program, and the name of its work.
fn ratio(work: &str, contenders: [(&PathBuf, &str); 2], limit: f64) -> Result<Row> {
    let seconds = medians(2, |contender| {
        let ((program, work), store) = (contenders[contender], folders::on_disk()?);
        let printed = output(Command::new(program).arg(work).arg(store.path()))?;
        Ok(printed.trim().parse()?)
    })?;
    let ratio = seconds[0] / seconds[1];
    Ok(Row {
        work: work.into(),
        measured: format!("{ratio:.2}×: {:.3} s and {:.3} s", seconds[0], seconds[1]),
        target: format!("At most {limit}×"),
        met: ratio <= limit,
    })
}

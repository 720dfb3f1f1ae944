//! The program in `both-builds`, with this checkout's library and with that of the last release.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow};

use crate::command::output;
use crate::folders;
use crate::sample::column_medians;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
const RELEASE: &str = "b5639d6";

pub struct Build(PathBuf);

pub struct Builds {
    pub checkout: Build,
    pub release: Build,
}

impl Builds {
    pub fn new() -> Result<Self> {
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
        Ok(Self {
            checkout: Build::new("checkout", &repository, &folder)?,
            release: Build::new("release", &release, &folder)?,
        })
    }

    /// The medians of the checkout's figures, and those of the release's. The two take turns.
    pub fn medians<const N: usize>(
        &self,
        rounds: usize,
        figures: impl Fn(&Build) -> Result<[f64; N]>,
    ) -> Result<[[f64; N]; 2]> {
        let (mut new, mut old) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            new.push(figures(&self.checkout)?);
            old.push(figures(&self.release)?);
        }
        Ok([column_medians(&new), column_medians(&old)])
    }
}

impl Build {
    /// It uses the library of this `repository`, and has the feature `name`.
    fn new(name: &str, repository: &Path, folder: &Path) -> Result<Self> {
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
        anyhow = "1"
        cpu-time = "1"
        futures = "0.3"
        pocketflow = {{ path = {library:?}, features = ["postgres", "sqlite"] }}
        serde = {{ version = "1", features = ["derive"] }}
        serde_json = "1"
        tokio = {{ version = "1", features = ["rt-multi-thread", "time"] }}"#
        );
        fs::create_dir_all(&package)?;
        fs::write(package.join("Cargo.toml"), manifest)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release", "--features", name, "--target-dir"]);
        output(cargo.arg(folder.join("both-builds")).current_dir(package))?;
        Ok(Self(folder.join("both-builds/release").join(name)))
    }

    /// The figures of some `work`, with its store at `place`, a folder or a URL.
    pub fn run<const N: usize>(
        &self,
        work: &str,
        place: impl AsRef<OsStr>,
        size: usize,
    ) -> Result<[f64; N]> {
        let printed = output(
            Command::new(&self.0)
                .arg(work)
                .arg(place)
                .arg(size.to_string()),
        )?;
        let figures: Vec<f64> = serde_json::from_str(&printed)?;
        (figures.try_into()).map_err(|_| anyhow!("{work:?} should give {N} figures"))
    }
}

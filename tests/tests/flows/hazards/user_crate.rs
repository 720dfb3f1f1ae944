//! Builds `user_crate/main.rs` as a package of its own, which knows the library only by other names.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs cargo in a new package, and returns what it printed.
fn cargo(command: &str, edition: &str) -> String {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("user_crate");
    let name = format!("{command}_{edition}");
    let package = scratch.join(&name);
    let library = format!(
        "renamed = {{ package = 'pocketflow', path = '{}' }}",
        tests.join("../pocketflow").display()
    );
    let source = tests.join("user_crate/main.rs");
    let files = [
        ("facade/lib.rs", "pub use renamed as workflows;".to_owned()),
        (
            "facade/Cargo.toml",
            format!(
                "package = {{ name = 'facade', edition = '2021' }}\nlib.path = 'lib.rs'\ndependencies.{library}"
            ),
        ),
        (
            "Cargo.toml",
            format!(
                "workspace = {{}}\npackage = {{ name = '{name}', edition = '{edition}' }}\n\
                 bin = [{{ name = '{name}', path = '{}' }}]\n\
                 [dependencies]\nfacade.path = 'facade'\n{library}",
                source.display()
            ),
        ),
    ];
    fs::create_dir_all(package.join("facade")).unwrap();
    for (file, text) in files {
        fs::write(package.join(file), text).unwrap();
    }
    fs::copy(tests.join("../Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args([command, "--offline", "--quiet"])
        .env("CARGO_TARGET_DIR", scratch.join("target"))
        .current_dir(package)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_renamed_or_re_exported_library_works_in_both_editions_without_warnings() {
    for edition in ["2021", "2024"] {
        assert_eq!(
            cargo("run", edition).trim(),
            "5 rounds",
            "edition {edition}"
        );
    }
}

#[test]
#[ignore = "needs clippy"]
fn generated_code_passes_pedantic_clippy() {
    assert_eq!(cargo("clippy", "2024"), "");
}

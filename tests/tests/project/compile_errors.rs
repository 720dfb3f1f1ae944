//! Each file in `compile_errors` makes the mistake that it is named after.
//! After changing a message: `TRYBUILD=overwrite cargo test --test project compile_errors`, then read the diff.

use std::fs;
use std::path::Path;

const MAX_LINES: usize = 22;

#[test]
fn each_mistake_gives_one_short_error_in_the_users_file() {
    trybuild::TestCases::new().compile_fail("compile_errors/*.rs");

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("compile_errors");
    let mut faults = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let source = entry.unwrap().path();
        if source.extension().unwrap() != "rs" {
            continue;
        }
        let name = source.file_stem().unwrap().to_str().unwrap();
        let output = fs::read_to_string(source.with_extension("stderr")).unwrap();
        let messages: Vec<&str> = output.trim().split("\n\n").collect();
        let mistakes = if name.starts_with("three_") { 3 } else { 1 };
        if messages.len() != mistakes {
            faults.push(format!("{name}: {} messages", messages.len()));
        }
        for message in messages {
            let lines = message.lines().count();
            if lines > MAX_LINES {
                faults.push(format!("{name}: {lines} lines"));
            }
            let place = message.lines().find(|line| line.contains("-->")).unwrap();
            if !place.contains(name) {
                faults.push(format!("{name}: points at {place}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

//! Keeps the guide for coding assistants short and complete, and its copies current.
//! After changing it: `GUIDE=overwrite cargo test -p pocketflow-tests --test project assistants`.

use std::fs;
use std::path::{Path, PathBuf};

const MAX_LINES: usize = 400;

const SUMMARY: &str =
    "How to design and write LLM workflows and agents with the Rust library pocketflow";

fn path(from_root: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap().join(from_root)
}

fn read(from_root: &str) -> String {
    let text = fs::read_to_string(path(from_root)).unwrap();
    text.replace("\r\n", "\n")
}

fn builder_source() -> String {
    read("pocketflow/core/src/run/builder.rs") + &read("pocketflow/core/src/run/options.rs")
}

fn guide() -> String {
    read("docs/assistants.md")
}

fn assert_current(copy: &str, expected: &str) {
    if std::env::var("GUIDE").is_ok_and(|mode| mode == "overwrite") {
        fs::create_dir_all(path(copy).parent().unwrap()).unwrap();
        fs::write(path(copy), expected).unwrap();
    }
    assert!(
        read(copy) == expected,
        "{copy} differs from docs/assistants.md; edit the guide, then run this test with GUIDE=overwrite"
    );
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

/// Read from the source, so that a new method fails these tests until the guide has it.
fn public_methods(source: &str) -> Vec<&str> {
    source
        .lines()
        .filter_map(|line| line.strip_prefix(' ')?.trim().strip_prefix("pub "))
        .filter_map(|rest| rest.split_once("fn "))
        .map(|(_, rest)| leading_name(rest))
        .collect()
}

/// Looks only in the first column of one table, since `timeout` and `blocking` are both
/// options and methods.
fn assert_tabled(heading: &str, names: &[&str]) {
    assert!(!names.is_empty(), "found no {heading} in the source");
    let guide = guide();
    let (_, table) = guide.split_once(&format!("\n| {heading} |")).unwrap();
    let rows = table.lines().skip(2).take_while(|row| !row.is_empty());
    let listed: Vec<&str> = rows
        .flat_map(|row| {
            let cell = row.split(" | ").next().unwrap();
            cell.split('`').skip(1).step_by(2).map(leading_name)
        })
        .collect();
    for name in names {
        assert!(listed.contains(name), "the {heading} table lacks `{name}`");
    }
}

#[test]
fn llms_txt_is_current() {
    let guide = guide();
    let (_title, body) = guide.split_once("\n\n").unwrap();
    let expected = format!("# pocketflow\n\n> {SUMMARY}.\n\n{body}");
    assert_current("llms.txt", &expected);
}

#[test]
fn the_cursor_rule_is_current() {
    let header = format!("---\ndescription: {SUMMARY}\nglobs: **/*.rs\nalwaysApply: false\n---\n");
    assert_current(".cursor/rules/pocketflow.mdc", &(header + &guide()));
}

#[test]
fn the_guide_keeps_to_its_line_limit() {
    let lines = guide().lines().count();
    assert!(lines <= MAX_LINES, "the guide has {lines} lines");
}

#[test]
fn the_guide_has_no_link_that_a_copy_would_break() {
    for target in guide().split("](").skip(1) {
        let target = target.split(')').next().unwrap();
        assert!(target.starts_with("https://"), "it links to {target}");
    }
}

#[test]
fn the_guide_names_every_node_option() {
    let source = read("pocketflow-macros/src/node/options.rs");
    let (_, rest) = source.split_once("const OPTIONS").unwrap();
    let (table, _) = rest.split_once("\n];").unwrap();
    let options: Vec<&str> = table.split("(\"").skip(1).map(leading_name).collect();
    assert_tabled("Option", &options);
}

#[test]
fn the_guide_names_every_builder_method() {
    let source = builder_source();
    assert_tabled("Builder method", &public_methods(&source));
}

#[test]
fn the_guide_names_every_durable_method() {
    let files = [
        "handle/durable",
        "handle/operate",
        "handle/drive",
        "handle/delivery",
        "handle/find",
        "handle/follow",
        "worker/builder",
    ];
    let source = files.map(|file| read(&format!("pocketflow/durable/src/{file}.rs")));
    let source = source.concat();
    let mut methods = public_methods(&source);
    // The guide lists those that every builder has once, with a plain run's.
    let run = builder_source();
    let shared = public_methods(&run);
    methods.retain(|method| !shared.contains(method));
    assert_tabled("`Durable` method", &methods);
}

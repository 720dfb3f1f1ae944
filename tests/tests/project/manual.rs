//! Keeps the README and the manual true where their doctests cannot.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    let text = fs::read_to_string(root().join(path)).unwrap();
    text.replace("\r\n", "\n")
}

/// The files under `folder` at any depth, as paths from the root.
fn files(folder: &str, extension: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(folder)).unwrap() {
        let entry = entry.unwrap();
        let path = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            found.extend(files(&path, extension));
        } else if path.ends_with(extension) {
            found.push(path);
        }
    }
    found
}

fn manual() -> Vec<String> {
    let pages = files("docs", ".md");
    assert!(!pages.is_empty());
    pages
}

fn readme_and_manual() -> impl Iterator<Item = String> {
    ["README.md".to_owned()].into_iter().chain(manual())
}

/// The pages beside the code, which hold its formats and internals.
fn notes() -> Vec<String> {
    let folders = [
        "pocketflow",
        "pocketflow-inspect/src",
        "pocketflow-macros/src",
        "pocketflow-temporal/src",
    ];
    let notes = folders.map(|folder| files(folder, "README.md"));
    assert!(notes.iter().all(|found| !found.is_empty()));
    notes.concat()
}

/// Each paragraph of a `text` block that starts the way a compiler's error does.
fn quoted_errors(page: &str) -> impl Iterator<Item = &str> {
    page.split("```text\n")
        .skip(1)
        .flat_map(|rest| rest.split("\n```").next().unwrap().split("\n\n"))
        .filter(|quote| quote.starts_with("error:") || quote.starts_with("error["))
}

#[test]
fn every_page_is_compiled_as_a_doctest() {
    assert!(read("tests/src/lib.rs").contains("#[cfg(doctest)]\nmod manual;"));
    // The pages that need Temporal or a web server are compiled with crates that have those.
    let roots = [
        "tests/src/manual.rs",
        "pocketflow-temporal/src/lib.rs",
        "examples/src/lib.rs",
    ];
    let included = roots.map(read).concat();
    let has_code = |page: &String| read(page).contains("```rust");
    for page in readme_and_manual().chain(notes().into_iter().filter(has_code)) {
        let attribute = format!("#[doc = include_str!(\"../../{page}\")]");
        assert!(
            included.lines().any(|line| line == attribute),
            "tests/src/manual.rs does not include {page}"
        );
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = read("README.md");
    for page in manual() {
        assert!(
            readme.contains(&format!("]({page})")),
            "the README does not link to {page}"
        );
    }
}

#[test]
fn quoted_errors_are_the_first_lines_of_real_ones() {
    let outputs: Vec<String> = files("tests/compile_errors", ".stderr")
        .iter()
        .map(|path| format!("\n{}", read(path)))
        .collect();
    for page in readme_and_manual() {
        for quote in quoted_errors(&read(&page)) {
            let lines = format!("\n{quote}\n");
            assert!(
                outputs.iter().any(|output| output.contains(&lines)),
                "{page} quotes an error that no test gives:{lines}"
            );
        }
    }
    for page in ["README.md", "docs/compile-errors.md"] {
        assert_ne!(quoted_errors(&read(page)).count(), 0, "{page} quotes none");
    }
}

/// Whether a compile error goes on to say what to write.
fn states_its_fix(message: &str) -> bool {
    ["; ", ", as in ", ": write ", ": `fn "]
        .iter()
        .any(|lead| message.contains(lead))
}

#[test]
fn the_tables_of_compile_errors_are_real_and_give_every_fix_that_a_message_lacks() {
    let mut real = BTreeSet::new();
    for path in files("tests/compile_errors", ".stderr") {
        for line in read(path).lines().filter(|line| line.starts_with("error")) {
            real.insert(line.split_once(": ").unwrap().1.to_owned());
        }
    }
    let listed: BTreeSet<String> = read("docs/compile-errors.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split_once(" | "))
        .map(|(message, _fix)| message.to_owned())
        .filter(|message| message != "Message")
        .collect();
    assert!(!real.is_empty());
    let unlisted = real.difference(&listed);
    let missing: Vec<_> = unlisted
        .filter(|message| !states_its_fix(message))
        .collect();
    assert!(missing.is_empty(), "the page lacks {missing:#?}");
    let stale: Vec<_> = listed.difference(&real).collect();
    assert!(stale.is_empty(), "no test gives {stale:#?}");
}

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    let mut in_code = false;
    page.lines().filter(move |line| {
        let fence = line.trim_start().starts_with("```");
        in_code ^= fence;
        !in_code && !fence
    })
}

/// The targets of a page's inline links, outside code.
fn links(page: &str) -> Vec<String> {
    let text = prose(page).collect::<Vec<_>>().join("\n");
    let text: String = text.split('`').step_by(2).collect();
    text.split("](")
        .skip(1)
        .map(|rest| rest.split([')', ' ']).next().unwrap().to_owned())
        .collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    prose(page)
        .filter(|line| line.starts_with('#'))
        .map(|line| line.trim_start_matches('#').trim().to_lowercase())
        .map(|title| title.replace(' ', "-"))
        .map(|title| title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let (mut checked, mut broken) = (0, Vec::new());
    let others = ["AGENTS.md", "CHANGELOG.md", "tests/README.md"].map(str::to_owned);
    let pages = readme_and_manual().chain(notes()).chain(others);
    for page in pages.chain(files("examples", "README.md")) {
        for link in links(&read(&page))
            .iter()
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => root().join(&page),
                _ => root().join(&page).parent().unwrap().join(file),
            };
            let resolves = target.exists()
                && (anchor.is_empty() || anchors(&read(&target)).any(|found| found == anchor));
            if !resolves {
                broken.push(format!("{page}: {link}"));
            }
            checked += 1;
        }
    }
    assert_ne!(checked, 0);
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

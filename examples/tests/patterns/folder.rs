use std::fs;
use std::ops::RangeInclusive;

use pocketflow_examples::tools::{Error, Folder};
use tempfile::TempDir;

const ALL: RangeInclusive<usize> = 1..=usize::MAX;

/// A folder called `project` with these files. Beside it is `project-private/secret.txt`.
fn project(files: &[(&str, &[u8])]) -> (TempDir, Folder) {
    let dir = TempDir::new().unwrap();
    let root = dir.path().join("project");
    fs::create_dir(&root).unwrap();
    for (name, bytes) in [("../project-private/secret.txt", &b"secret"[..])]
        .iter()
        .chain(files)
    {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    (dir, Folder::open(root).unwrap())
}

fn search(folder: &Folder, pattern: &str) -> String {
    folder.search(pattern, "", || false).unwrap()
}

#[track_caller]
fn assert_outside(folder: &Folder, path: &str) {
    assert!(
        matches!(folder.resolve(path), Err(Error::Outside(_))),
        "{path}"
    );
    assert!(
        matches!(folder.list(path), Err(Error::Outside(_))),
        "{path}"
    );
    assert!(
        matches!(folder.read(path, ALL), Err(Error::Outside(_))),
        "{path}"
    );
    assert!(
        matches!(folder.search("", path, || false), Err(Error::Outside(_))),
        "{path}"
    );
}

#[test]
fn only_a_folder_can_be_opened() {
    let (_dir, folder) = project(&[("a.txt", b"a")]);
    for name in ["a.txt", "missing"] {
        assert!(matches!(
            Folder::open(folder.root().join(name)),
            Err(Error::Open(..))
        ));
    }
}

#[test]
fn paths_inside_resolve_even_before_they_exist() {
    let (_dir, folder) = project(&[("src/a.txt", b"a")]);
    let file = folder.root().join("src/a.txt");
    for path in ["src/a.txt", "./src/../src//a.txt", file.to_str().unwrap()] {
        assert_eq!(folder.resolve(path).unwrap(), file);
    }
    assert_eq!(
        folder.resolve("new/b.txt").unwrap(),
        folder.root().join("new/b.txt")
    );
    assert_eq!(folder.resolve("").unwrap(), folder.root());
}

#[test]
fn dots_and_absolute_paths_do_not_lead_out() {
    let (dir, folder) = project(&[("src/a.txt", b"a")]);
    let absolute = dir.path().join("project-private/secret.txt");
    for path in [
        "..",
        "../project-private/secret.txt",
        "../missing.txt",
        "src/../..",
        "new/../../project-private/secret.txt",
        absolute.to_str().unwrap(),
    ] {
        assert_outside(&folder, path);
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_only_to_what_is_allowed() {
    let (_dir, folder) = project(&[
        ("a.txt", b"a"),
        (".gitignore", b".env"),
        (".env", b"secret"),
    ]);
    for (name, target) in [
        ("file", "../project-private/secret.txt"),
        ("folder", "../project-private"),
        ("broken", "../project-private/new.txt"),
        ("cycle", "cycle"),
        ("ignored", ".env"),
        ("inside", "a.txt"),
    ] {
        std::os::unix::fs::symlink(target, folder.root().join(name)).unwrap();
    }
    for path in [
        "file",
        "file/",
        "file/.",
        "folder",
        "folder/secret.txt",
        "folder/new.txt",
        "folder/..",
        "broken",
        "broken/",
        "broken/new.txt",
        "cycle",
    ] {
        assert_outside(&folder, path);
    }
    assert!(matches!(
        folder.read("ignored", ALL),
        Err(Error::Ignored(_))
    ));
    assert_eq!(folder.read("inside", ALL).unwrap(), "1: a");
    assert_eq!(folder.list("").unwrap(), ".gitignore\na.txt");
    assert_eq!(search(&folder, "secret"), "[no matches]");
}

#[test]
fn what_git_ignores_is_neither_listed_searched_nor_read() {
    for in_repository in [false, true] {
        let mut files: Vec<(&str, &[u8])> = vec![
            (
                ".gitignore",
                b"\xef\xbb\xbf*.log\r\n!keep.log\r\n/target/\r\n",
            ),
            ("keep.log", b"word"),
            ("src/.gitignore", b"made.rs"),
            ("src/made.rs", b"word"),
            ("src/run.log", b"word"),
            ("target/deep/out.txt", b"word"),
        ];
        files.extend(in_repository.then_some((".git/config", &b"word"[..])));
        let (_dir, folder) = project(&files);
        assert_eq!(
            folder.list("").unwrap(),
            ".gitignore\nkeep.log\nsrc/.gitignore"
        );
        assert_eq!(folder.list("src").unwrap(), "src/.gitignore");
        assert_eq!(search(&folder, "word"), "keep.log:1: word");
        for path in [
            "src/made.rs",
            "src/run.log",
            "target",
            "target/deep/out.txt",
            "target/new/a.txt",
            ".git/config",
        ] {
            assert!(
                matches!(folder.read(path, ALL), Err(Error::Ignored(_))),
                "{path}"
            );
        }
    }
}

#[test]
fn rules_above_the_folder_count_only_within_a_repository() {
    let (dir, folder) = project(&[("../.gitignore", b"*.log"), ("a.log", b"a")]);
    assert_eq!(folder.list("").unwrap(), "a.log");
    assert!(folder.resolve("a.log").is_ok());
    fs::create_dir(dir.path().join(".git")).unwrap();
    assert_eq!(folder.list("").unwrap(), "[no files]");
    assert!(matches!(folder.resolve("a.log"), Err(Error::Ignored(_))));
}

#[test]
fn files_are_read_as_people_save_them() {
    let utf16: Vec<u8> = "\u{feff}one\r\ncafé\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let (_dir, folder) = project(&[
        ("ansi.txt", b"one\r\ncaf\xe9\r\n"),
        ("empty.txt", b""),
        ("mac.txt", "one\rcafe\u{301}".as_bytes()),
        ("paper.pdf", "%PDF-1.7 café".as_bytes()),
        ("wide.txt", &utf16),
    ]);
    for name in ["ansi.txt", "mac.txt", "wide.txt"] {
        assert_eq!(folder.read(name, ALL).unwrap(), "1: one\n2: café");
    }
    assert_eq!(
        folder.read("empty.txt", ALL).unwrap(),
        "[the file is blank]"
    );
    assert_eq!(
        search(&folder, "^cafe\u{301}$"),
        "ansi.txt:2: café\nmac.txt:2: café\nwide.txt:2: café\n[skipped 1 that cannot be read as text]"
    );
}

#[test]
fn a_range_picks_lines_and_may_end_past_the_file() {
    let (_dir, folder) = project(&[("a.txt", b"a\n\nc\nd\n")]);
    assert_eq!(folder.read("a.txt", 2..=3).unwrap(), "2: \n3: c");
    assert_eq!(folder.read("a.txt", 4..=99).unwrap(), "4: d");
    for (first, last) in [(0, 2), (5, 9), (3, 2)] {
        assert!(matches!(
            folder.read("a.txt", first..=last),
            Err(Error::Range(4))
        ));
    }
}

#[test]
fn what_cannot_be_read_says_why_without_the_real_path() {
    let (_dir, folder) = project(&[("src/a.txt", b"a")]);
    fs::File::create(folder.root().join("huge"))
        .unwrap()
        .set_len(17 << 20)
        .unwrap();
    for (path, reason) in [
        ("missing", "there is no"),
        ("src", "a directory"),
        ("huge", "larger than 16 MiB"),
        ("a\0b", "cannot read"),
    ] {
        let error = folder.read(path, ALL).unwrap_err().to_string();
        assert!(
            error.contains(reason) && !error.contains("project"),
            "{error}"
        );
    }
    assert!(matches!(folder.list("missing"), Err(Error::Missing(_))));
}

#[cfg(unix)]
#[test]
fn a_pipe_is_not_opened_and_a_name_stays_on_one_line() {
    let (_dir, folder) = project(&[("a\nb", b"word")]);
    let made = std::process::Command::new("mkfifo")
        .arg(folder.root().join("pipe"))
        .status();
    assert!(made.unwrap().success());
    assert!(
        folder
            .read("pipe", ALL)
            .unwrap_err()
            .to_string()
            .contains("not an ordinary file")
    );
    assert_eq!(search(&folder, "word"), r#""a\nb":1: word"#);
}

#[test]
fn a_search_minds_case_only_for_capitals_and_can_fail_or_be_stopped() {
    let (_dir, folder) = project(&[("a.txt", b"Roof\nroof"), ("b.txt", b"roof")]);
    assert_eq!(
        folder.search("roof", "a.txt", || false).unwrap(),
        "a.txt:1: Roof\na.txt:2: roof"
    );
    assert_eq!(search(&folder, "Roof"), "a.txt:1: Roof");
    for pattern in ["(", "(a{1000}){1000}"] {
        assert!(matches!(
            folder.search(pattern, "", || false),
            Err(Error::Pattern(_))
        ));
    }
    assert!(matches!(
        folder.search("roof", "", || true),
        Err(Error::Stopped)
    ));
}

#[test]
fn output_is_capped_and_says_how_to_see_the_rest() {
    let (_dir, mut folder) =
        project(&[("first.txt", b"one\ntwo\nthree\n"), ("second.txt", b"one")]);
    folder.max_output = 16;
    assert_eq!(
        folder.read("first.txt", ALL).unwrap(),
        "1: one\n2: two\n[output cut at 16 bytes; go on with first_line 3, of 3 lines]"
    );
    assert!(
        folder
            .list("")
            .unwrap()
            .starts_with("first.txt\n[output cut")
    );
    assert!(search(&folder, "one").starts_with("first.txt:1: one\n[output cut"));
}

#[test]
fn a_long_line_is_cut_between_characters_and_around_a_match() {
    let line = format!("{0}needle{0}", "é".repeat(50_000));
    let (_dir, folder) = project(&[("a.txt", line.as_bytes())]);
    let read = folder.read("a.txt", ALL).unwrap();
    assert!(read.len() < 4100 && read.ends_with("more bytes cut]"));
    let found = search(&folder, "needle");
    assert!(found.len() < 400 && found.contains("éneedleé"));
}

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::project::*;

#[tokio::test]
async fn line_endings_are_kept() {
    for (before, old, new, after) in [
        ("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "x\nb\ny", "x\r\nb\ny\r\n"),
        ("\u{feff}a\r\nb", "b", "b\nc", "\u{feff}a\r\nb\r\nc"),
        ("", "", "a\n", "a\n"),
    ] {
        let project = Project::new(&[("a", before)]);
        has(project.result_of(patch("a", old, new)).await, "patched");
        assert_eq!(project.read("a"), after);
    }
}

#[tokio::test]
async fn a_file_is_replaced_whole_with_its_permissions() {
    let project = Project::new(&[("a", "old")]);
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o750)).unwrap();
    let reader = fs::File::open(project.path("a")).unwrap();
    project.result_of(patch("a", "old", "new")).await;
    assert_eq!(project.read("a"), "new");
    assert_eq!(io::read_to_string(reader).unwrap(), "old");
    assert_eq!(
        project.path("a").metadata().unwrap().permissions().mode() & 0o777,
        0o750
    );
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_new_file_is_created_with_its_folders() {
    let project = Project::new(&[]);
    has(
        project.result_of(patch("src/a", "old", "new")).await,
        "no such file",
    );
    project.result_of(patch("src/a", "", "new")).await;
    assert_eq!(project.read("src/a"), "new");
}

#[tokio::test]
async fn a_patch_that_is_unclear_or_unsafe_changes_nothing() {
    for (before, old, message) in [
        (
            &b"one\ntwo\none\n"[..],
            "one",
            "first at line 1 and last at line 3",
        ),
        (b"aaa", "aa", "more than once"),
        (b"one", "", "cannot be empty"),
        (b"new", "new", "the same"),
        (b"", "one", "which is empty"),
        (
            b"a\nfn sum() {\n  1\n}\nb\n",
            "fn sum(){\n1\n}",
            "at line 2:\nfn sum() {\n  1\n}",
        ),
        (b"one caf\xe9", "one", "not UTF-8"),
        (b"o\0n\0e\0", "o", "not UTF-8"),
        (&vec![b'a'; 2 << 20], "one", "larger than"),
    ] {
        let project = Project::new(&[]);
        fs::write(project.path("a"), before).unwrap();
        has(project.result_of(patch("a", old, "new")).await, message);
        assert_eq!(fs::read(project.path("a")).unwrap(), before);
    }
}

#[tokio::test]
async fn a_read_only_file_is_left_alone() {
    let project = Project::new(&[("a", "old")]);
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o444)).unwrap();
    has(
        project.result_of(patch("a", "old", "new")).await,
        "read-only",
    );
    assert_eq!(project.read("a"), "old");
}

#[tokio::test]
async fn a_file_that_changed_during_approval_is_refused() {
    let project = Project::new(&[("a", "old")]);
    let file = project.path("a");
    let user = User::with(move || {
        fs::write(&file, "old, and mine").unwrap();
        "y\n".into()
    });
    let model = model(&[patch("a", "old", "new")]);
    project.run(&["Task"], &model, &user).await.unwrap();
    has(last_result(&model), "changed after the diff");
    assert_eq!(project.read("a"), "old, and mine");
}

#[tokio::test]
async fn a_file_that_became_a_link_during_approval_is_refused() {
    for target in ["b", "../b"] {
        let project = Project::new(&[("a", "old"), (target, "old")]);
        let file = project.path("a");
        let user = User::with(move || {
            fs::remove_file(&file).unwrap();
            symlink(target, &file).unwrap();
            "y\n".into()
        });
        let model = model(&[patch("a", "old", "new")]);
        project.run(&["Task"], &model, &user).await.unwrap();
        has(last_result(&model), "error:");
        assert_eq!(project.read(target), "old");
    }
}

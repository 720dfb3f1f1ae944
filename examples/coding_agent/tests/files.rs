use std::fs;
use std::os::unix::fs::symlink;

use super::project::*;

#[tokio::test]
async fn file_tools_stay_inside_the_folder() {
    let project = Project::new(&[("../outside", "private")]);
    symlink("../outside", project.path("link")).unwrap();
    symlink("..", project.path("up")).unwrap();
    symlink("../new", project.path("broken")).unwrap();
    let absolute = project.path("../outside").canonicalize().unwrap();
    for path in [
        "../outside",
        absolute.to_str().unwrap(),
        "link",
        "up/outside",
        "../runs.db",
    ] {
        has(project.result_of(read(path)).await, "leads outside");
        has(
            project.result_of(patch(path, "private", "x")).await,
            "leads outside",
        );
    }
    for path in ["broken", "up/new", "absent/../../new"] {
        has(
            project.result_of(patch(path, "", "x")).await,
            "leads outside",
        );
    }
    let search = ("grep_search", r#"{"pattern": "private"}"#.into());
    assert!(project.result_of(search).await.starts_with("[no matches]"));
    assert_eq!(project.read("../outside"), "private");
    assert!(!project.path("../new").exists());
}

#[tokio::test]
async fn what_git_ignores_is_off_limits() {
    let project = Project::new(&[(".gitignore", ".env\n"), (".env", "private")]);
    assert_eq!(
        project.result_of(("list_files", "{}".into())).await,
        ".gitignore"
    );
    for call in [
        read(".env"),
        patch(".env", "private", "x"),
        patch(".git/config", "", "x"),
    ] {
        has(project.result_of(call).await, "off limits");
    }
}

#[tokio::test]
async fn rules_that_link_outside_are_not_read() {
    let project = Project::new(&[("../outside", "private")]);
    symlink("../outside", project.path("AGENTS.md")).unwrap();
    let (model, user) = (model(&[]), User::typing(&[]));
    project.run(&["Task"], &model, &user).await.unwrap();
    assert!(!last_prompt(&model).contains("private"));
    has(user.screen(), "without the rules");
}

#[tokio::test]
async fn a_store_inside_the_folder_is_refused() {
    let project = Project::new(&[]);
    symlink("project", project.path("../alias")).unwrap();
    symlink("project/runs.db", project.path("../broken.db")).unwrap();
    for (store, message) in [
        ("runs.db", "inside the folder"),
        ("../alias/new/runs.db", "inside the folder"),
        ("../absent/../project/runs.db", "cannot keep"),
        ("../broken.db", "cannot keep"),
    ] {
        let store = project.path(store);
        let args = ["--store", store.to_str().unwrap(), "Task"];
        has(
            project
                .run(&args, &model(&[]), &User::typing(&[]))
                .await
                .unwrap_err(),
            message,
        );
    }
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 0);
}

use super::project::*;

#[tokio::test]
async fn anything_but_yes_refuses() {
    let project = Project::new(&[("a", "old")]);
    let model = model(&[
        command("touch ran"),
        patch("a", "old", "new"),
        command("touch ./ran"),
    ]);
    let user = User::typing(&["\n", "n\n", "yes, but use make\n"]);
    project.run(&["Task"], &model, &user).await.unwrap();
    assert!(!project.path("ran").exists());
    assert_eq!(project.read("a"), "old");
    assert_eq!(
        last_prompt(&model)
            .matches("error: the user refused")
            .count(),
        3
    );
    has(last_result(&model), "use make");
    has(user.screen(), "no file was patched");
}

#[tokio::test]
async fn end_of_input_approves_nothing_and_leaves_the_question_open() {
    for call in [command("touch made"), patch("made", "", "text")] {
        let (project, model) = (Project::new(&[]), model(&[call]));
        has(
            project
                .run(&["Task"], &model, &User::typing(&[]))
                .await
                .unwrap_err(),
            "not approved",
        );
        has(
            project
                .run(&["--resume"], &model, &User::typing(&["y"]))
                .await
                .unwrap_err(),
            "not approved",
        );
        assert!(!project.path("made").exists());
        project
            .run(&["--resume"], &model, &User::typing(&["y\n"]))
            .await
            .unwrap();
        assert!(project.path("made").exists());
    }
}

#[tokio::test]
async fn control_characters_are_spelled_out() {
    let text = "one\x1b[2K\rtwo\u{202e}\u{200b}\u{9b}\x08\nthree";
    let project = Project::new(&[("a\n\x1b", "old\n")]);
    let model = model(&[
        command(text),
        patch("a\n\x1b", "old", text),
        command("a\r\nb"),
    ]);
    let user = User::typing(&["n\n", "n\n", "n\n"]);
    project.run(&["Task"], &model, &user).await.unwrap();

    let (screen, spelled) = (
        user.screen(),
        r"one\u{1b}[2K\rtwo\u{202e}\u{200b}\u{9b}\u{8}",
    );
    has(
        &screen,
        &format!("  | {spelled}\n  | three\nRun this command (2 lines"),
    );
    has(
        &screen,
        &format!("  | +{spelled}\n  | +three\nPatch \"a\\n\\u{{1b}}\""),
    );
    has(&screen, "  | a\\r\n  | b\n");
    assert!(!screen.contains(|character: char| character.is_control() && character != '\n'));
}

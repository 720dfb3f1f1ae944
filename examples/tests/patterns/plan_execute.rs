use pocketflow::prelude::*;
use pocketflow_examples::patterns::plan_execute::{
    Outcome, Project, plan_execute, plan_execute_with_tools,
};
use pocketflow_examples::patterns::tool_use::Limits;

use crate::patterns::agents::{assert_told, costs};
use crate::patterns::scripted::Scripted;

const PLAN: &str = r#"{"steps":["Find the costs","Add them"]}"#;
const READ: &[&str] = &[r#"{"tool":"read_file"}"#, r#"{"path":"costs.txt"}"#, "yes"];
const CALCULATOR: &str = r#"{"tool":"calculator"}"#;

async fn alone(replies: &[&str]) -> (Result<Outcome, pocketflow::Error>, Project, Scripted) {
    let model = Scripted::new(replies);
    let mut project = Project::new("Total the costs");
    let outcome = plan_execute(model.llm(), 2).run(&mut project).await;
    (outcome, project, model)
}

async fn with_tools(replies: &[&[&str]]) -> (Outcome, Project, Scripted) {
    let (_dir, folder) = costs();
    let model = Scripted::new(&replies.concat());
    let limits = Limits {
        max_corrections: 1,
        max_retries: 0,
    };
    let mut project = Project::new("Total the costs");
    let flow = plan_execute_with_tools(model.llm(), 2, folder, limits);
    (flow.run(&mut project).await.unwrap(), project, model)
}

#[tokio::test]
async fn each_step_sees_the_results_before_it() {
    let (outcome, project, model) = alone(&[PLAN, "90 and 150", "240", "It is 240."]).await;
    assert_eq!(outcome.unwrap(), Outcome::Done);
    assert_eq!(project.result(), "It is 240.");
    let second = "Result: 90 and 150\n\nNow do only this step: Add them";
    assert_told(&model, 2, second);
    assert_told(&model, 3, "Result: 240");
}

#[tokio::test(start_paused = true)]
async fn an_empty_long_or_shapeless_plan_is_asked_for_again() {
    for bad in [
        r#"{"steps":[]}"#,
        r#"{"steps":[" "]}"#,
        r#"{"steps":["a","b","c"]}"#,
        r#"{"plan":1}"#,
    ] {
        let (outcome, project, _) = alone(&[bad, PLAN, "a", "b", "c"]).await;
        assert_eq!((outcome.unwrap(), project.plan.len()), (Outcome::Done, 2));
        let (outcome, ..) = alone(&[bad; 3]).await;
        assert!(outcome.unwrap_err().to_string().contains("1 to 2 steps"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_leaves_the_plan_and_its_results_so_far() {
    let (outcome, project, _) = alone(&[PLAN, "90 and 150", "", "", ""]).await;
    assert_eq!(outcome.unwrap_err().path(), "execute");
    assert_eq!(
        project.result(),
        "Step 1: Find the costs\nResult: 90 and 150\nStep 2: Add them\n"
    );
}

#[tokio::test]
async fn with_tools_each_step_is_validated_and_verified() {
    let add = &[CALCULATOR, "{}", r#"{"expression":"90+150"}"#, "yes"];
    let (outcome, project, model) = with_tools(&[&[PLAN], READ, add, &["It is 240."]]).await;
    assert_eq!(outcome, Outcome::Done);
    assert_eq!(project.results, ["1: Roof: 90\n2: Stairs: 150", "240"]);
    assert_told(&model, 0, "- read_file");
    assert_told(&model, 5, "Stairs: 150");
}

#[tokio::test]
async fn a_step_that_fell_back_is_marked_as_a_guess() {
    let add = &[CALCULATOR, r#"{"expression":"roof+stairs"}"#, "About 200"];
    let (outcome, project, model) = with_tools(&[&[PLAN], READ, add, &["Perhaps 200."]]).await;
    assert_eq!(outcome, Outcome::Unverified);
    assert_eq!(project.unverified, [2]);
    assert_told(&model, 7, "Guess, as the tools failed: About 200");
}

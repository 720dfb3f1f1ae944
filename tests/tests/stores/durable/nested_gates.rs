use std::future::ready;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, ErrorKind, Question};

use crate::durable::fixtures::*;

struct Unsaved(BoxNode<Trail>);

#[node(repeatable)]
impl Unsaved {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> BoxNode<Trail> {
        self.0.clone()
    }

    fn post(trail: &mut Trail, inner: Trail) {
        *trail = inner;
    }
}

fn paths(questions: &[Question]) -> Vec<&str> {
    questions.iter().map(|question| &*question.path).collect()
}

async fn assert_refused(node: impl Node<Trail> + 'static, culprit: &str) {
    let (disk, calls) = (Disk::new(), Calls::default());
    let first = calls.work("first");
    let runs = flow! { first >> node }.durable(disk.open(), "f");
    let error = fails(runs.start("r", vec![]).await, ErrorKind::Incompatible);
    assert_says(&error, "its gate `Note`");
    assert_says(&error, &format!("`{culprit}` is `repeatable`"));
    fails(
        runs.start("r", vec![]).enqueue().await,
        ErrorKind::Incompatible,
    );
    assert!(calls.names().is_empty() && runs.list().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_gate_under_an_unsaved_sub_flow_is_refused_at_any_depth() {
    assert_refused(Unsaved(Note.boxed()), "node").await;
    assert_refused(Unsaved(for_each(&["x"], Note).boxed()), "node").await;
    assert_refused(for_each(&["x"], Unsaved(Note.boxed())), "Unsaved").await;
}

#[tokio::test]
async fn a_gate_that_an_unsaved_sub_flow_reaches_by_recursion_is_refused() {
    struct Again;
    #[node(checkpoint)]
    impl Again {
        fn prep(trail: &Trail) -> Trail {
            trail.clone()
        }
        fn flow() -> BoxNode<Trail> {
            let detour = Unsaved(Again.boxed());
            flow! { Note >> detour }.boxed()
        }
    }
    assert_refused(flow! { Again }, "detour").await;
}

#[tokio::test]
async fn an_answerer_makes_a_gate_in_an_unsaved_sub_flow_acceptable() {
    let disk = Disk::new();
    let runs = Unsaved(Note.boxed()).durable(disk.open(), "f");
    assert_eq!(
        finished(runs.start("r", vec![]).answer_with(|_| ready("hi")).await),
        ["hi"]
    );
}

#[tokio::test]
async fn a_costly_step_before_a_gate_in_a_nested_flow_runs_once() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (first, inner, last) = (calls.work("first"), refund(&calls), calls.work("last"));
    let runs = flow! { first >> inner >> last }.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    assert_eq!(asked.path, "inner/Approve");
    finished(runs.answer("r", &asked.id, "approved").await);
    assert_eq!(calls.names(), ["first", "quote", "pay", "last"]);
}

#[tokio::test]
async fn two_branches_are_answered_in_either_order() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (left, work, right) = (Note, calls.saved_work("work"), Note);
    let runs = flow! { [left, work, right] }.durable(disk.open(), "f");
    for (id, [one, other]) in [("forwards", [0, 1]), ("backwards", [1, 0])] {
        let asked = questions(runs.start(id, vec![]).await);
        assert_eq!(paths(&asked), ["left", "right"]);
        let answer = |index: usize| runs.answer(id, &asked[index].id, &asked[index].path);
        assert_eq!(question(answer(one).await), asked[other]);
        fails(answer(one).await, ErrorKind::NotAsked);
        assert_eq!(finished(answer(other).await), ["left", "work", "right"]);
    }
    assert_eq!(calls.count("work"), 2);
}

#[tokio::test]
async fn a_refused_branch_asks_again_and_the_other_keeps_its_answer() {
    let (disk, left, right) = (Disk::new(), Note, Note);
    let runs = flow! { [left, right] }.durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    question(runs.answer("r", &asked[1].id, "").await);
    // No branch's `post` runs until all have their answers.
    let error = fails(
        runs.answer("r", &asked[0].id, "l").await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(error.path(), "right");
    assert_eq!(open_questions(&runs, "r").await, asked[1..]);
    assert_eq!(
        finished(runs.answer("r", &asked[1].id, "r").await),
        ["l", "r"]
    );
}

#[tokio::test]
async fn more_items_than_the_concurrency_all_pause_and_go_on_alone() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = for_each(&["x"; 12], refund(&calls)).durable(disk.open(), "f");
    let mut asked = questions(runs.start("r", vec![]).await);
    let expected: Vec<_> = (0..12)
        .map(|item| format!("Each[{item}]/Approve"))
        .collect();
    assert_eq!(paths(&asked), expected);
    let last = asked.remove(5);
    while let Some(next) = asked.pop() {
        let open = questions(runs.answer("r", &next.id, "approved").await);
        assert_eq!(open.len(), asked.len() + 1);
        assert_eq!(calls.count("pay"), 11 - asked.len());
    }
    let mut expected = ["x quote pay"; 12];
    expected[5] = "x quote";
    assert_eq!(
        finished(runs.answer("r", &last.id, "rejected").await),
        expected
    );
    assert_eq!(calls.count("quote"), 12);
}

#[tokio::test]
async fn a_bad_answer_or_a_failure_in_one_item_leaves_the_other_questions_open() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let send = calls.work("send");
    let runs = for_each(&["x", "y"], flow! { Note >> send }).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    fails(
        runs.answer("r", &asked[0].id, "").await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(open_questions(&runs, "r").await, asked);
    calls.fail_once("send");
    fails(runs.answer("r", &asked[0].id, "1").await, ErrorKind::Failed);
    assert_eq!(
        finished(runs.answer("r", &asked[1].id, "2").await),
        ["x 1 send", "y 2 send"]
    );
}

#[tokio::test]
async fn an_answer_follows_its_item_when_items_are_reordered() {
    let (disk, inbox) = (Disk::new(), Inbox::of(&["x", "y", "z"]));
    let runs = Each(inbox.clone(), Note.boxed()).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    questions(runs.answer("r", &asked[1].id, "Y").await);
    inbox.set(&["z", "x", "y"]);
    assert_eq!(
        question(runs.answer("r", &asked[0].id, "X").await).id,
        asked[2].id
    );
    assert_eq!(
        finished(runs.answer("r", &asked[2].id, "Z").await),
        ["z Z", "x X", "y Y"]
    );
}

#[tokio::test]
async fn gates_work_in_sub_flows_of_sub_flows() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (plan, inner) = (calls.work("plan"), for_each(&["1", "2"], refund(&calls)));
    let runs = for_each(&["x", "y"], flow! { plan >> inner }).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    assert_eq!(asked[2].path, "Each[1]/inner[0]/Approve");
    for index in [3, 0, 1] {
        questions(runs.answer("r", &asked[index].id, "approved").await);
    }
    assert_eq!(
        finished(runs.answer("r", &asked[2].id, "rejected").await),
        [
            "x plan 1 quote pay 2 quote pay",
            "y plan 1 quote 2 quote pay"
        ]
    );
    assert_eq!(
        ["plan", "quote", "pay"].map(|name| calls.count(name)),
        [2, 4, 3]
    );
}

#[tokio::test]
async fn gates_work_in_a_recursive_sub_flow() {
    /// Goes one level deeper for each word that is left.
    struct Descend(Calls);
    #[node(batch, checkpoint)]
    impl Descend {
        fn prep(trail: &Trail) -> Option<Trail> {
            (trail.len() > 2).then(|| trail[2..].to_vec())
        }
        fn flow(&self) -> BoxNode<Trail> {
            let (work, deeper) = (self.0.work("work"), Descend(self.0.clone()));
            flow! { work >> deeper >> Note }.boxed()
        }
        fn post(trail: &mut Trail, inner: Vec<Trail>) {
            *trail = inner.concat();
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Descend(calls.clone()).durable(disk.open(), "f");
    let mut result = runs.start("r", trail(&["word"; 6])).await;
    for depth in (0..4).rev() {
        let asked = question(result);
        assert_eq!(
            asked.path,
            format!("Descend[0]/{}Note", "deeper[0]/".repeat(depth))
        );
        result = runs.answer("r", &asked.id, depth.to_string()).await;
    }
    assert_eq!(finished(result), ["3", "2", "1", "0"]);
    assert_eq!(calls.count("work"), 4);
}

#[tokio::test]
async fn the_items_beside_a_refused_answer_come_to_rest_before_the_run_pauses() {
    let calls = Calls::default();
    let (pay, again) = (calls.work("pay"), Note);
    let runs = for_each(&["x", "y"], flow! { Note >> pay >> again }).durable(in_memory(), "notes");
    let asked = questions(runs.start("a", trail(&[])).await);
    let answer = runs.answer("a", &asked[1].id, "fine");
    answer.enqueue().await.unwrap();
    fails(
        runs.answer("a", &asked[0].id, "").await,
        ErrorKind::BadAnswer,
    );
    let asked = open_questions(&runs, "a").await;
    assert_eq!(paths(&asked), ["Each[0]/Note", "Each[1]/again"]);
    assert_eq!(calls.names(), ["pay"]);
}

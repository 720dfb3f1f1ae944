//! Gates that stay open while other work goes on, or that their work has left behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Durable, Error, ErrorKind, Store};

use crate::durable::fixtures::*;

fn numbered(count: usize) -> Inbox {
    let items: Trail = (0..count).map(|n| n.to_string()).collect();
    Inbox::of(&Vec::from_iter(items.iter().map(String::as_str)))
}

#[tokio::test]
async fn gates_that_only_wait_do_not_count_as_steps() {
    let disk = Disk::new();
    let (first, second) = (Note, Note);
    for (name, item) in [
        ("alone", Note.boxed()),
        ("in pairs", flow! { [first, second] }.boxed()),
    ] {
        let runs = Each(numbered(30), item).durable(disk.open(), name);
        let asked = questions(runs.start("r", vec![]).await);
        let left = questions(runs.answer("r", &asked[7].id, "yes").max_steps(2).await);
        assert_eq!(left.len(), asked.len() - 1);
    }
}

#[tokio::test]
async fn each_answer_to_a_batch_runs_one_gate_and_writes_none_of_the_others() {
    struct Counted(Arc<AtomicUsize>);
    #[node(ask)]
    impl Counted {
        fn prep(&self, _: &Trail) -> &'static str {
            self.0.fetch_add(1, SeqCst);
            "Pay?"
        }
        fn post(trail: &mut Trail, answer: String) {
            trail.push(answer);
        }
    }
    let (folder, preps) = (tempfile::tempdir().unwrap(), Arc::<AtomicUsize>::default());
    let path = folder.path().join("runs.db");
    let gate = Counted(Arc::clone(&preps));
    let runs = Each(numbered(40), flow! { gate }.boxed()).durable(Store::open(&path).unwrap(), "f");
    let asked = questions(runs.start("r", vec![]).await);

    let db = rusqlite::Connection::open(&path).unwrap();
    db.execute_batch(
        "CREATE TABLE writes (one);
         CREATE TRIGGER added AFTER INSERT ON gates BEGIN INSERT INTO writes VALUES (1); END;
         CREATE TRIGGER changed AFTER UPDATE ON gates BEGIN INSERT INTO writes VALUES (1); END;",
    )
    .unwrap();
    for (number, question) in asked[..39].iter().enumerate() {
        let left = questions(runs.answer("r", &question.id, "yes").await);
        assert_eq!(left, asked[number + 1..]);
    }
    assert_eq!(
        finished(runs.answer("r", &asked[39].id, "yes").await).len(),
        40
    );
    let writes: u32 = db
        .query_row("SELECT count(*) FROM writes", [], |row| row.get(0))
        .unwrap();
    assert_eq!((preps.load(SeqCst), writes), (80, 40));
}

#[tokio::test]
async fn answers_that_come_from_elsewhere_while_a_worker_takes_others_all_reach_their_items() {
    let disk = Disk::new();
    let open = || Each(numbered(60), flow! { Note }.boxed()).durable(disk.open(), "f");
    let (runs, elsewhere) = (open(), open());
    let asked = questions(runs.start("r", vec![]).await);
    let answer = async |runs: &Durable<Trail>, id: &str, number: usize| {
        (runs.answer("r", id, format!("answer {number}")).enqueue()).await
    };
    let worker = tokio::spawn(runs.worker().run());
    for (number, question) in asked.iter().enumerate() {
        answer(&elsewhere, &question.id, number).await.unwrap();
        fails(answer(&runs, &question.id, 0).await, ErrorKind::NotAsked);
    }
    let taken = finished(runs.wait("r").await);
    worker.abort();

    let asked = questions(runs.start("alone", vec![]).await);
    for (number, question) in asked.iter().enumerate() {
        let answered = runs.answer("alone", &question.id, format!("answer {number}"));
        answered.await.unwrap();
    }
    assert_eq!(taken, runs.state("alone").await.unwrap());
    assert!(taken[59].contains("answer 59"), "{taken:?}");
}

#[tokio::test]
async fn an_answer_to_a_run_that_is_queued_already_reads_none_of_its_other_work() {
    let disk = Disk::sqlite();
    let runs = Each(numbered(3), flow! { Note }.boxed()).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    let db = rusqlite::Connection::open(disk.path()).unwrap();
    let toggle_damage = || {
        let others = "UPDATE gates SET checksum = ~checksum WHERE question_id = ?";
        assert_eq!(db.execute(others, [&asked[2].id]), Ok(1));
        assert!(
            db.execute("UPDATE pieces SET checksum = ~checksum", [])
                .unwrap()
                > 0
        );
    };
    let answer = |number: usize| runs.answer("r", &asked[number].id, "yes").enqueue();
    toggle_damage();
    fails(answer(0).await, ErrorKind::Store);
    toggle_damage();
    answer(0).await.unwrap();
    toggle_damage();
    answer(1).await.unwrap();
    toggle_damage();
    assert_eq!(question(runs.resume("r").await), asked[2]);
}

struct Kept(BoxNode<Trail>);

#[node(checkpoint, keep_going)]
impl Kept {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> BoxNode<Trail> {
        self.0.clone()
    }

    fn post(_: &mut Trail, _: Result<Trail, Error>) {}
}

struct Rescued(BoxNode<Trail>);

#[node(checkpoint)]
impl Rescued {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> BoxNode<Trail> {
        self.0.clone()
    }

    fn fallback(_: Error) {}
}

/// Fails after its siblings have had time to ask.
struct FailsLate;

#[node(checkpoint)]
impl FailsLate {
    async fn exec() -> Result<(), &'static str> {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        Err("down")
    }
}

#[tokio::test]
async fn the_questions_of_work_that_has_failed_are_withdrawn() {
    let disk = Disk::new();
    let beside = || flow! { [Note, FailsLate] }.boxed();
    let nested = || {
        let each = for_each(&["x", "y"], Note);
        flow! { [each, FailsLate] }.boxed()
    };
    let cases = [
        Kept(beside()).boxed(),
        Kept(nested()).boxed(),
        Rescued(beside()).boxed(),
        Rescued(nested()).boxed(),
    ];
    for (number, work) in cases.into_iter().enumerate() {
        let runs = flow! { work >> Approve; Approve - _ >> return }
            .durable(disk.open(), number.to_string());
        let asked = question(runs.start("r", vec![]).await);
        assert_eq!(asked.path, "Approve");
        assert_eq!(open_questions(&runs, "r").await, [asked]);
    }
}

#[tokio::test]
async fn a_saved_question_takes_no_answer_once_its_work_has_failed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (inbox, risky) = (Inbox::of(&["x", "y"]), calls.work("risky"));
    let work = Kept(Each(inbox, flow! { Note >> risky }.boxed()).boxed());
    let runs = flow! { [work, Note] }.durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    let id_at = |path| &asked.iter().find(|asked| asked.path == path).unwrap().id;

    calls.fail_once("risky");
    let left = question(runs.answer("r", id_at("work/Each[0]/Note"), "yes").await);
    assert_eq!(left.path, "Note");
    fails(
        runs.answer("r", id_at("work/Each[1]/Note"), "yes").await,
        ErrorKind::NotAsked,
    );
}

#[tokio::test]
async fn a_node_nested_in_one_of_its_own_type_and_name_is_no_recursion() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (plain, sub) = (calls.work("plain"), Rescued(calls.work("inner").boxed()));
    let sub = Rescued(flow! { [plain, sub] >> Note }.boxed());
    let flow = flow! { sub };
    assert!(!flow.mermaid().contains("recursive"));
    let asked = question(flow.durable(disk.open(), "f").start("r", vec![]).await);
    assert_eq!(asked.path, "sub/Note");
}

//! Each flow here has one fault that users really write.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use pocketflow::prelude::*;
use pocketflow::{Error, Rehearsal, Report};
use serde::{Deserialize, Serialize};

#[track_caller]
fn assert_fault(report: Result<Report, Error>, path: &str, words: &[&str]) {
    let report = report.unwrap();
    println!("{report}");
    let [fault] = report.faults() else {
        panic!("expected one fault: {report}")
    };
    assert_eq!(fault.path, path, "{report}");
    for words in words {
        assert!(fault.message.contains(words), "no {words:?} in: {report}");
    }
}

fn nanos() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos()
}

#[derive(Default, Serialize, Deserialize)]
struct Job {
    #[serde(skip)]
    token: Option<String>,
    reply: String,
    total: u32,
}

fn log_in(job: &mut Job) {
    job.token = Some("t".into());
}

fn rest(_: &mut Job) {}

#[test]
fn a_skipped_field_that_changes_the_result() {
    fn call(job: &mut Job) {
        job.reply = format!("with {:?}", job.token);
    }
    let report = Rehearsal::new(|| flow! { rest >> log_in >> call }, Job::default());
    let words = ["`state.reply`", "with None", "#[serde(skip)]"];
    assert_fault(report.blocking(), "log_in", &words);
}

#[test]
fn a_skipped_field_that_is_unwrapped() {
    fn call(job: &mut Job) {
        job.reply = job.token.clone().expect("a token");
    }
    let report = Rehearsal::new(|| flow! { log_in >> call }, Job::default());
    let words = ["panics at `call`", "a token", "#[serde(skip)]"];
    assert_fault(report.blocking(), "log_in", &words);
}

#[test]
fn a_skipped_field_that_picks_the_edge() {
    #[derive(Action)]
    enum Access {
        Granted,
        Denied,
    }
    fn check(job: &mut Job) -> Access {
        job.token
            .as_ref()
            .map_or(Access::Denied, |_| Access::Granted)
    }
    let flow = || flow! { log_in >> check; check - "granted" >> return Access::Granted; check - "denied" >> return Access::Denied };
    let report = Rehearsal::new(flow, Job::default());
    let words = [
        "finishes with \"denied\"",
        "otherwise finishes with \"granted\"",
    ];
    assert_fault(report.blocking(), "log_in", &words);
}

#[test]
fn a_skipped_field_of_the_first_state() {
    fn call(job: &mut Job) {
        job.reply = format!("with {:?}", job.token);
    }
    let mut job = Job::default();
    log_in(&mut job);
    let report = Rehearsal::new(|| flow! { call }, job);
    assert_fault(report.blocking(), "", &["first state", "`state.reply`"]);
}

#[derive(Action)]
enum Round {
    Again,
    Done,
}

#[test]
fn a_count_in_the_nodes_own_field() {
    #[derive(Default)]
    struct Draft(AtomicU32);
    #[node]
    impl Draft {
        fn post(&self, job: &mut Job) -> Round {
            job.total += 1;
            match self.0.fetch_add(1, Ordering::SeqCst) {
                2 => Round::Done,
                _ => Round::Again,
            }
        }
    }
    let flow = || {
        let draft = Draft::default();
        flow! { draft - "again" >> draft }
    };
    let report = Rehearsal::new(flow, Job::default());
    let words = ["`state.total` is 4 in place of 3", "a node's own fields"];
    assert_fault(report.blocking(), "draft", &words);
}

#[test]
fn data_that_two_nodes_share_beside_the_state() {
    let flow = || {
        let written = Arc::new(Mutex::new(String::new()));
        let read = written.clone();
        let fetch = move |_: &mut Job| *written.lock().unwrap() = "page".into();
        let quote = move |job: &mut Job| job.reply = read.lock().unwrap().clone();
        flow! { fetch >> quote }
    };
    let report = Rehearsal::new(flow, Job::default());
    assert_fault(report.blocking(), "fetch", &["`state.reply`", "not saved"]);
}

/// What outlives a crash, such as a bank's ledger. Each run has its own account.
#[derive(Clone, Default)]
struct Bank(Arc<Mutex<HashMap<String, Vec<String>>>>);

impl Bank {
    /// Charges once for each key, and gives the number of charges.
    fn charge(&self, key: String, cx: &NodeContext) -> u32 {
        let mut accounts = self.0.lock().unwrap();
        let charges = accounts.entry(cx.run_id().unwrap().into()).or_default();
        if !charges.contains(&key) {
            charges.push(key);
        }
        charges.len() as u32
    }
}

#[test]
fn an_effect_in_post() {
    struct Charge(Bank);
    #[node]
    impl Charge {
        fn post(&self, job: &mut Job, cx: &NodeContext) {
            job.total = self.0.charge(nanos().to_string(), cx);
        }
    }
    let bank = Bank::default();
    let flow = || {
        let charge = Charge(bank.clone());
        flow! { rest >> charge }
    };
    let report = Rehearsal::new(flow, Job::default());
    let words = ["before `charge` is saved", "is 2 in place of 1", "`post`"];
    assert_fault(report.blocking(), "charge", &words);
}

#[test]
fn an_idempotency_key_that_is_made_anew() {
    struct Charge(Bank, bool);
    #[node]
    impl Charge {
        fn exec(&self, cx: &NodeContext) -> u32 {
            let key = if self.1 {
                cx.key()
            } else {
                nanos().to_string()
            };
            self.0.charge(key, cx)
        }
        fn post(job: &mut Job, charges: u32) {
            job.total = charges;
        }
    }
    let bank = Bank::default();
    let rehearse =
        |has_key| Rehearsal::new(|| Charge(bank.clone(), has_key), Job::default()).blocking();
    assert_fault(rehearse(false), "Charge", &["`state.total`", "`cx.key()`"]);
    assert_eq!(rehearse(true).unwrap().faults(), []);
}

#[test]
fn repeatable_items_that_hold_the_time() {
    struct Send;
    #[node(batch)]
    impl Send {
        fn prep(_: &u32) -> Vec<String> {
            vec![nanos().to_string()]
        }
        fn exec(_: &str, cx: &NodeContext) {
            cx.key();
        }
    }
    struct Notify;
    #[node(repeatable)]
    impl Notify {
        fn prep(job: &Job) -> u32 {
            job.total
        }
        fn flow() -> impl Node<u32> {
            Send
        }
    }
    let report = Rehearsal::new(|| flow! { rest >> Notify }, Job::default());
    assert_fault(
        report.blocking(),
        "Notify",
        &["`Notify/Send` under two keys"],
    );
}

struct Approve(fn(&Job) -> String);

#[node(ask)]
impl Approve {
    fn prep(&self, job: &Job) -> BTreeMap<&'static str, String> {
        [("title", "Refund?".into()), ("note", (self.0)(job))].into()
    }
    fn post(job: &mut Job, is_approved: bool) {
        job.total += u32::from(is_approved);
    }
}

fn rehearse_question(note: fn(&Job) -> String) -> Result<Report, Error> {
    let flow = || {
        let approve = Approve(note);
        flow! { log_in >> approve }
    };
    let rehearsal = Rehearsal::new(flow, Job::default());
    rehearsal.answer_with(|_| async { true }).blocking()
}

#[test]
fn a_question_that_holds_a_random_id() {
    let report = rehearse_question(|_| format!("{:x}", nanos()));
    assert_fault(report, "approve", &["`question.note`", "no random id"]);
}

#[test]
fn a_question_that_holds_the_time_in_seconds() {
    let report = rehearse_question(|_| (nanos() / 1_000_000_000).to_string());
    assert_fault(report, "approve", &["`question.note`", "no clock"]);
}

#[test]
fn a_question_that_holds_a_skipped_field() {
    let report = rehearse_question(|job| format!("{:?}", job.token));
    assert_fault(report, "approve", &["`question.note`", "what is saved"]);
}

#[test]
fn a_field_that_is_left_out_when_empty_and_has_no_default() {
    #[derive(Serialize, Deserialize)]
    struct Queue {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        todo: Vec<u32>,
    }
    let take = |queue: &mut Queue| queue.todo.clear();
    let report = |_: &mut Queue| {};
    let report = Rehearsal::new(|| flow! { take >> report }, Queue { todo: vec![1] });
    assert_fault(
        report.blocking(),
        "take",
        &["could not be read back", "missing field `todo`"],
    );
}

#[test]
fn an_untagged_enum_that_reads_back_as_another_variant() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Reply {
        Text(String),
        Refusal(String),
    }
    type Chat = (Option<Reply>, bool);
    let ask = |chat: &mut Chat| chat.0 = Some(Reply::Refusal("no".into()));
    let judge = |chat: &mut Chat| chat.1 = matches!(chat.0, Some(Reply::Refusal(_)));
    let report = Rehearsal::new(|| flow! { ask >> judge }, (None, false));
    assert_fault(
        report.blocking(),
        "ask",
        &["`state[1]` is false", "reads back otherwise"],
    );
}

#[test]
fn a_number_that_json_cannot_hold() {
    let average = |score: &mut f64| *score /= 0.0;
    let report = Rehearsal::new(|| flow! { average }, 0.0);
    assert_fault(report.blocking(), "average", &["With no crash", "NaN"]);
}

#[derive(Serialize, Deserialize)]
struct Page {
    #[serde(skip)]
    words: u32,
}

#[test]
fn an_items_result_with_a_skipped_field() {
    struct Count;
    #[node(batch)]
    impl Count {
        fn prep(_: &Job) -> [u32; 2] {
            [10, 20]
        }
        fn exec(words: &u32) -> Page {
            Page { words: *words }
        }
        fn post(job: &mut Job, pages: Vec<Page>) {
            job.total = pages.iter().map(|page| page.words).sum();
        }
    }
    let report = Rehearsal::new(|| Count, Job::default());
    assert_fault(report.blocking(), "Count[0]", &["is 20 in place of 30"]);
}

#[test]
fn edge_data_with_a_skipped_field() {
    #[derive(Action, Serialize, Deserialize)]
    enum Next {
        Read(Page),
    }
    fn pick(_: &mut Job) -> Next {
        Next::Read(Page { words: 7 })
    }
    fn read(job: &mut Job, page: Page) {
        job.total = page.words;
    }
    let report = Rehearsal::new(|| flow! { pick - "read" >> read }, Job::default());
    assert_fault(report.blocking(), "pick", &["is 0 in place of 7"]);
}

struct Fetch;

#[node]
impl Fetch {
    fn exec() -> Result<String, String> {
        Ok("page".into())
    }
    fn post(job: &mut Job, page: String) {
        job.reply = page;
    }
}

#[test]
fn an_error_handler_that_counts_on_the_failed_steps_result() {
    fn apologise(job: &mut Job, _: Error) {
        job.reply = job.reply[..3].into();
    }
    let report = Rehearsal::new(|| flow! { Fetch - Err >> apologise }, Job::default());
    assert_fault(
        report.blocking(),
        "apologise",
        &["If `Fetch` fails", "panics"],
    );
}

#[test]
fn a_fault_on_an_edge_that_only_a_failure_takes() {
    fn log_in_again(job: &mut Job, _: Error) {
        log_in(job);
    }
    fn call(job: &mut Job) {
        job.reply = format!("with {:?}", job.token);
    }
    let flow = || flow! { Fetch - Err >> log_in_again >> call };
    let words = ["If `Fetch` fails, then after a crash", "`state.reply`"];
    assert_fault(
        Rehearsal::new(flow, Job::default()).blocking(),
        "log_in_again",
        &words,
    );
}

#[test]
fn a_deadline_that_is_taken_never_to_pass() {
    struct Review;
    #[node(ask, deadline = "2d")]
    impl Review {
        fn prep(_: &Job) -> &'static str {
            "Publish?"
        }
        fn post(job: &mut Job, answer: Option<String>) {
            job.reply = answer.expect("an answer");
        }
    }
    let report = Rehearsal::new(|| Review, Job::default()).answer_with(|_| async { "yes" });
    assert_fault(
        report.blocking(),
        "Review",
        &["the deadline of `Review` passes", "panics"],
    );
}

#[test]
fn a_fault_inside_a_sub_flow_of_a_batch() {
    fn call(job: &mut Job) {
        job.total = u32::from(job.token.is_some());
    }
    struct Each;
    #[node(batch)]
    impl Each {
        fn prep(_: &Job) -> [Job; 2] {
            Default::default()
        }
        fn flow() -> impl Node<Job> {
            flow! { log_in >> call }
        }
        fn post(job: &mut Job, items: Vec<Job>) {
            job.total = items.iter().map(|item| item.total).sum();
        }
    }
    let report = Rehearsal::new(|| Each, Job::default());
    assert_fault(report.blocking(), "Each[0]/log_in", &["is 1 in place of 2"]);
}

#[tokio::test]
async fn an_effect_that_is_read_back_shows_once_each_run_finds_the_same_world() {
    let stock = std::sync::Arc::new(std::sync::Mutex::new(0_u32));
    let build = || {
        let stock = stock.clone();
        let restock = move |seen: &mut u32| {
            let mut stock = stock.lock().unwrap();
            *stock += 1;
            *seen = *stock;
        };
        flow! { restock }
    };
    let rehearsal = Rehearsal::new(build, 0).before_each_run(|| *stock.lock().unwrap() = 0);
    let report = rehearsal.await.unwrap();
    let [fault] = report.faults() else {
        panic!("{report}");
    };
    assert_eq!(fault.path, "restock");
    assert!(fault.message.contains("is 2 in place of 1"), "{report}");
}

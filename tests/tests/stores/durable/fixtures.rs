use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Durable, Error, ErrorKind, Outcome, Question, Status};
pub use pocketflow_tests::{Disk, in_memory};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore};

/// The state of most flows here: a word for each thing that was done.
pub type Trail = Vec<String>;

pub fn trail(words: &[&str]) -> Trail {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The paid work that was done, which outlives runs as the outside world does.
#[derive(Clone, Default)]
pub struct Calls {
    made: Arc<Mutex<Vec<(String, String)>>>,
    failures: Arc<Mutex<Vec<String>>>,
}

impl Calls {
    pub fn call(&self, name: &str, cx: &NodeContext) -> Result<String, String> {
        self.made.lock().unwrap().push((name.to_owned(), cx.key()));
        let mut failures = self.failures.lock().unwrap();
        match failures.iter().position(|failure| failure == name) {
            Some(index) => Err(format!("{} is down", failures.remove(index))),
            None => Ok(name.to_owned()),
        }
    }

    pub fn fail_once(&self, name: &str) {
        self.failures.lock().unwrap().push(name.to_owned());
    }

    pub fn names(&self) -> Vec<String> {
        let made = self.made.lock().unwrap();
        made.iter().map(|call| call.0.clone()).collect()
    }

    pub fn keys(&self, name: &str) -> Vec<String> {
        let made = self.made.lock().unwrap();
        let calls = made.iter().filter(|call| call.0 == name);
        calls.map(|call| call.1.clone()).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.keys(name).len()
    }

    pub fn work(&self, name: &'static str) -> Work {
        Work(self.clone(), name)
    }

    pub fn saved_work(&self, name: &'static str) -> SavedWork {
        SavedWork(self.clone(), name)
    }
}

pub struct Work(Calls, &'static str);

#[node]
impl Work {
    fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call(self.1, cx)
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

pub struct SavedWork(Calls, &'static str);

#[node(checkpoint)]
impl SavedWork {
    fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call(self.1, cx)
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

/// Items from outside the state, so that they can change between two drivers.
#[derive(Clone)]
pub struct Inbox(Arc<Mutex<Trail>>);

impl Inbox {
    pub fn of(items: &[&str]) -> Self {
        Self(Arc::new(Mutex::new(trail(items))))
    }

    pub fn set(&self, items: &[&str]) {
        *self.0.lock().unwrap() = trail(items);
    }

    pub fn items(&self) -> Trail {
        self.0.lock().unwrap().clone()
    }
}

/// Makes a call for each item, and saves each result.
pub struct Shout(pub Calls, pub Inbox);

#[node(batch, checkpoint)]
impl Shout {
    fn prep(&self, _: &Trail) -> Trail {
        self.1.items()
    }

    fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        Ok(self.0.call(item, cx)?.to_uppercase())
    }

    fn post(trail: &mut Trail, words: Vec<String>) {
        trail.extend(words);
    }
}

/// Runs a saved sub-flow for each item, on a trail that begins with the item.
pub struct Each(pub Inbox, pub BoxNode<Trail>);

pub fn for_each(items: &[&str], flow: impl Node<Trail> + 'static) -> Each {
    Each(Inbox::of(items), flow.boxed())
}

#[node(batch, checkpoint, concurrency = 4)]
impl Each {
    fn prep(&self, _: &Trail) -> Vec<Trail> {
        self.0.items().into_iter().map(|item| vec![item]).collect()
    }

    fn flow(&self) -> BoxNode<Trail> {
        self.1.clone()
    }

    fn post(trail: &mut Trail, trails: Vec<Trail>) {
        trail.extend(trails.iter().map(|words| words.join(" ")));
    }
}

#[derive(Action, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approved,
    Rejected,
}

pub struct Approve;

#[node(ask)]
impl Approve {
    fn prep(_: &Trail) -> &'static str {
        "Pay?"
    }

    fn post(_: &mut Trail, decision: Decision) -> Decision {
        decision
    }
}

/// Shows the trail and adds the answer to it. An empty answer is added too, and then refused.
pub struct Note;

#[node(ask)]
impl Note {
    fn prep(trail: &Trail) -> String {
        trail.join(" ")
    }

    fn post(trail: &mut Trail, note: String) -> Result<(), &'static str> {
        let is_empty = note.is_empty();
        trail.push(note);
        if is_empty {
            Err("a note needs words")
        } else {
            Ok(())
        }
    }
}

pub fn refund(calls: &Calls) -> impl Node<Trail> + use<> {
    let (quote, pay) = (calls.work("quote"), calls.work("pay"));
    flow! { quote >> Approve; Approve - "approved" >> pay; Approve - "rejected" >> return }
}

pub fn three_steps(calls: &Calls) -> impl Node<Trail> + use<> {
    let (a, b, c) = (calls.work("a"), calls.work("b"), calls.work("c"));
    flow! { a >> b >> c }
}

/// A step that stays in flight until the test lets it go.
#[derive(Clone)]
pub struct Hold {
    calls: Calls,
    entered: Arc<Notify>,
    exit: Arc<Semaphore>,
}

#[node]
impl Hold {
    async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        let word = self.calls.call("hold", cx);
        self.entered.notify_one();
        let _ = self.exit.acquire().await;
        word
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

impl Hold {
    pub fn new(calls: &Calls) -> Self {
        Self {
            calls: calls.clone(),
            entered: Arc::default(),
            exit: Arc::new(Semaphore::new(0)),
        }
    }

    pub async fn pass(&self, cx: &NodeContext) -> Result<String, String> {
        self.exec(cx).await
    }

    pub async fn entered(&self) {
        self.entered.notified().await;
    }

    pub fn release(&self) {
        self.exit.close();
    }

    /// `a >> hold >> b`
    pub fn between_steps(&self) -> impl Node<Trail> + use<> {
        let (a, hold, b) = (self.calls.work("a"), self.clone(), self.calls.work("b"));
        flow! { a >> hold >> b }
    }
}

#[track_caller]
pub fn finished<S: Debug, A: Debug>(result: Result<Outcome<S, A>, Error>) -> S {
    match result {
        Ok(Outcome::Finished { state, .. }) => state,
        other => panic!("the run did not finish: {other:?}"),
    }
}

#[track_caller]
pub fn questions<S: Debug, A: Debug>(result: Result<Outcome<S, A>, Error>) -> Vec<Question> {
    match result {
        Ok(Outcome::Paused { questions, .. }) => questions,
        other => panic!("the run did not pause: {other:?}"),
    }
}

#[track_caller]
pub fn question<S: Debug, A: Debug>(result: Result<Outcome<S, A>, Error>) -> Question {
    let [question] = questions(result).try_into().expect("one question");
    question
}

#[track_caller]
pub fn fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error
}

#[track_caller]
pub fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

pub async fn open_questions<S: Send + 'static>(runs: &Durable<S>, id: &str) -> Vec<Question> {
    match runs.status(id).await.unwrap() {
        Status::Paused { questions, .. } => questions,
        other => panic!("the run is not paused: {other:?}"),
    }
}

/// Each saved step as its number, path and action.
pub async fn steps<S: Send + 'static>(runs: &Durable<S>, id: &str) -> Vec<String> {
    let history = runs.history(id).await.unwrap().into_iter();
    history
        .map(|step| format!("{} {} {}", step.number, step.path, step.action))
        .collect()
}

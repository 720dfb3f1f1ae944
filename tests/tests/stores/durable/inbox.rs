//! What a run has accepted is used once, or shows in its inbox.

use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, Status};
use serde_json::{Value, json};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// Each message as its name, its value and any refusal.
async fn inbox(runs: &Durable<Trail>, id: &str) -> Value {
    let inbox = runs.info(id).await.unwrap().inbox.into_iter();
    Value::from_iter(inbox.map(|message| json!([message.name, message.value, message.refusal])))
}

async fn is_paused(runs: &Durable<Trail>, id: &str) -> bool {
    matches!(runs.status(id).await.unwrap(), Status::Paused { .. })
}

fn begin(_: &mut Trail) {}

fn note_error(trail: &mut Trail, error: Error) {
    trail.push(error.path().to_owned());
}

/// Takes a number under the name under which `Parcel` takes a word.
struct Count;

#[node(signal = "parcel")]
impl Count {
    fn post(trail: &mut Trail, count: u32) {
        trail.push(count.to_string());
    }
}

struct Letter;

#[node(signal = "letter")]
impl Letter {
    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

/// Fails once the test lets it go.
struct FailsLate(Hold);

#[node(checkpoint)]
impl FailsLate {
    async fn exec(&self, cx: &NodeContext) -> Result<(), String> {
        self.0.pass(cx).await.and(Err("down".to_owned()))
    }
}

#[tokio::test]
async fn a_signal_that_post_refuses_is_set_aside_and_its_key_is_free_again() {
    let runs = flow! { Parcel - Err >> note_error }.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    runs.send("a", "parcel", "").once("hook").await.unwrap();
    assert_eq!(inbox(&runs, "a").await, json!([["parcel", "", null]]));
    let error = fails(runs.resume("a").await, ErrorKind::BadAnswer);
    assert_says(&error, "no word");
    assert!(is_paused(&runs, "a").await);

    runs.send("a", "parcel", "box").once("hook").await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["box"]);
    assert_eq!(
        inbox(&runs, "a").await,
        json!([["parcel", "", error.to_string()]])
    );
}

#[tokio::test]
async fn a_worker_goes_past_refused_signals_and_the_newest_hundred_show() {
    let runs = Parcel.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    for word in [""; 103].into_iter().chain(["box", "late"]) {
        runs.send("a", "parcel", word).await.unwrap();
    }
    let _worker = Working::on(&runs);
    assert_eq!(finished(runs.wait("a").await), ["box"]);
    let found = runs.find().await.unwrap().remove(0).inbox;
    let (last, refused) = found.split_last().unwrap();
    assert_eq!((refused.len(), &last.value), (99, &json!("late")));
    assert!(last.refusal.is_none() && refused.iter().all(|it| it.refusal.is_some()));
}

#[tokio::test]
async fn a_signal_that_an_abandoned_step_has_taken_goes_back_to_its_place() {
    let calls = Calls::default();
    let (reserve, inner) = (calls.saved_work("reserve"), calls.saved_work("reserve"));
    let beside = flow! { begin >> [Parcel, reserve]; [Parcel, reserve] - Err >> begin };
    let item = for_each(&["item"], flow! { [Parcel, inner] });
    let inside = flow! { begin >> item; item - Err >> begin };
    for (flow, words) in [
        (beside.boxed(), trail(&["first", "reserve"])),
        (inside.boxed(), trail(&["item first reserve"])),
    ] {
        let runs = flow.durable(in_memory(), "post");
        runs.start("a", trail(&[])).enqueue().await.unwrap();
        runs.send("a", "parcel", "first").once("1").await.unwrap();
        runs.send("a", "parcel", "second").await.unwrap();
        calls.fail_once("reserve");
        assert_eq!(finished(runs.resume("a").await), words);
        runs.send("a", "parcel", "first").once("1").await.unwrap();
        assert_eq!(inbox(&runs, "a").await, json!([["parcel", "second", null]]));
    }
}

#[tokio::test]
async fn an_answer_that_comes_as_its_step_is_abandoned_is_set_aside() {
    let hold = Hold::new(&Calls::default());
    let slow = FailsLate(hold.clone());
    let runs = flow! { [Note, slow] - Err >> note_error }.durable(in_memory(), "f");
    let run = tokio::spawn(runs.start("a", trail(&[])));
    hold.entered().await;
    let asked = runs.info("a").await.unwrap().questions.remove(0);
    runs.answer("a", asked.id, "yes").enqueue().await.unwrap();
    assert_eq!(inbox(&runs, "a").await, json!([["Note", "yes", null]]));
    hold.release();
    assert_eq!(finished(run.await.unwrap()), ["slow"]);
    let reason = "its question was withdrawn before the answer was used";
    assert_eq!(inbox(&runs, "a").await, json!([["Note", "yes", reason]]));
}

#[tokio::test]
async fn a_late_signal_shows_after_the_run_has_ended() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = ParcelSoon.durable(clock.open(&disk), "post");
    waits(runs.start("a", trail(&[])).await);
    clock.advance(3 * HOUR);
    runs.send("a", "parcel", "box").await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["missed"]);
    assert_eq!(inbox(&runs, "a").await, json!([["parcel", "box", null]]));
    assert_eq!(runs.info("a").await.unwrap().inbox[0].sent, clock.now());
}

#[tokio::test]
async fn enqueued_answers_that_are_refused_or_outdated_show_with_their_reasons() {
    let disk = Disk::new();
    let runs = flow! { Note }.durable(disk.open(), "f");
    let asked = question(runs.start("a", trail(&[])).await);
    runs.answer("a", &asked.id, "").enqueue().await.unwrap();
    let refused = fails(runs.resume("a").await, ErrorKind::BadAnswer).to_string();
    runs.update("a", |trail| trail.push("new".into()))
        .await
        .unwrap();
    runs.answer("a", &asked.id, "yes").enqueue().await.unwrap();
    let outdated = fails(runs.resume("a").await, ErrorKind::BadAnswer).to_string();
    assert_eq!(open_questions(&runs, "a").await[0].value, "new");

    let confirm = Note;
    let renamed = flow! { confirm }
        .durable(disk.open(), "f")
        .renamed("Note", "confirm");
    assert_eq!(
        inbox(&renamed, "a").await,
        json!([["confirm", "", refused], ["confirm", "yes", outdated]])
    );
}

#[tokio::test]
async fn a_signal_that_one_wait_cannot_read_stays_for_one_that_can() {
    let runs = flow! { Count >> Parcel }.durable(in_memory(), "post");
    // The second has more signals, and larger ones, than a store reads at once.
    for (id, count, word) in [("a", 1, "box".to_owned()), ("b", 40, "x".repeat(3000))] {
        waits(runs.start(id, trail(&[])).await);
        for _ in 0..count {
            runs.send(id, "parcel", &word).await.unwrap();
        }
        waits(runs.resume(id).await);
        assert!(is_paused(&runs, id).await);
        runs.send(id, "parcel", 7).await.unwrap();
        assert_eq!(finished(runs.resume(id).await), ["7", &word]);
        assert_eq!(runs.info(id).await.unwrap().inbox.len(), count - 1);
    }
}

#[tokio::test]
async fn waits_side_by_side_each_get_the_signal_that_they_can_read() {
    let runs = flow! { [Count, Parcel] }.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    runs.send("a", "parcel", "box").await.unwrap();
    waits(runs.resume("a").await);
    runs.send("a", "parcel", 7).await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["7", "box"]);
}

#[tokio::test]
async fn a_signal_that_only_a_new_build_can_read_waits_for_that_build() {
    let (disk, old, new) = (Disk::new(), Count, Parcel);
    let old = {
        let wait = old;
        flow! { wait }
    }
    .durable(disk.open(), "post");
    let new = {
        let wait = new;
        flow! { wait }
    }
    .durable(disk.open(), "post");
    // A large value is read only by the wait itself.
    for (id, word) in [("small", "box".to_owned()), ("large", "x".repeat(3000))] {
        waits(old.start(id, trail(&[])).await);
        new.send(id, "parcel", &word).once("hook").await.unwrap();
        for _ in 0..2 {
            let error = fails(old.resume(id).await, ErrorKind::Incompatible);
            assert_says(&error, "cannot read the signal \"parcel\"");
        }
        assert_eq!(old.status(id).await.unwrap(), Status::Ready);
        assert_eq!(old.check().await.unwrap()[0].0, id);
        assert!(new.check().await.unwrap().is_empty());
        assert_eq!(finished(new.resume(id).await), [word]);
    }
}

#[tokio::test]
async fn a_wait_whose_signal_is_renamed_goes_on_with_the_new_name() {
    let (disk, hold) = (Disk::new(), Hold::new(&Calls::default()));
    let old = {
        let (wait, hold) = (Parcel, hold.clone());
        flow! { hold >> wait }
    };
    let new = {
        let (wait, hold) = (Letter, hold.clone());
        flow! { hold >> wait }
    };
    let (old, new) = (old.durable(disk.open(), "f"), new.durable(disk.open(), "f"));

    let run = tokio::spawn(old.start("running", trail(&[])));
    hold.entered().await;
    new.send("running", "letter", "hello").await.unwrap();
    hold.release();
    assert_says(
        &fails(run.await.unwrap(), ErrorKind::Incompatible),
        "\"letter\"",
    );
    waits(old.start("paused", trail(&[])).await);
    new.send("paused", "letter", "hello").await.unwrap();

    assert_eq!(old.check().await.unwrap().len(), 2);
    for id in ["running", "paused"] {
        assert_eq!(new.status(id).await.unwrap(), Status::Ready);
        assert_eq!(finished(new.resume(id).await), ["hold", "hello"]);
    }
}

#[tokio::test]
async fn no_clock_undoes_a_wake_and_a_queued_signal_still_counts() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { Nap >> ParcelSoon }.durable(clock.open(&disk), "post");
    waits(runs.start("a", trail(&[])).await);
    runs.wake("a").await.unwrap();
    clock.set_back(12 * HOUR);
    assert_eq!(waits(runs.resume("a").await).1, ["parcel"]);
    runs.send("a", "parcel", "box").await.unwrap();
    clock.advance(HOUR);
    runs.wake("a").await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["woke", "box"]);
}

#[tokio::test]
async fn a_fork_has_the_keys_of_the_signals_that_were_used_up_to_its_step() {
    let runs = flow! { Parcel - _ >> Parcel }.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    let deliver = async |id: &str, words: &[&str]| {
        for word in words {
            runs.send(id, "parcel", word).once(word).await.unwrap();
        }
    };
    deliver("a", &["one", "two"]).await;
    waits(runs.resume("a").await);
    deliver("a", &["three"]).await;
    for (id, step, fork) in [("a", 0, "b"), ("a", 1, "c"), ("a", 2, "d"), ("d", 2, "e")] {
        runs.fork(id, step, fork).await.unwrap();
        deliver(fork, &["one", "two", "three"]).await;
        waits(runs.resume(fork).await);
        assert_eq!(runs.state(fork).await.unwrap(), ["one", "two", "three"]);
    }
}

#[tokio::test]
async fn a_fork_from_an_edit_lacks_the_keys_that_the_step_in_flight_has_used() {
    let runs = for_each(&["item"], flow! { Parcel >> Letter }).durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    runs.send("a", "parcel", "box").once("hook").await.unwrap();
    waits(runs.resume("a").await);
    runs.update("a", |_| {}).await.unwrap();
    runs.fork("a", 1, "b").await.unwrap();
    runs.send("b", "parcel", "box").once("hook").await.unwrap();
    assert_eq!(waits(runs.resume("b").await).1, ["letter"]);
}

#[tokio::test]
async fn a_cancel_or_a_wake_can_insist_that_the_run_is_as_it_was_read() {
    let runs = flow! { Hurry >> Nap >> Parcel }.durable(in_memory(), "f");
    let asked = question(runs.start("a", trail(&[])).await);
    let unanswered = runs.info("a").await.unwrap();
    runs.answer("a", asked.id, "yes").enqueue().await.unwrap();
    fails(
        runs.cancel("a").if_unchanged(&unanswered).await,
        ErrorKind::NotAsked,
    );
    waits(runs.resume("a").await);
    fails(
        runs.wake("a").if_unchanged(&unanswered).await,
        ErrorKind::NotAsked,
    );
    assert!(is_paused(&runs, "a").await);

    let asleep = runs.find().await.unwrap().remove(0);
    runs.wake("a").if_unchanged(&asleep).await.unwrap();
    fails(
        runs.wake("a").if_unchanged(&asleep).await,
        ErrorKind::NotAsked,
    );
    let awake = runs.info("a").await.unwrap();
    let mut cancel = runs.cancel("a").if_unchanged(&awake);
    (&mut cancel).await.unwrap();
    assert_eq!(runs.status("a").await.unwrap(), Status::Cancelled);
    assert_says(
        &fails(cancel.if_unchanged(&awake).await, ErrorKind::Failed),
        "first polled",
    );
}

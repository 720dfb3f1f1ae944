//! A signal that makes its run, with `or_start`.

use pocketflow::prelude::*;
use pocketflow::{Delivery, Durable, ErrorKind, Status, Store};

use crate::durable::fixtures::*;

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(trail: &mut Trail, text: String) {
        trail.push(text);
    }
}

fn chat(store: Store) -> Durable<Trail> {
    flow! { Listen - _ >> Listen }.durable(store, "chat")
}

fn say(chat: &Durable<Trail>, text: &str) -> Delivery {
    chat.send("a", "message", text).or_start(trail(&["start"]))
}

async fn heard(chat: &Durable<Trail>) -> Trail {
    chat.resume("a").await.unwrap();
    chat.state("a").await.unwrap()
}

#[tokio::test]
async fn the_first_message_makes_a_ready_run_and_later_ones_leave_its_state() {
    let chat = chat(in_memory());
    say(&chat, "one").await.unwrap();
    let info = chat.info("a").await.unwrap();
    assert_eq!((info.status, info.inbox.len()), (Status::Ready, 1));
    let second = chat.send("a", "message", "two").or_start(trail(&["other"]));
    second.await.unwrap();
    assert_eq!(heard(&chat).await, ["start", "one", "two"]);

    say(&chat, "three").await.unwrap();
    assert_eq!(heard(&chat).await, ["start", "one", "two", "three"]);
    chat.delete("a").await.unwrap();
    say(&chat, "anew").await.unwrap();
    assert_eq!(heard(&chat).await, ["start", "anew"]);
}

#[tokio::test]
async fn a_worker_takes_up_the_run() {
    let runs = Listen.durable(in_memory(), "once");
    let worker = tokio::spawn(runs.worker().run());
    say(&runs, "one").await.unwrap();
    assert_eq!(finished(runs.wait("a").await), ["start", "one"]);
    worker.abort();
}

#[tokio::test]
async fn it_combines_with_once_in_either_order() {
    let chat = chat(in_memory());
    say(&chat, "one").once("key").await.unwrap();
    let repeat = chat.send("a", "message", "two").once("key");
    repeat.or_start(trail(&[])).await.unwrap();
    assert_eq!(heard(&chat).await, ["start", "one"]);
    say(&chat, "three").once("key").await.unwrap();
    assert_eq!(heard(&chat).await, ["start", "one"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_first_messages_make_one_run_and_each_is_queued_once() {
    let disk = Disk::new();
    let chats = [(); 3].map(|()| chat(disk.open()));
    let texts: Trail = (10..22).map(|number| number.to_string()).collect();
    let mut sent = Vec::new();
    for (turn, text) in texts.iter().chain(&texts[..5]).enumerate() {
        let delivery = say(&chats[turn % 3], text).once(text);
        sent.push(tokio::spawn(delivery.into_future()));
    }
    for delivery in sent {
        delivery.await.unwrap().unwrap();
    }
    assert_eq!(chats[0].list().await.unwrap().len(), 1);
    let mut heard = heard(&chats[0]).await;
    assert_eq!(heard.remove(0), "start");
    heard.sort();
    assert_eq!(heard, texts);
}

#[tokio::test]
async fn a_run_that_has_ended_is_not_started_again() {
    let runs = Listen.durable(in_memory(), "once");
    say(&runs, "one").await.unwrap();
    finished(runs.resume("a").await);
    fails(say(&runs, "two").await, ErrorKind::NotAsked);
    assert_eq!(runs.state("a").await.unwrap(), ["start", "one"]);

    runs.delete("a").await.unwrap();
    say(&runs, "one").await.unwrap();
    runs.cancel("a").await.unwrap();
    fails(say(&runs, "two").await, ErrorKind::NotAsked);
    assert_eq!(runs.status("a").await.unwrap(), Status::Cancelled);
}

#[tokio::test]
async fn a_refused_signal_or_state_makes_no_run() {
    let chat = chat(in_memory());
    let unknown = chat.send("a", "shout", "hi").or_start(trail(&[]));
    fails(unknown.await, ErrorKind::NotAsked);
    let unreadable = chat.send("a", "message", 7).or_start(trail(&[]));
    fails(unreadable.await, ErrorKind::BadAnswer);
    let too_long = fails(say(&chat, &"x".repeat(1 << 20)).await, ErrorKind::Store);
    assert_says(&too_long, "bytes in a signal");
    let other_type = chat.send("a", "message", "hi").or_start(7);
    let other_type = fails(other_type.await, ErrorKind::Incompatible);
    assert_says(&other_type, "another type of state");
    assert_eq!(chat.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_flow_that_start_refuses_is_refused_in_the_same_words() {
    struct Opaque;
    struct Unsaved;

    #[node(batch)]
    impl Unsaved {
        fn prep(_: &Trail) -> Vec<u8> {
            vec![1]
        }

        fn exec(_: &u8) -> Opaque {
            Opaque
        }

        fn post(_: &mut Trail, _: Vec<Opaque>) {}
    }

    let unsaved = flow! { Listen >> Unsaved }.durable(in_memory(), "chat");
    for runs in [unsaved, chat(in_memory()).renamed("Hear", "Nowhere")] {
        let by_start = fails(runs.start("a", trail(&[])).await, ErrorKind::Incompatible);
        let refusal = fails(say(&runs, "hi").await, ErrorKind::Incompatible);
        assert_eq!(refusal.to_string(), by_start.to_string());
        assert_eq!(runs.find().count().await.unwrap(), 0);
    }
}

//! Any text, though Postgres has no NUL and limits the size of what it indexes.

use pocketflow::prelude::*;
use pocketflow::{Outcome, Status, Store};
use pocketflow_tests::Random;

use crate::fixtures::*;

/// Random letters, which the database cannot compress to fit an index.
fn noise(length: usize) -> String {
    let mut random = Random::new(7);
    let letter = |_| char::from(b'!' + random.below(90) as u8);
    (0..length).map(letter).collect()
}

fn texts() -> Vec<String> {
    let short = [
        "",
        "\0",
        "\u{1}",
        "\u{1}0",
        "\u{1}1",
        "a\0b\u{1}\0",
        r"\u0000",
        "'; --\"\\{,}%_$1",
        "null",
        " \n\t",
        "é日本🦀\u{ffff}",
        "e\u{301}日本🦀\u{ffff}",
    ];
    let long = ["a", "b"].map(|end| noise(100_000) + end);
    short.map(String::from).into_iter().chain(long).collect()
}

/// The end of an ASCII text, or all of a short one.
fn tail(text: &str, bytes: usize) -> &str {
    &text[text.len().saturating_sub(bytes)..]
}

struct Echo;

#[node(batch, checkpoint)]
impl Echo {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn exec(word: &str) -> String {
        word.to_owned()
    }

    fn post(trail: &mut Trail, words: Vec<String>) {
        trail.extend(words);
    }
}

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(trail: &Trail) -> String {
        trail[0].clone()
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

async fn check_every_text(store: Store) {
    let runs = flow! { Echo >> Ask >> Parcel }.durable(store, "texts");
    let _worker = Working::on(&runs);
    for text in &texts() {
        let (key, value) = (tail(text, 256), tail(text, 1024));
        let start = runs.start(text, vec![text.clone()]).tag(key, value);
        start.enqueue().await.unwrap();
        let Ok(Outcome::Paused { questions, .. }) = in_time(runs.wait(text)).await else {
            panic!("{key:?} does not pause");
        };
        assert!(questions[0].value == **text, "{key:?}");
        let answer = runs.answer(text, &questions[0].id, text);
        answer.enqueue().await.unwrap();
        for _ in 0..2 {
            runs.send(text, "parcel", text).once(value).await.unwrap();
        }
        assert!(finished(runs.wait(text)).await == [&**text; 4], "{key:?}");
        let [found] = &runs.find().tag(key, value).await.unwrap()[..] else {
            panic!("{key:?} does not find one run");
        };
        assert!(found.id == *text, "{key:?}");
        assert_eq!(found.tags, [(key.to_owned(), value.to_owned())].into());
    }
    let listed = runs.list().await.unwrap().into_iter();
    assert!(listed.map(|(id, _)| id).eq(texts()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn ids_tags_states_questions_and_signals_may_be_any_text() {
    check_every_text(connect(database().url()).await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_with_no_encoding_holds_any_text_too() {
    let database = database();
    let (name, server) = (database.name(), database.server());
    server.superuser_sql(&format!(
        "CREATE DATABASE {name}_bytes OWNER {name} ENCODING SQL_ASCII TEMPLATE template0"
    ));
    check_every_text(connect(database.url() + "_bytes").await).await;
}

fn complain(trail: &mut Trail) -> Result<(), String> {
    Err(format!("<{}>", trail[0]))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn names_of_flows_and_messages_of_errors_may_be_any_text() {
    let store = connect(database().url()).await;
    for text in texts() {
        let runs = flow! { complain }.durable(store.clone(), &*text);
        let start = runs.start("a", vec![text.clone()]).tag("kind", "text");
        let message = start.await.unwrap_err().to_string();
        assert!(message.contains(&format!("<{text}>")));
        let listed = runs.list().await.unwrap();
        assert!(
            matches!(&listed[..], [(_, Status::Failed { message: saved, .. })] if *saved == message)
        );
        assert_eq!(runs.find().tag("kind", "text").count().await.unwrap(), 1);
    }
}

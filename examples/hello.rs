//! The smallest retry loop: greet until the greeting is keen enough.

use pocketflow::prelude::*;

#[derive(Default)]
struct Chat {
    greetings: Vec<String>,
}

#[derive(Action)]
enum Verdict {
    Retry,
    Accept,
}

struct Greet;

#[node]
impl Greet {
    fn prep(chat: &Chat) -> usize {
        chat.greetings.len() + 1
    }

    fn exec(round: &usize) -> String {
        format!("Hello, world{}", "!".repeat(*round))
    }

    fn post(chat: &mut Chat, greeting: String) {
        println!("{greeting}");
        chat.greetings.push(greeting);
    }
}

fn review(chat: &mut Chat) -> Verdict {
    if chat.greetings.len() < 3 {
        Verdict::Retry
    } else {
        Verdict::Accept
    }
}

fn main() -> Result<(), pocketflow::Error> {
    let (a, b) = (Greet, review);
    flow! { a >> b; b - "retry" >> a }
        .run(&mut Chat::default())
        .blocking()
}

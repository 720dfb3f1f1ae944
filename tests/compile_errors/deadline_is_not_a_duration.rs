use pocketflow::prelude::*;

struct Ticket {
    draft: String,
}

const SECONDS: u64 = 60;

fn close(_: &mut Ticket) {}

struct Wait;

#[node(signal = "paid", deadline = SECONDS)]
impl Wait {
    fn post(_: &mut Ticket, _: Option<u32>) {}
}

fn main() {
    let mut ticket = Ticket { draft: String::new() };
    let flow = flow! { Wait >> close };
    flow.run(&mut ticket).blocking().unwrap();
}

use pocketflow::prelude::*;

struct Ticket {
    draft: String,
}

struct Receipt;

fn close(_: &mut Ticket) {}

struct Wait;

#[node(signal = "paid", deadline = "48h")]
impl Wait {
    fn post(_: &mut Ticket, _: Option<Receipt>) {}
}

fn main() {
    let mut ticket = Ticket { draft: String::new() };
    let flow = flow! { Wait >> close };
    flow.run(&mut ticket).blocking().unwrap();
}

use pocketflow::prelude::*;

struct Ticket {
    draft: String,
}

fn close(_: &mut Ticket) {}

struct Wait;

#[node(ask, signal = "paid")]
impl Wait {
    fn prep(ticket: &Ticket) -> &str { &ticket.draft }
    fn post(ticket: &mut Ticket, text: String) { ticket.draft = text }
}

fn main() {
    let mut ticket = Ticket { draft: String::new() };
    let flow = flow! { Wait >> close };
    flow.run(&mut ticket).blocking().unwrap();
}

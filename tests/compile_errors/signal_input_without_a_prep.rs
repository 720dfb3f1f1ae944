use pocketflow::prelude::*;

struct Ticket {
    draft: String,
}

fn close(_: &mut Ticket) {}

struct Wait;

#[node(signal = "paid")]
impl Wait {
    fn post(_: &mut Ticket, _: u32, _: String) {}
}

fn main() {
    let mut ticket = Ticket { draft: String::new() };
    let flow = flow! { Wait >> close };
    flow.run(&mut ticket).blocking().unwrap();
}

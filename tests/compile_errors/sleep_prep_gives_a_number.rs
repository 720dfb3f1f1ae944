use pocketflow::prelude::*;

struct Ticket {
    draft: String,
}

fn close(_: &mut Ticket) {}

struct Wait;

#[node(sleep)]
impl Wait {
    fn prep(_: &Ticket) -> u64 { 60 }
}

fn main() {
    let mut ticket = Ticket { draft: String::new() };
    let flow = flow! { Wait >> close };
    flow.run(&mut ticket).blocking().unwrap();
}

use pocketflow::prelude::*;

struct Query(std::rc::Rc<str>);

#[derive(Action)]
enum Next {
    Search(Query),
    Answer,
}

fn plan(_: &mut u32) -> Next {
    Next::Answer
}

fn search(_: &mut u32, _: Query) {}

fn main() {
    let flow = flow! { plan - "search" >> search; plan - "answer" >> return };
    flow.run(&mut 0).blocking().unwrap();
}

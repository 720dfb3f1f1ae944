use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn save(_: &mut Essay) {}

fn edit(_: &mut Essay) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { save >> edit >> save };
    flow.run(&mut essay).blocking().unwrap();
}

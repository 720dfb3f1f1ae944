use pocketflow::prelude::*;

struct Greet;

#[node]
impl Greet {
    async fn exec() {
        println!("Hello");
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async { flow! { Greet }.run(&mut ()).await.unwrap() });
}

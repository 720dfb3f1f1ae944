use floxide::*;

node! {
    pub struct Greet {};
    context = ();
    input = ();
    output = ();
    |_context, _input| {
        println!("Hello");
        Ok(Transition::Next(()))
    }
}

workflow! {
    pub struct Hello {
        greet: Greet,
    }
    context = ();
    start = greet;
    edges {
        greet => {};
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let workflow = Hello { greet: Greet {} };
    runtime
        .block_on(workflow.run(&WorkflowCtx::new(()), ()))
        .unwrap();
}

//! Connects to the address that it is given, and prints the store or the error in every form.

use std::process::ExitCode;

use pocketflow::Store;

#[tokio::main(flavor = "current_thread")]
pub async fn run(mut arguments: std::env::Args) -> ExitCode {
    let address = arguments.next().unwrap();
    match Store::connect(address).await {
        Ok(store) => {
            println!("{store:?}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}\n{error:?}\n{error:#?}");
            eprintln!("{:#}", anyhow::Error::new(error));
            ExitCode::FAILURE
        }
    }
}

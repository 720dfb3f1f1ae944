//! `pocketflow-inspect` serves a page that shows every step of every run in a store or a recording.
//! `docs/inspector.md` is its manual, and `README.md` here lists its parts.

mod api;
mod arguments;
mod assets;
mod graph;
mod http;
mod json;
mod paths;
mod problem;
mod source;

use std::process::ExitCode;

use crate::api::Api;
use crate::arguments::{Arguments, Command, USAGE};
use crate::http::Server;

fn main() -> ExitCode {
    let done = Command::parse(std::env::args_os().skip(1)).and_then(|command| match command {
        Command::Serve(arguments) => serve(&arguments),
        Command::Help => {
            println!("{USAGE}");
            Ok(())
        }
        Command::Version => {
            println!("pocketflow-inspect {}", env!("CARGO_PKG_VERSION"));
            Ok(())
        }
    });
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn serve(arguments: &Arguments) -> Result<(), String> {
    let api = Api::new(source::open(&arguments.target)?, arguments.is_read_only);
    let server = Server::bind(arguments.port)?;
    println!("{}", server.address());
    eprintln!(
        "Open that address to see {}. Ctrl-C stops the inspector.",
        api.name()
    );
    server
        .serve(move |request| assets::find(request).map_or_else(|| api.respond(request), Ok))
        .map_err(|cause| format!("cannot serve the page: {cause}"))
}

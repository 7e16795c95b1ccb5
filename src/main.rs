//! The `cortado` command.

use std::io::{self, Write};
use std::process::ExitCode;

use cortado::options::{Query, Stream};
use cortado::{Error, Options};

const HELP: &str = include_str!("help.txt");

/// Loading and compiling make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("CORTADO_LOG", "warn")).init();
    match command() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Error::NoProgram) => print(Stream::Error, HELP),
        Err(error) => print(Stream::Error, &format!("Error: {error}\n")),
    }
    ExitCode::FAILURE
}

fn command() -> Result<(), Error> {
    let options = Options::from_environment()?;
    match options.query {
        Some(Query::Help(stream)) => print(stream, HELP),
        Some(Query::Plugins) => {
            print(Stream::Output, &format!("{}\n{}", cortado::plugins::describe(), options.describe_device()))
        }
        None => {
            options.cancellations().iter().for_each(|sentence| eprintln!("cortado: {sentence}"));
            match cortado::run(options)? {}
        }
    }
    Ok(())
}

/// A reader that has left, as in `cortado --help | head -1`, is no error.
fn print(stream: Stream, text: &str) {
    _ = match stream {
        Stream::Output => io::stdout().write_all(text.as_bytes()),
        Stream::Error => io::stderr().write_all(text.as_bytes()),
    };
}

//! The command line at work: answering a query, or running a program.

use std::path::Path;
use std::process::ExitCode;
use std::{env, panic, process};

use crate::calibrate::calibrate;
use crate::jvm::find_jdk;
use crate::options::{Query, Stream};
use crate::{Error, Jvm, Options};

const HELP: &str = include_str!("help.txt");

/// The `main` of `cortado` itself, whose file is also `libjvm.so`.
#[inline(never)]
pub fn command() -> ExitCode {
    // A VM that has lost one of its threads would hang, so every profile ends as `panic = "abort"` does.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |facts| {
        report(facts);
        process::abort()
    }));
    Jvm::new().command(true)
}

impl Jvm {
    /// Acts as the `cortado` command does, on this process's arguments and environment.
    ///
    /// A program that starts ends the process with its own exit status. So this returns only after a query such as
    /// `--help`, or after an error, which it has printed.
    pub fn main(self) -> ExitCode {
        self.command(false)
    }

    fn command(self, is_libjvm: bool) -> ExitCode {
        start_log();
        match self.obey(is_libjvm) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(Error::NoProgram) => Stream::Error.write(HELP),
            Err(error) => Stream::Error.write(&format!("Error: {error}\n")),
        }
        ExitCode::FAILURE
    }

    fn obey(self, is_libjvm: bool) -> Result<(), Error> {
        let options = Options::from_environment(&self.defaults)?;
        if let Some(path) = options.calibrate.as_ref().filter(|_| options.query.is_none()) {
            calibrate(path, &find_jdk(&options)?)?;
        }
        if options.clears_cache {
            options.cache.clear()?;
        }
        match &options.query {
            Some(Query::Help(stream)) => stream.write(HELP),
            Some(Query::Plugins) => Stream::Output.write(&self.plugins.describe(&options)),
            Some(Query::MakeHome(folder)) if is_libjvm => make_home(folder, &options)?,
            Some(Query::MakeHome(_)) => return Err(Error::Start("only cortado itself can make a home".into())),
            None if (options.calibrate.is_some() || options.clears_cache) && options.program.is_none() => {}
            None => match self.launch(options)? {},
        }
        Ok(())
    }
}

/// Leaves alone a logger that the embedder has set.
pub(crate) fn start_log() {
    _ = env_logger::Builder::from_env(env_logger::Env::new().filter_or("CORTADO_LOG", "warn")).try_init();
}

fn make_home(folder: &Path, options: &Options) -> Result<(), Error> {
    let jdk = find_jdk(options)?;
    let made = env::current_exe().and_then(|vm| jdk.make_home(&vm, folder));
    made.map_err(|error| Error::File(folder.into(), error.into()))
}

//! The `cortado-wcet` command.

mod arguments;

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;

use arguments::{Arguments, Output, Verb};
use cortado::api::Stream;
use cortado::{Jvm, Options};
use cortado_jdk::locale;
use cortado_wcet_opt::report::{Bounds, Report};
use cortado_wcet_opt::{Analyser, CycleCounter, JOP, derive_rows, optimise, write_jar};

const HELP: &str = include_str!("help.txt");

/// The analysis makes many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| locale::decode(word.as_encoded_bytes())).collect();
    let outcome = match &Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["--help" | "-h" | "help", ..] | [_, "--help" | "-h"] => print(&mut io::stdout(), HELP),
        ["--version"] => print(&mut io::stdout(), concat!("cortado-wcet ", env!("CARGO_PKG_VERSION"), "\n")),
        ["model"] => print(&mut io::stdout(), JOP),
        [verb, ..] => Arguments::parse(verb, words[1..].iter().cloned()).map_err(Into::into).and_then(command),
        [] => Err(format!("no command was given\n\n{HELP}").into()),
    };
    if succeeded(outcome) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn succeeded(outcome: Outcome) -> bool {
    outcome.inspect_err(|error| Stream::Error.line(format_args!("cortado-wcet: {error}"))).is_ok()
}

fn command(Arguments { verb, options, model, mode, output }: Arguments) -> Outcome {
    let (program, targets) = options.wcet_task()?;
    let mut analyser = Analyser::new(program, Arc::new(model), mode);
    let report = match verb {
        Verb::Analyse => Report::Analysed(Bounds::new(&mut analyser, &targets)?),
        Verb::Optimise { jar, max_growth } => {
            let before = Bounds::new(&mut analyser, &targets)?;
            let selection = optimise(&mut analyser, &targets, max_growth)?;
            // The bound that is reported is that of the jar as written.
            let after = Bounds::new(&mut write_jar(analyser, &targets, &jar)?, &targets)?;
            Report::Optimised { before, selection, after }
        }
        Verb::Routines => return print(&mut io::stdout(), &derive_rows(&mut analyser)?),
        Verb::Measure => return measure(options, CycleCounter::new(analyser, &targets), output),
    };
    deliver(&report, &output, &mut io::stdout())
}

fn measure(options: Options, counter: CycleCounter, output: Output) -> Outcome {
    let counter = &*Box::leak(Box::new(counter));
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // SAFETY: both descriptors are open, and stay so.
    if output.json && unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error().into());
    }
    let on_exit = move || {
        if !succeeded(deliver(&Report::Measured(counter.measurements()), &output, &mut &stdout)) {
            // SAFETY: it only ends the process, as the VM is about to with the program's own status.
            unsafe { libc::_exit(1) }
        }
    };
    let options = Options { wcet_targets: Vec::new(), source_path: Vec::new(), ..options };
    match Jvm::new().observer(counter).on_exit(on_exit).launch(options)? {}
}

fn deliver(report: &Report, output: &Output, stdout: &mut dyn Write) -> Outcome {
    print(stdout, &if output.json { format!("{:#}\n", report.json()) } else { report.text() })?;
    if let Some(path) = &output.page {
        fs::write(path, report.html(output.deadline))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    let failures = report.failures(output.deadline);
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

/// A reader that has left, as in `| head`, is no error.
fn print(stdout: &mut dyn Write, text: &str) -> Outcome {
    match stdout.write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

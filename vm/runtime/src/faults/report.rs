//! The crash report.
//!
//! Nothing can be trusted after a crash. So the text is gathered in a fixed buffer, a part that faults is left for the
//! next, and an alarm ends whatever hangs.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::fmt::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicUsize};
use std::{panic, process};

use cortado_api::{CompileRequest, Level};

use super::machine::Place;
use crate::execution::{Anchor, FrameKind};
use crate::threads::{STOP_REQUESTED, os};
use crate::{Method, Mutator, Thread, vm};

/// The seconds that gathering the report may take, and then those for writing it.
const PATIENCE: u32 = 5;
const MOST_FRAMES: usize = 100;

/// What a report needs to know from the start.
pub struct CrashSettings {
    /// Where to write it, with `%p` for the id of the process.
    pub file: Option<String>,
    /// Lines about the versions and the flags.
    pub about: String,
}

/// Those lines, and the files to try in turn.
static SETTINGS: OnceLock<(String, Vec<CString>)> = OnceLock::new();

/// The thread that reports, or zero.
static REPORTER: AtomicI32 = AtomicI32::new(0);
static PLACE: OnceLock<Place> = OnceLock::new();
static NEXT_PART: AtomicUsize = AtomicUsize::new(0);
static IS_DELIVERING: AtomicBool = AtomicBool::new(false);
static TEXT: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; _];
static LENGTH: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static COMPILATION: Cell<Option<CompileRequest>> = const { Cell::new(None) };
}

/// Appends to [`TEXT`] as much as fits.
struct Text;

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = &TEXT[LENGTH.load(SeqCst)..];
        room.iter().zip(text.bytes()).for_each(|(cell, byte)| cell.store(byte, SeqCst));
        LENGTH.fetch_add(text.len().min(room.len()), SeqCst);
        Ok(())
    }
}

pub(super) fn prepare(CrashSettings { file, about }: CrashSettings) {
    let files = file.iter().map(String::as_str).chain(["cortado-crash-%p.log", "/tmp/cortado-crash-%p.log"]);
    let files = files.filter_map(|file| CString::new(file.replace("%p", &process::id().to_string())).ok());
    SETTINGS.get_or_init(|| (about, files.collect()));

    // A VM that had lost one of its threads would hang. The panics of an embedder's own threads are its business.
    let others = panic::take_hook();
    panic::set_hook(Box::new(move |facts| match Thread::current().is_some() || os::name().starts_with(b"Cortado") {
        true => crash(format_args!("{facts}")),
        false => others(facts),
    }));

    extern "C" fn hold_exit() {
        if is_under_way() {
            wait_for_the_end()
        }
    }
    // SAFETY: the function lasts as long as the process.
    unsafe { libc::atexit(hold_exit) };
}

/// Runs `body`, which a report would describe as this compilation.
pub(crate) fn while_compiling<R>(request: CompileRequest, body: impl FnOnce() -> R) -> R {
    let outer = COMPILATION.replace(Some(request));
    let result = body();
    COMPILATION.set(outer);
    result
}

pub(super) fn is_under_way() -> bool {
    REPORTER.load(SeqCst) != 0
}

/// Writes a report, and ends the process.
pub fn crash(cause: fmt::Arguments<'_>) -> ! {
    report(cause, None)
}

pub(super) fn report(cause: fmt::Arguments<'_>, place: Option<Place>) -> ! {
    const PARTS: [fn() -> fmt::Result; 5] = [settings, thread, instruction, java_stack, native_stack];
    let is_first = match REPORTER.compare_exchange(0, os::task(), SeqCst, SeqCst) {
        Ok(_) => true,
        Err(reporter) if reporter == os::task() => false,
        Err(_) => wait_for_the_end(),
    };
    super::SIGNALS.iter().for_each(|&(signal, _)| _ = super::install::<{ super::AT_START }>(signal));
    super::receive_faults();
    if is_first {
        set_alarm();
        place.inspect(|&place| _ = PLACE.set(place));
        _ = writeln!(Text, "\nCortado has crashed: {cause}\n");
    } else {
        _ = writeln!(Text, "(the rest of this part is lost)");
    }
    while let Some(part) = PARTS.get(NEXT_PART.fetch_add(1, SeqCst)) {
        _ = part();
    }
    deliver()
}

fn wait_for_the_end() -> ! {
    loop {
        // SAFETY: `pause` has no preconditions.
        unsafe { libc::pause() };
    }
}

fn set_alarm() {
    extern "C" fn give_up(_: c_int) {
        deliver()
    }
    // SAFETY: the handler makes only calls that are safe in one.
    unsafe {
        libc::signal(libc::SIGALRM, give_up as *const () as libc::sighandler_t);
        libc::alarm(PATIENCE);
    }
    super::unblock([libc::SIGALRM]);
}

/// The file comes first, since writing to standard error can block.
fn deliver() -> ! {
    // SAFETY: the names are C strings, the text has that length, and the rest take no memory.
    unsafe {
        if !IS_DELIVERING.swap(true, SeqCst) {
            set_alarm();
            let write_to = |file: c_int| libc::write(file, TEXT.as_ptr().cast(), LENGTH.load(SeqCst)) > 0;
            let create = |name: &CStr| libc::open(name.as_ptr(), libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL, 0o600);
            let saved = SETTINGS.get().and_then(|(_, files)| files.iter().find(|name| write_to(create(name))));
            saved.inspect(|name| _ = writeln!(Text, "\nThis report is also in {}", name.to_str().unwrap_or_default()));
            write_to(libc::STDERR_FILENO);
        }
        libc::signal(libc::SIGABRT, libc::SIG_DFL);
        libc::abort()
    }
}

fn settings() -> fmt::Result {
    SETTINGS.get().map_or(Ok(()), |(about, _)| writeln!(Text, "{about}"))
}

fn thread() -> fmt::Result {
    let name = os::name();
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes().escape_ascii();
    let state = match Thread::current().map(Thread::is_running) {
        None => "not a Java thread",
        Some(true) if STOP_REQUESTED.load(SeqCst) => "running, while all threads are being stopped",
        Some(true) => "running",
        Some(false) => "in native code, or waiting",
    };
    writeln!(Text, "Thread: \"{name}\", {state}")?;
    COMPILATION.get().map_or(Ok(()), |CompileRequest { method, level, .. }| {
        // SAFETY: no class is freed during a compilation.
        writeln!(Text, "Compiling: {} at {}", unsafe { Method::from_ref(method) }, level.name())
    })
}

fn instruction() -> fmt::Result {
    let Some(&Place { instruction, .. }) = PLACE.get() else { return Ok(()) };
    if let Some(code) = vm().jit.code_at(instruction) {
        let (level, offset) = (code.request.level.name(), instruction - code.start);
        return writeln!(Text, "Instruction: {level} code of {} + {offset:#x}", code.method);
    }
    match os::file_holding(instruction) {
        Some((file, start)) => writeln!(Text, "Instruction: {} + {:#x}", file.display(), instruction - start),
        None => writeln!(Text, "Instruction: {instruction:#x}"),
    }
}

fn java_stack() -> fmt::Result {
    let Some(thread) = Thread::current() else { return Ok(()) };
    // SAFETY: the thread is the current one, and will never go back to what it was doing.
    let t = unsafe { Mutator::from_thread(thread) };
    writeln!(Text, "\nJava stack:")?;
    // Neither a leaf nor compiled code tells the runtime where it is.
    let compiled = PLACE.get().and_then(|place| {
        vm().jit.code_at(place.instruction).map(|code| (code.method, code.request.level.name(), place.base))
    });
    let leaf = t.local().leaf;
    let in_leaf = leaf.method.filter(|_| leaf.base != 0).map(|method| (method, "intrinsic", leaf.base));
    if let Some((method, engine, base)) = compiled.or(in_leaf) {
        writeln!(Text, "\tat {}.{} [{engine}]", method.class(), method.name)?;
        // SAFETY: that is the base of the innermost frame, unless the code has gone astray, which only costs this part.
        t.local().anchor = unsafe { Anchor::caller_of(base) };
    }
    for frame in t.frames().take(MOST_FRAMES) {
        let level = frame.code().map_or(Level::Interpreter, |code| code.request.level);
        let engine = if matches!(frame.kind, FrameKind::Native) { "native" } else { level.name() };
        frame.activations().try_for_each(|activation| writeln!(Text, "\tat {activation} [{engine}]"))?;
    }
    Ok(())
}

fn native_stack() -> fmt::Result {
    writeln!(Text, "\nNative stack:")?;
    write!(Text, "{}", Backtrace::force_capture())
}

//! Throwing Java exceptions from the VM.

mod backtrace;

use std::sync::OnceLock;

use cortado_api::Stream;
use cortado_api::abi::ImplicitException;

use self::backtrace::record_trace;
pub use self::backtrace::{BACKTRACE, backtrace_frames, fill_in_stack_trace, null_pointer_message};
use crate::objects::{new_instance, strings};
use crate::{Class, ClassRef, Global, Handle, Mutator, Obj, Value, known_fields, vm};

known_fields! {
    "java/lang/Throwable" {
        pub MESSAGE = "detailMessage",
        pub CAUSE = "cause",

        STACK_TRACE = "stackTrace",
        SUPPRESSED = "suppressedExceptions",
        NO_STACK_TRACE = "UNASSIGNED_STACK",
        NONE_SUPPRESSED = "SUPPRESSED_SENTINEL",
    }
    "java/lang/NullPointerException" { MESSAGE_STATE = "extendedMessageState" }
}

const HEAP_SPACE: &str = "Java heap space";

/// An exception is pending on the thread. Or none is, and the thread is leaving a continuation that it has frozen.
#[derive(Debug)]
pub struct Thrown(());

pub type Throws<T> = Result<T, Thrown>;

/// Evaluates to `Err(Thrown)`: `throw!(t, "IllegalArgumentException", "bad size {size}")`.
/// A class name without a slash is in `java.lang`.
#[macro_export]
macro_rules! throw {
    ($t:expr, $class:expr) => {
        Err($crate::exceptions::throw_new($t, $class, None))
    };
    ($t:expr, $class:expr, $($message:tt)+) => {{
        let message = format!($($message)+);
        Err($crate::exceptions::throw_new($t, $class, Some(&message)))
    }};
}

impl Mutator {
    pub fn throw(&self, exception: Obj<'_>) -> Thrown {
        self.local().pending.set(Some(exception));
        Thrown(())
    }

    #[inline]
    pub fn pending(&self) -> Option<Obj<'_>> {
        self.local().pending.get(self)
    }

    /// An error if an exception is pending, as native code may have left one.
    #[inline]
    pub fn check_pending(&self) -> Throws<()> {
        self.pending().map_or(Ok(()), |_| Err(Thrown(())))
    }

    /// Clears the pending exception.
    #[inline]
    pub fn take_pending(&self) -> Option<Handle> {
        let exception = self.pending().map(|exception| self.handle(exception));
        self.local().pending.set(None);
        exception
    }

    /// Whether the pending exception is an instance of the boot class with this internal name.
    pub fn pending_is(&self, class: &str) -> bool {
        let class = vm().boot_loader.find(class);
        self.pending().zip(class).is_some_and(|(exception, class)| exception.is_instance_of(class))
    }
}

/// An error that was found where nothing may be thrown, as when resolving for a compiler.
#[derive(Clone, Debug)]
pub(crate) struct LinkError {
    /// As [`throw!`] takes it.
    pub class: &'static str,
    pub message: String,
}

impl LinkError {
    pub fn throw(&self, t: &mut Mutator) -> Thrown {
        throw_new(t, self.class, Some(&self.message))
    }
}

/// Evaluates to `Err(LinkError)`.
macro_rules! link_error {
    ($class:literal, $($message:tt)+) => {
        Err($crate::exceptions::LinkError { class: $class, message: format!($($message)+) })
    };
}
pub(crate) use link_error;

pub(crate) fn unmounting() -> Thrown {
    Thrown(())
}

fn throw_made(t: &mut Mutator, make: impl FnOnce(&mut Mutator) -> Throws<Handle>) -> Thrown {
    t.scoped(|t| {
        t.take_pending();
        make(t).map_or_else(|thrown| thrown, |exception| t.throw(exception.obj(t)))
    })
}

/// Constructs an exception of `class`.
pub fn new_exception(t: &mut Mutator, class: ClassRef, message: Option<&str>) -> Throws<Handle> {
    match message.map(|message| strings::new(t, message)).transpose()? {
        Some(message) => t.construct(class, "(Ljava/lang/String;)V", &[message.into()]),
        None => t.construct(class, "()V", &[]),
    }
}

/// What [`throw!`] calls.
#[cold]
pub fn throw_new(t: &mut Mutator, class: &str, message: Option<&str>) -> Thrown {
    log::debug!("throwing {class}: {message:?}");
    let name = if class.contains('/') { class.into() } else { format!("java/lang/{class}") };
    assert!(vm().boot_loader.find("java/lang/Throwable").is_some(), "the JDK is broken: {class}: {message:?}");
    throw_made(t, |t| vm().boot_loader.load(t, &name).and_then(|class| new_exception(t, class, message)))
}

/// Replaces the pending exception with a new one that it caused.
pub fn throw_caused_by_pending(t: &mut Mutator, class: &str, message: &str) -> Thrown {
    let cause = t.take_pending();
    throw_caused_by(t, class, message, cause)
}

pub fn throw_caused_by(t: &mut Mutator, class: &str, message: &str, cause: Option<Handle>) -> Thrown {
    throw_made(t, |t| {
        let class = vm().boot_loader.load(t, class)?;
        let exception = new_exception(t, class, Some(message))?;
        cause.inspect(|&cause| exception.set_object(t, CAUSE.offset(), cause));
        Ok(exception)
    })
}

/// The exceptions that the VM makes without running a constructor: those must be quick, or need no stack or heap.
struct Prepared {
    implicit: [ClassRef; ImplicitException::ALL.len()],
    stack_overflow: ClassRef,
    /// Thrown when there is no room even for an error.
    no_room: Global,
}

static PREPARED: OnceLock<Prepared> = OnceLock::new();

/// Readies the exceptions that the VM raises itself. Called once, as soon as Java code can run.
pub fn prepare(t: &mut Mutator) -> Throws<()> {
    let mut ready = |name: &str| {
        let class = vm().boot_loader.load(t, &format!("java/lang/{name}"))?;
        class.initialise(t).map(|()| class)
    };
    let implicit = [
        ready("NullPointerException")?,
        ready("ArrayIndexOutOfBoundsException")?,
        ready("ArithmeticException")?,
        ready("ClassCastException")?,
        ready("ArrayStoreException")?,
    ];
    let (stack_overflow, out_of_memory) = (ready("StackOverflowError")?, ready("OutOfMemoryError")?);
    // Its null stack trace and list of suppressed exceptions make it immutable, and so safe to share.
    let no_room = new_instance(t, out_of_memory)?;
    let message = strings::new(t, HEAP_SPACE)?;
    no_room.set_object(t, MESSAGE.offset(), message);
    _ = PREPARED.set(Prepared { implicit, stack_overflow, no_room: Global::new(no_room.obj(t)) });
    Ok(())
}

/// Says, as HotSpot does, that the class library could not be brought up.
pub fn announce_failed_start(reason: &str) {
    Stream::Output.line(format_args!("Error occurred during initialization of VM\n{reason}"));
}

fn prepared(raising: &str) -> &'static Prepared {
    PREPARED.get().unwrap_or_else(|| {
        announce_failed_start(raising);
        std::process::exit(1)
    })
}

/// Does what the constructors of a plain exception class do.
fn assemble(t: &mut Mutator, class: ClassRef, message: Option<&str>) -> Throws<Handle> {
    let exception = new_instance(t, class)?;
    let message = message.map(|message| strings::new(t, message)).transpose()?;
    let statics = class.ancestry().filter(|class| class.superclass.is_some()).last().unwrap_or(class).mirror_obj();
    let object = exception.obj(t);
    object.set_object(MESSAGE.offset(), message.map(|message| message.obj(t)));
    object.set_object(CAUSE.offset(), Some(object));
    object.set_object(STACK_TRACE.offset(), statics.object(NO_STACK_TRACE.offset()));
    object.set_object(SUPPRESSED.offset(), statics.object(NONE_SUPPRESSED.offset()));
    record_trace(t, exception, |_| false)?;
    Ok(exception)
}

pub(crate) fn stack_overflow(t: &mut Mutator) -> Thrown {
    // The code that drops a binding from the cache may be what overflows.
    t.set_scoped_value_cache(None);
    throw_made(t, |t| assemble(t, prepared("java.lang.StackOverflowError").stack_overflow, None))
}

/// For an access of a mapped file beyond its end.
pub(crate) fn failed_access(t: &mut Mutator) -> Thrown {
    throw_new(t, "InternalError", Some("a fault occurred in an unsafe memory access operation"))
}

pub fn out_of_memory(t: &mut Mutator, message: &str) -> Thrown {
    let no_room = prepared("Too small maximum heap").no_room.handle();
    if std::mem::replace(&mut t.local().short_of_memory, true) {
        return t.throw(no_room.obj(t));
    }
    let thrown = throw_made(t, |t| assemble(t, no_room.class(t), Some(message)));
    t.local().short_of_memory = false;
    thrown
}

pub(crate) fn out_of_heap(t: &mut Mutator) -> Thrown {
    vm().library.note_full_heap(t, HEAP_SPACE);
    out_of_memory(t, HEAP_SPACE)
}

/// The exception that an instruction raises. `a` and `b` are as [`ImplicitException`] says.
pub(crate) fn new_implicit(t: &mut Mutator, kind: ImplicitException, a: i32, b: i32) -> Throws<Handle> {
    let class = |id: i32| Class::by_id(cortado_api::ClassId(id as u32));
    let message = match kind {
        ImplicitException::NullPointer => None,
        ImplicitException::ArrayIndex => Some(format!("Index {a} out of bounds for length {b}")),
        ImplicitException::DivisionByZero => Some("/ by zero".into()),
        ImplicitException::ArrayStore => Some(class(a).to_string()),
        ImplicitException::ClassCast => Some(cast_message(t, class(a), class(b))),
    };
    let prepared = PREPARED.get().unwrap_or_else(|| prepared(&format!("{kind:?}: {message:?}")));
    let exception = assemble(t, prepared.implicit[kind as usize], message.as_deref())?;
    if kind == ImplicitException::NullPointer {
        // As after the constructor: the helpful message is still to be computed.
        exception.set(t, MESSAGE_STATE.offset(), 1);
    }
    Ok(exception)
}

#[cold]
pub(crate) fn throw_implicit(t: &mut Mutator, kind: ImplicitException, a: i32, b: i32) -> Thrown {
    throw_made(t, |t| new_implicit(t, kind, a, b))
}

pub fn cast_message(t: &Mutator, class: ClassRef, target: ClassRef) -> String {
    format!("class {class} cannot be cast to class {target} ({})", whereabouts(t, class, target))
}

/// Where two classes are, as HotSpot's messages say it.
pub fn whereabouts(t: &Mutator, first: ClassRef, second: ClassRef) -> String {
    if first.module == second.module {
        format!("{first} and {second} are in {}", first.whereabouts(t))
    } else {
        format!("{first} is in {}; {second} is in {}", first.whereabouts(t), second.whereabouts(t))
    }
}

/// The `detailMessage` of a throwable.
pub fn message_of(throwable: Obj<'_>) -> Option<String> {
    throwable.object(MESSAGE.offset()).map(strings::to_rust)
}

impl From<ClassRef> for Value {
    fn from(class: ClassRef) -> Self {
        class.mirror().into()
    }
}

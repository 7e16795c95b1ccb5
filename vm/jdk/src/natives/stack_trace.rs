//! Stack traces, of exceptions and of threads.

use cortado_runtime::execution::JavaFrame;
use cortado_runtime::threads::StoppedWorld;

use crate::natives::continuation;
use crate::prelude::*;
use crate::{reflect, threads};

known_fields! {
    "java/lang/StackTraceElement" {
        CLASS = "declaringClassObject",
        LOADER_NAME = "classLoaderName",
        MODULE_NAME = "moduleName",
        MODULE_VERSION = "moduleVersion",
        CLASS_NAME = "declaringClass",
        METHOD_NAME = "methodName",
        FILE_NAME = "fileName",
        LINE = "lineNumber",
    }
    "java/lang/ClassLoader" { NAME_OF_LOADER = "name" }
}

const ELEMENT: &str = "java/lang/StackTraceElement";
const NATIVE_LINE: i32 = -2;
const UNKNOWN_LINE: i32 = -1;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Throwable")
        .native("fillInStackTrace", |t, this: Handle| exceptions::fill_in_stack_trace(t, this).map(|()| this));
    natives.class("java/lang/NullPointerException").native("getExtendedNPEMessage", |t, this: Handle| {
        let is_wanted = !library().launch.switches.omits_null_details;
        Ok(is_wanted.then(|| exceptions::null_pointer_message(this.obj(t))).flatten())
    });
    natives
        .class(ELEMENT)
        .native("initStackTraceElements([Ljava/lang/StackTraceElement;Ljava/lang/Object;", describe_backtrace)
        .native("initStackTraceElements", |t, (elements, throwable): (Handle, Handle)| {
            let backtrace = throwable.object(t, exceptions::BACKTRACE.offset());
            describe_backtrace(t, (elements, backtrace))
        });
    natives
        .class("java/lang/Thread")
        .native("getStackTrace0", |t, thread: Handle| {
            let frames = sample(t, &[Some(thread)]).remove(0);
            frames.map(|frames| to_elements(t, frames)).transpose()
        })
        .native("dumpThreads", |t, threads: Handle| {
            let threads: Vec<_> = (0..threads.length(t)).map(|index| threads.element(t, index)).collect();
            let (class, stacks) = (boot_class(t, ELEMENT)?.array_class(t)?, sample(t, &threads));
            array_of(t, class, stacks, |t, frames| frames.map(|frames| to_elements(t, frames)).transpose())
        });
}

fn describe_backtrace(t: &mut Mutator, (elements, backtrace): (Handle, Option<Handle>)) -> Throws<()> {
    let frames = backtrace.map(|backtrace| exceptions::backtrace_frames(backtrace.obj(t))).unwrap_or_default();
    (0..elements.length(t)).zip(frames).try_for_each(|(index, frame)| {
        t.scoped(|t| elements.element(t, index).map_or(Ok(()), |element| describe(t, element, frame)))
    })
}

/// Fills in a `StackTraceElement`.
pub fn describe(t: &mut Mutator, element: Handle, JavaFrame { method, bci }: JavaFrame) -> Throws<()> {
    let class = method.class();
    let texts = [
        (&MODULE_NAME, class.module.name()),
        (&MODULE_VERSION, class.module.description().and_then(|module| module.version.as_deref())),
        (&METHOD_NAME, Some(method.name)),
        (&FILE_NAME, method.version().source_file()),
    ];
    for (field, text) in texts {
        let string = text.map(|text| strings::new_interned(t, text)).transpose()?;
        element.set_object(t, field.offset(), string);
    }
    let name = reflect::class::name_of(t, class)?;
    element.set_object(t, CLASS_NAME.offset(), name);
    element.set_object(t, CLASS.offset(), class.mirror());
    let loader_name = class.loader.object(t).and_then(|loader| loader.object(NAME_OF_LOADER.offset()));
    element.obj(t).set_object(LOADER_NAME.offset(), loader_name);
    let line = if method.is_native() { NATIVE_LINE } else { method.line_at(bci).map_or(UNKNOWN_LINE, i32::from) };
    element.set(t, LINE.offset(), line);
    Ok(())
}

pub fn to_elements(t: &mut Mutator, frames: Vec<JavaFrame>) -> Throws<Handle> {
    let class = boot_class(t, ELEMENT)?;
    array_of(t, class, frames, |t, frame| {
        let element = new_instance(t, class)?;
        describe(t, element, frame).map(|()| element)
    })
}

fn sample(t: &mut Mutator, threads: &[Option<Handle>]) -> Vec<Option<Vec<JavaFrame>>> {
    t.stop_the_world(|t, world| threads.iter().map(|&thread| visible_frames(t, world, thread?.obj(t))).collect())
}

/// The frames that the stack trace of a thread shows, if it is alive. Local handles keep their classes loaded.
pub fn visible_frames(t: &Mutator, world: &StoppedWorld, thread: Obj<'_>) -> Option<Vec<JavaFrame>> {
    // A thread that has been started, but has not attached yet, has none.
    let mut frames = match continuation::carrier_of(thread) {
        Some(carrier) => world.carried_frames(threads::record_of(carrier)?)?,
        None => world.frames_of(threads::record_of(thread)?),
    };
    frames.retain(|frame| !frame.method.traits.hidden);
    for version in frames.iter().map(|frame| frame.method.version()).filter(|version| !version.is_permanent()) {
        t.handle(version.keeper());
    }
    Some(frames)
}

/// A line for each frame, each after a line break, made without running any Java code.
pub fn spell(frames: &[JavaFrame]) -> String {
    frames.iter().map(|frame| format!("\n\tat {frame}")).collect()
}

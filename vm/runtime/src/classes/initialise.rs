//! Linking (JVMS 5.4) and initialisation (5.5).

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::{Access, Hierarchy, VerifyError};
use parking_lot::{Condvar, Mutex};

use crate::classes::{lookup, mirror, pool};
use crate::exceptions::{self, BACKTRACE, message_of};
use crate::execution::entry;
use crate::objects::strings;
use crate::{
    Class, ClassRef, Method, Mutator, Thread, Thrown, Throws, Version, continuations, known_fields, throw, vm,
};

known_fields! {
    "java/lang/Thread" { THREAD_NAME = "name" }
    "java/lang/Throwable" { DEPTH = "depth" }
}

/// The first class file version with stack maps. A class of just this version may fall back to the old verifier.
const STACK_MAPS_VERSION: u16 = 50;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    /// By the thread at this address.
    Running(usize),
    Done,
    Failed,
}

pub(crate) struct Lifecycle {
    linked: AtomicBool,
    /// Compiled code reads this byte.
    pub initialised: AtomicBool,
    state: Mutex<State>,
    finished: Condvar,
}

impl Lifecycle {
    pub(super) fn new(is_ready: bool) -> Self {
        Self {
            linked: AtomicBool::new(is_ready),
            initialised: AtomicBool::new(is_ready),
            state: Mutex::new(if is_ready { State::Done } else { State::Waiting }),
            finished: Condvar::new(),
        }
    }

    pub fn has_started(&self) -> bool {
        *self.state.lock() != State::Waiting
    }
}

impl Class {
    #[inline]
    pub fn is_linked(&self) -> bool {
        self.lifecycle.linked.load(Acquire)
    }

    #[inline]
    pub fn is_initialised(&self) -> bool {
        self.lifecycle.initialised.load(Acquire)
    }

    /// Verifies and prepares the class and its supertypes. Threads that race here repeat harmless work.
    pub fn link(&'static self, t: &mut Mutator) -> Throws<()> {
        if self.is_linked() {
            return Ok(());
        }
        t.check_stack()?;
        self.superclass.iter().chain(&self.interfaces).try_for_each(|supertype| supertype.link(t))?;
        if !self.loader.is_jdk && !self.is_in_image && !self.is_magic {
            t.scoped(|t| self.version.verify(t))?;
        }
        self.version.inline_subroutines(t, self.methods())?;
        for method in self.methods() {
            let is_intrinsic = method.traits.intrinsic_candidate && vm().observer.is_none();
            let is_replaceable = self.loader.is_boot() && (method.is_native() || is_intrinsic);
            if let Some(leaf) = is_replaceable.then(|| vm().library.leaf(method)).flatten() {
                method.leaf.store(leaf.0, Release);
                method.entry.store(entry::leaf(), Release);
            }
            is_replaceable.then(|| continuations::entry_of(method)).flatten().inspect(|&entry| method.set_entry(entry));
        }
        self.lifecycle.linked.store(true, Release);
        vm().jit.prepare_for_offload(t, self);
        Ok(())
    }

    /// Returns once the class is initialised, or at once if this thread is initialising it.
    #[inline]
    pub fn initialise(&'static self, t: &mut Mutator) -> Throws<()> {
        if self.is_initialised() { Ok(()) } else { t.scoped(|t| self.initialise_slowly(t)) }
    }

    fn initialise_slowly(&'static self, t: &mut Mutator) -> Throws<()> {
        self.link(t)?;
        let (lifecycle, own) = (&self.lifecycle, State::Running(std::ptr::from_ref::<Thread>(t.thread()) as usize));
        if *lifecycle.state.lock() == own {
            return Ok(());
        }
        t.check_stack()?;
        t.handle(self.mirror_obj());
        let found = t.blocking(|| {
            let mut state = lifecycle.state.lock();
            lifecycle.finished.wait_while(&mut state, |state| matches!(state, State::Running(_)));
            if *state == State::Waiting { std::mem::replace(&mut *state, own) } else { *state }
        });
        match found {
            State::Waiting => {}
            State::Failed => {
                let cause = self.mirror().object(t, mirror::FAILURE.offset());
                let message = format!("Could not initialize class {self}");
                return Err(exceptions::throw_caused_by(t, "java/lang/NoClassDefFoundError", &message, cause));
            }
            State::Running(_) | State::Done => return Ok(()),
        }
        let outcome = self.run_initialisers(t).map_err(|_| t.with_emergency_stack(|t| self.record_failure(t)));
        lifecycle.initialised.store(outcome.is_ok(), Release);
        *lifecycle.state.lock() = if outcome.is_ok() { State::Done } else { State::Failed };
        lifecycle.finished.notify_all();
        outcome
    }

    fn run_initialisers(&'static self, t: &mut Mutator) -> Throws<()> {
        for field in self.fields().iter().filter(|field| field.is_static()) {
            if let Some(index) = field.declaration().map(|field| field.constant_value).filter(|&index| index != 0) {
                let value = pool::constant(t, self.version(), index)?;
                self.mirror().store(t, field.offset, field.kind, value);
            }
        }
        if !self.is_interface() {
            self.superclass.map_or(Ok(()), |parent| parent.initialise(t))?;
            self.initialise_interfaces(t)?;
        }
        let initialiser = self.declared_method("<clinit>", "()V").filter(|method| method.is_static());
        initialiser.map_or(Ok(()), |initialiser| t.call(initialiser, &[]).map(drop))
    }

    /// Initialises the superinterfaces that declare a method with a body, each after its own.
    fn initialise_interfaces(&'static self, t: &mut Mutator) -> Throws<()> {
        let is_due = |interface: &ClassRef| {
            !interface.is_initialised()
                && interface.methods().iter().any(|method| !method.is_abstract() && !method.is_static())
        };
        for interface in &self.interfaces {
            // Without this test, an interface would be visited once for each path that leads to it.
            if interface.all_interfaces.iter().any(is_due) {
                t.check_stack()?;
                interface.initialise_interfaces(t)?;
            }
            if is_due(interface) {
                interface.initialise(t)?;
            }
        }
        Ok(())
    }

    /// Keeps a summary of the pending exception for later attempts, and throws what the first attempt sees.
    fn record_failure(&'static self, t: &mut Mutator) -> Thrown {
        let exception = t.take_pending().expect("an initialiser failed");
        let Ok(wrapper) = vm().boot_loader.load(t, "java/lang/ExceptionInInitializerError") else {
            return t.throw(exception.obj(t));
        };
        let thread = t.current_thread().and_then(|thread| thread.object(THREAD_NAME.offset())).map(strings::to_rust);
        let detail = message_of(exception.obj(t)).map(|message| format!(": {message}")).unwrap_or_default();
        let summary =
            format!("Exception {}{detail} [in thread \"{}\"]", exception.class(t), thread.unwrap_or_default());
        if let Ok(error) = exceptions::new_exception(t, wrapper, Some(&summary)) {
            error.set_object(t, BACKTRACE.offset(), exception.object(t, BACKTRACE.offset()));
            error.set(t, DEPTH.offset(), exception.get::<i32>(t, DEPTH.offset()));
            self.mirror().set_object(t, mirror::FAILURE.offset(), error);
        }
        t.take_pending();
        let is_error = exception.class(t).ancestry().any(|class| &*class.name == "java/lang/Error");
        let thrown = if is_error {
            Ok(exception)
        } else {
            t.construct(wrapper, "(Ljava/lang/Throwable;)V", &[exception.into()])
        };
        thrown.map_or_else(|thrown| thrown, |exception| t.throw(exception.obj(t)))
    }
}

impl Version {
    pub(super) fn verify(&self, t: &mut Mutator) -> Throws<()> {
        let Some(file) = self.file else { return Ok(()) };
        if file.major < STACK_MAPS_VERSION {
            return vm().library.verify_old_class(t, self);
        }
        let hierarchy = &mut LoadedHierarchy { t, class: self.class() };
        let verdict = match vm().cache.as_ref().filter(|_| std::ptr::eq(self, self.class().version())) {
            Some(cache) => cache.verify(self.class(), file, hierarchy),
            None => cortado_classfile::verify(file, hierarchy),
        };
        match verdict {
            Ok(()) => Ok(()),
            Err(VerifyError::Lookup(thrown)) => Err(thrown),
            Err(VerifyError::Rejected(_)) if file.major == STACK_MAPS_VERSION => vm().library.verify_old_class(t, self),
            Err(VerifyError::Rejected(reason)) => throw!(t, "VerifyError", "{reason}"),
            Err(VerifyError::Malformed(reason)) => throw!(t, "ClassFormatError", "{reason}"),
        }
    }

    /// No engine knows `jsr` and `ret`, which only old class files have.
    pub(super) fn inline_subroutines(&self, t: &mut Mutator, methods: &[Method]) -> Throws<()> {
        let Some(file) = self.file.filter(|file| file.major <= STACK_MAPS_VERSION) else { return Ok(()) };
        for (method, declared) in methods.iter().zip(file.methods.iter()) {
            match file.code(declared).as_ref().map(cortado_classfile::inline_subroutines) {
                Some(Ok(Some(code))) => method.rewrite(code),
                Some(Err(reason)) => return throw!(t, "VerifyError", "{reason} in {method}"),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Answers the verifier's questions with the loader of the class under verification.
struct LoadedHierarchy<'t> {
    t: &'t mut Mutator,
    class: ClassRef,
}

impl LoadedHierarchy<'_> {
    fn load(&mut self, name: &str) -> Throws<ClassRef> {
        if self.class.is_named(name) { Ok(self.class) } else { self.class.loader.load(self.t, name) }
    }
}

impl Hierarchy for LoadedHierarchy<'_> {
    type Error = Thrown;

    fn is_interface(&mut self, name: &str) -> Throws<bool> {
        Ok(self.load(name)?.is_interface())
    }

    fn extends(&mut self, class: &str, ancestor: &str) -> Throws<bool> {
        Ok(self.load(class)?.is_subtype_of(self.load(ancestor)?))
    }

    fn foreign_protected(
        &mut self,
        class: &str,
        name: &str,
        descriptor: &str,
        is_method: bool,
    ) -> Throws<Option<String>> {
        let Some(class) = self.class.ancestry().skip(1).find(|ancestor| &*ancestor.name == class) else {
            return Ok(None);
        };
        let member = match is_method {
            true => lookup::method(class, name, descriptor).map(|method| (method.class(), method.access)),
            false => lookup::field(class, name, descriptor).map(|field| (field.class(), field.access)),
        };
        let foreign = member
            .filter(|(owner, access)| access.contains(Access::PROTECTED) && !owner.shares_package_with(self.class));
        Ok(foreign.map(|(owner, _)| owner.name.to_string()))
    }
}

//! Passing class files through the agents' transformers.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cortado_runtime::classes::{self, Definition, Redefinition};

use super::{AGENTS, Agent, IMPLEMENTATION, agent};
use crate::prelude::*;
use crate::reflect::class::PROTECTION_DOMAIN;

known_fields! { "java/lang/instrument/ClassDefinition" { CLASS = "mClass", CLASS_FILE = "mClassFile" } }

/// Whether any transformer was ever added. Until then, loading a class takes no lock here.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The agents whose transformers are running on this thread. They do not see the classes that they load.
    static BUSY: RefCell<Vec<*const Agent>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn enable(position: usize, retransforms: bool, exist: bool) -> Throws<()> {
    IS_IN_USE.store(true, Relaxed);
    agent(position).transformers[usize::from(retransforms)].exist.store(exist, Relaxed);
    Ok(())
}

/// A class, as transformers are told of it.
struct Subject<'a> {
    loader: &'static Loader,
    name: Option<&'a str>,
    redefined: Option<ClassRef>,
    protection_domain: Option<Handle>,
}

/// Implements [`Library::transform_class`](cortado_runtime::Library::transform_class).
pub fn on_load(t: &mut Mutator, definition: &mut Definition<'_>) -> Throws<Option<Box<[u8]>>> {
    // A thread that has no `java.lang.Thread` yet cannot run an agent's code.
    if !IS_IN_USE.load(Relaxed) || definition.hidden.is_some() || t.thread().object(t).is_none() {
        return Ok(None);
    }
    let Definition { loader, name, protection_domain, .. } = *definition;
    let mut bytes = definition.source.bytes().into();
    let untransformed = Subject { loader, name, redefined: None, protection_domain }.transform(t, &mut bytes, true)?;
    if *bytes != *definition.source.bytes() {
        definition.source = bytes.into();
    }
    Ok(untransformed)
}

/// Implements `Instrumentation.retransformClasses`.
pub(super) fn retransform(t: &mut Mutator, classes: Handle) -> Throws<()> {
    let request = |index| classes.element(t, index).map(|mirror| (Class::of_mirror(mirror.obj(t)), None));
    let requests = (0..classes.length(t)).map(request).collect();
    replace(t, requests)
}

/// Implements `Instrumentation.redefineClasses`.
pub(super) fn redefine(t: &mut Mutator, definitions: Handle) -> Throws<()> {
    let request = |index| {
        let definition = definitions.obj(t).element(index)?;
        let bytes = definition.object(CLASS_FILE.offset())?.elements::<u8>().into();
        Some((Class::of_mirror(definition.object(CLASS.offset())?), Some(bytes)))
    };
    let requests = (0..definitions.length(t)).map(request).collect();
    replace(t, requests)
}

/// A class, and its new class file unless it is being retransformed.
type Request = (ClassRef, Option<Box<[u8]>>);

fn replace(t: &mut Mutator, requests: Option<Vec<Request>>) -> Throws<()> {
    let Some(requests) = requests else { return throw!(t, "NullPointerException") };
    // The caller could empty its array meanwhile.
    requests.iter().for_each(|(class, _)| _ = t.handle(class.mirror_obj()));
    if requests.iter().any(|(class, _)| !class.is_modifiable()) {
        return throw!(t, "java/lang/instrument/UnmodifiableClassException", "Invalid class");
    }
    let mut redefinitions = Vec::new();
    for (class, given) in requests {
        let protection_domain = class.mirror().object(t, PROTECTION_DOMAIN.offset());
        let subject =
            Subject { loader: class.loader, name: Some(&class.name), redefined: Some(class), protection_domain };
        let is_new = given.is_some();
        let mut bytes = given.unwrap_or_else(|| class.untransformed_bytes());
        let untransformed = subject.transform(t, &mut bytes, is_new)?;
        redefinitions.push(Redefinition { class, bytes, untransformed });
    }
    classes::redefine(t, redefinitions)
}

impl Subject<'_> {
    /// Runs the transformers. Those that do not retransform see only bytes that are new. Returns what the others
    /// were given, if they changed it.
    fn transform(&self, t: &mut Mutator, bytes: &mut Box<[u8]>, is_new: bool) -> Throws<Option<Box<[u8]>>> {
        if is_new && let Some(changed) = t.scoped(|t| self.pass(t, bytes, false))? {
            *bytes = changed;
        }
        Ok(t.scoped(|t| self.pass(t, bytes, true))?.map(|changed| std::mem::replace(bytes, changed)))
    }

    /// What one kind of transformers makes of `bytes`, if they change them.
    fn pass(&self, t: &mut Mutator, bytes: &[u8], retransform: bool) -> Throws<Option<Box<[u8]>>> {
        let mut agents = AGENTS.read().clone();
        agents.retain(|&agent| {
            let is_busy = BUSY.with_borrow(|busy| busy.contains(&std::ptr::from_ref(agent)));
            agent.transformers[usize::from(retransform)].exist.load(Relaxed) && !is_busy
        });
        let package = self.name.map_or("", descriptor::package_of);
        let module = self.loader.named_module_of(package).and_then(|module| module.object(t)).map(|it| t.handle(it));
        let mut changed: Option<Box<[u8]>> = None;
        for agent in agents {
            BUSY.with_borrow_mut(|busy| busy.push(agent));
            let answer = self.ask(t, agent, module, changed.as_deref().unwrap_or(bytes), retransform);
            BUSY.with_borrow_mut(Vec::pop);
            changed = answer?.or(changed);
        }
        // The new code may name the agent's classes, which are in unnamed modules.
        if let Some(module) = module.filter(|_| changed.is_some()) {
            t.call_named(
                "jdk/internal/module/Modules",
                "transformedByAgent",
                "(Ljava/lang/Module;)V",
                &[module.into()],
            )?;
        }
        Ok(changed)
    }

    fn ask(
        &self,
        t: &mut Mutator,
        agent: &Agent,
        module: Option<Handle>,
        bytes: &[u8],
        retransform: bool,
    ) -> Throws<Option<Box<[u8]>>> {
        let arguments = [
            agent.instrumentation.get().map(|instrumentation| instrumentation.handle()).into(),
            module.into(),
            self.loader.handle(t).into(),
            self.name.map(|name| strings::new(t, name)).transpose()?.into(),
            self.redefined.map(Class::mirror).into(),
            self.protection_domain.into(),
            new_byte_array(t, bytes)?.into(),
            retransform.into(),
        ];
        let descriptor = "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
                          Ljava/security/ProtectionDomain;[BZ)[B";
        let answer = t.call_named(IMPLEMENTATION, "transform", descriptor, &arguments)?;
        Ok(answer.object().map(|array| array.obj(t).elements::<u8>().into()))
    }
}

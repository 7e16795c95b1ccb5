//! Java agents. The VM binds the natives of `java.lang.instrument` itself, so there is no JVMTI in between.

pub mod attach;
mod jar;
mod transform;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, RwLock};

pub use self::jar::AgentJar;
pub use self::transform::on_load;
use crate::prelude::*;
use crate::reflect::class::mirrors;

const IMPLEMENTATION: &str = "sun/instrument/InstrumentationImpl";

/// In order of loading. An agent is never unloaded, and its `Instrumentation` holds its position here.
static AGENTS: RwLock<Vec<&'static Agent>> = RwLock::new(Vec::new());

/// The transformers of an agent that take part in retransformations, or those that do not.
#[derive(Default)]
struct Transformers {
    exist: AtomicBool,
    native_prefixes: Mutex<Vec<String>>,
}

struct Agent {
    jar: AgentJar,
    instrumentation: OnceLock<Global>,
    /// Indexed by whether they retransform.
    transformers: [Transformers; 2],
}

fn agent(position: usize) -> &'static Agent {
    AGENTS.read()[position]
}

/// The ways in which an agent starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// `-javaagent`.
    Premain,
    /// A tool has attached.
    Attached,
    /// The manifest of the jar that is being run names it.
    Launcher,
}

/// Runs the `premain` of each `-javaagent`.
pub fn start_all(t: &mut Mutator) -> Throws<()> {
    library().agent_jars.iter().try_for_each(|jar| t.scoped(|t| start(t, jar.clone())))
}

fn start(t: &mut Mutator, jar: AgentJar) -> Throws<()> {
    if jar.entry == Entry::Attached {
        jar.boot_class_path.iter().for_each(|path| library().boot_classes.append(path));
        load_module(t, "java.instrument")?;
    }
    if jar.entry != Entry::Launcher {
        append_to_class_path(t, &jar.path)?;
    }
    let agent = &*Box::leak(Box::new(Agent { jar, instrumentation: OnceLock::new(), transformers: <_>::default() }));
    let position = {
        let mut agents = AGENTS.write();
        agents.push(agent);
        agents.len() - 1
    };
    let (jar, class) = (&agent.jar, boot_class(t, IMPLEMENTATION)?);
    let warns = jar.entry == Entry::Attached && library().launch.switches.allows_late_agents.is_none();
    let arguments = [Value::Long(position as i64), jar.can_redefine.into(), jar.can_prefix.into(), warns.into()];
    let instrumentation = match class.declared_method("<init>", "(JZZZ)V") {
        Some(_) => t.construct(class, "(JZZZ)V", &arguments),
        None => t.construct(class, "(JZZ)V", &arguments[..3]),
    }?;
    agent.instrumentation.get_or_init(|| Global::new(instrumentation.obj(t)));

    let method = if jar.entry == Entry::Premain { "loadClassAndCallPremain" } else { "loadClassAndCallAgentmain" };
    let options = jar.options.as_deref().map(|options| strings::new(t, options)).transpose()?;
    let arguments = [instrumentation.into(), strings::new(t, &jar.class)?.into(), options.into()];
    t.call_named(IMPLEMENTATION, method, "(Ljava/lang/String;Ljava/lang/String;)V", &arguments).map(drop)
}

/// Brings in a module of the JDK that the program was started without.
fn load_module(t: &mut Mutator, name: &str) -> Throws<()> {
    let (modules, name) = ("jdk/internal/module/Modules", strings::new(t, name)?);
    t.call_named(modules, "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;", &[name.into()]).map(drop)
}

fn append_to_class_path(t: &mut Mutator, jar: &str) -> Throws<()> {
    let loader = system_loader(t)?;
    let class = loader.class(t);
    let Some(append) = lookup::method(class, "appendToClassPathForInstrumentation", "(Ljava/lang/String;)V") else {
        return throw!(t, "UnsupportedOperationException", "{class} has no method appendToClassPathForInstrumentation");
    };
    let path = strings::new(t, jar)?;
    t.call_virtual(append, &[loader.into(), path.into()]).map(drop)
}

/// The name of a native method before agents wrapped it, if they have.
pub fn unprefixed(name: &str) -> Option<&str> {
    let agents = AGENTS.read();
    let all = agents.iter().flat_map(|agent| &agent.transformers).flat_map(|it| it.native_prefixes.lock().clone());
    let bare = all.rev().fold(name, |name, prefix| name.strip_prefix(&prefix).unwrap_or(name));
    (bare != name).then_some(bare)
}

/// The receiver of a native, and the position of its agent.
type This = Handle;
type Position = usize;

pub fn register(natives: &mut Natives) {
    natives
        .class(IMPLEMENTATION)
        .native("jarFile", |_, (_, position): (This, Position)| Ok(agent(position).jar.path.as_str()))
        .native("isRetransformClassesSupported0", |_, (_, at): (This, Position)| Ok(agent(at).jar.can_retransform))
        .native("isModifiableClass0", |_, (_, _, class): (This, Position, ClassRef)| Ok(class.is_modifiable()))
        .native("setHasTransformers", |_, (_, position, exist): (This, _, _)| transform::enable(position, false, exist))
        .native("setHasRetransformableTransformers", |_, (_, position, exist): (This, _, _)| {
            transform::enable(position, true, exist)
        })
        .native("retransformClasses0", |t, (_, _, classes): (This, Position, _)| transform::retransform(t, classes))
        .native("redefineClasses0", |t, (_, _, definitions): (This, Position, _)| transform::redefine(t, definitions))
        .native("getAllLoadedClasses0", |t, ()| classes_where(t, |class| class.is_hidden || knows(class.loader, class)))
        .native("getInitiatedClasses0", |t, (_, _, loader): (This, Position, _)| {
            classes_where(t, |class| knows(loader, class))
        })
        .native("getObjectSize0", |t, (_, _, object): (This, Position, Handle)| {
            Ok(object.obj(t).untracked().size() as i64)
        })
        .native("appendToClassLoaderSearch0", |t, (_, _, jar, is_boot): (This, Position, String, bool)| {
            if !is_boot {
                return append_to_class_path(t, &jar);
            }
            library().boot_classes.append(&crate::locale::path(&jar));
            Ok(())
        })
        .native("setNativeMethodPrefixes", |t, (_, position, given, retransform): (This, _, Handle, bool)| {
            let given = given.obj(t);
            let prefixes = (0..given.length()).filter_map(|index| given.element(index)).map(strings::to_rust).collect();
            *agent(position).transformers[usize::from(retransform)].native_prefixes.lock() = prefixes;
            Ok(())
        })
        .native("loadAgent0", |t, path: String| match AgentJar::read(&path, Some(""), Entry::Launcher) {
            Ok(jar) => {
                jar.boot_class_path.iter().for_each(|path| library().boot_classes.append(path));
                start(t, jar)
            }
            Err(reason) => throw!(t, "InternalError", "{reason}"),
        });
}

/// Whether `loader` is an initiating loader of `class`. No loader is that of a class whose definition failed.
fn knows(loader: &Loader, class: ClassRef) -> bool {
    loader.find(&class.name) == Some(class)
}

fn classes_where(t: &mut Mutator, is_wanted: impl Fn(ClassRef) -> bool) -> Throws<Handle> {
    let mut classes = vm().classes.all();
    classes.retain(|&class| is_wanted(class));
    // Making the array could unload them.
    classes.iter().for_each(|class| _ = t.handle(class.mirror_obj()));
    mirrors(t, classes)
}

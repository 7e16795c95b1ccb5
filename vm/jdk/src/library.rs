//! OpenJDK as the runtime sees it.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::time::Instant;

use cortado_home::Jdk;
use cortado_runtime::classes::{Definition, Source};
use cortado_runtime::{Invoker, Leaf, Library, MonitorEvent, Native, ThreadStatus};

use crate::agents::{self, AgentJar};
use crate::boot_classes::BootClasses;
use crate::natives::access_control;
use crate::prelude::*;
use crate::shared_object::SharedObject;
use crate::{
    Launch, binding, exports, intrinsics, invoke, jni, management, natives, reflect, signals, switches, threads,
};

/// The class file version of release N is N plus this.
const CLASS_FILE_VERSION_BASE: u16 = 44;

pub struct OpenJdk {
    pub jdk: Jdk,
    pub launch: Launch,
    pub boot_classes: BootClasses,
    pub agent_jars: Vec<AgentJar>,
    pub libjava: SharedObject,
    pub started: Instant,
    natives: Natives,
}

static LIBRARY: OnceLock<OpenJdk> = OnceLock::new();

pub fn library() -> &'static OpenJdk {
    LIBRARY.get().expect("the JDK is opened before the VM starts")
}

impl OpenJdk {
    pub fn open(jdk: Jdk, mut launch: Launch) -> Result<&'static Self, String> {
        let started = Instant::now();
        let libjava = SharedObject::of_jdk(&jdk, "java").map_err(|reason| {
            format!("{reason}\nThe executable must stand in for libjvm.so: call cortado_build::link() in its build.rs.")
        })?;
        let agent_jars: Vec<_> = launch.agents.iter().map(|it| AgentJar::of_option(it)).collect::<Result<_, _>>()?;
        launch.boot_class_path.extend(agent_jars.iter().flat_map(|jar| jar.boot_class_path.clone()));
        let boot_classes = BootClasses::new(&launch);
        let mut table = Natives::default();
        for register in [
            natives::register,
            agents::register,
            intrinsics::register,
            reflect::register,
            invoke::register,
            management::register,
            signals::register,
        ] {
            register(&mut table);
        }
        Ok(LIBRARY.get_or_init(|| Self { jdk, launch, boot_classes, agent_jars, libjava, started, natives: table }))
    }
}

impl Library for OpenJdk {
    fn class_file_version(&self) -> u16 {
        self.jdk.release as u16 + CLASS_FILE_VERSION_BASE
    }

    fn boot_class(&self, name: &str) -> Option<Source> {
        self.boot_classes.find(name)
    }

    fn transform_class(&self, t: &mut Mutator, definition: &mut Definition<'_>) -> Throws<Option<Box<[u8]>>> {
        agents::on_load(t, definition)
    }

    fn injected_fields(&self, class: &str) -> &'static [(&'static str, &'static str)] {
        match class {
            "java/lang/Class" => {
                &[("protectionDomain", "Ljava/lang/Object;"), ("signers", "[Ljava/lang/Object;"), ("modifiers", "C")]
            }
            "java/lang/invoke/MemberName" => &[("<field>", "J")],
            "java/lang/Thread" if self.jdk.release == 17 => threads::contention::FIELDS,
            "java/lang/Thread$FieldHolder" => threads::contention::FIELDS,
            _ => &[],
        }
    }

    fn complete_mirror(&self, t: &Mutator, class: ClassRef, protection_domain: Option<Handle>) {
        reflect::class::complete_mirror(t, class, protection_domain);
    }

    fn note_definition(&self, t: &Mutator, class: ClassRef, protection_domain: Option<Handle>) {
        switches::log_class(t, class, protection_domain);
    }

    fn note_full_heap(&self, t: &mut Mutator, message: &str) {
        switches::react_to_full_heap(t, message);
    }

    fn guards_packages(&self, caller: ClassRef) -> bool {
        access_control::guards_packages(caller)
    }

    fn check_package_access(&self, t: &mut Mutator, caller: ClassRef, class: ClassRef) -> Throws<()> {
        access_control::check_package_access(t, caller, class)
    }

    fn verify_old_class(&self, t: &mut Mutator, version: &Version) -> Throws<()> {
        exports::old_verifier::verify(t, version)
    }

    fn is_magic(&self, name: &str) -> bool {
        name == "jdk/internal/reflect/MagicAccessorImpl"
    }

    fn bind_native(&self, t: &mut Mutator, method: &'static Method) -> Throws<Native> {
        match self.natives.native(method) {
            Some(native) => Ok(Native::Vm(native)),
            None => t.scoped(|t| binding::find_jni_function(t, method)).map(Native::Jni),
        }
    }

    fn leaf(&self, method: &Method) -> Option<Leaf> {
        self.natives.leaf(method)
    }

    fn jni_functions(&self) -> *const c_void {
        jni::functions()
    }

    fn attach_for_upcall(&self) -> Option<&'static Thread> {
        Thread::current().or_else(threads::attach_until_exit)
    }

    fn set_thread_status(&self, thread: Obj<'_>, status: ThreadStatus) {
        threads::status::set(thread, status);
    }

    fn monitors_pin(&self) -> bool {
        natives::continuation::monitors_pin()
    }

    fn may_unmount_for_monitor(&self, thread: Obj<'_>) -> bool {
        natives::continuation::may_unmount_for_monitor(thread)
    }

    fn tell_virtual(&self, thread: Obj<'_>, event: MonitorEvent) {
        natives::continuation::tell(thread, event);
    }

    fn link_call_site(&self, t: &mut Mutator, caller: &'static Version, index: u16) -> Throws<Invoker> {
        invoke::link::call_site(t, caller, index)
    }

    fn link_polymorphic(
        &self,
        t: &mut Mutator,
        caller: ClassRef,
        class: ClassRef,
        name: &str,
        descriptor: &str,
    ) -> Throws<Invoker> {
        invoke::link::polymorphic_call(t, caller, class, name, descriptor)
    }

    fn link_constant(&self, t: &mut Mutator, caller: &'static Version, index: u16) -> Throws<Option<Handle>> {
        invoke::link::constant(t, caller, index)
    }
}

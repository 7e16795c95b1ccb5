//! The VM as a compiler sees it.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::abi::Target;
use cortado_api::profile::Profile;
use cortado_api::*;
use cortado_classfile::{Access, Constant, Kind, op};
use cortado_heap::Slot;
use cortado_heap::layout::ARRAY_ELEMENTS;

use crate::classes::pool::{self, Resolved};
use crate::classes::{hierarchy, lookup};
use crate::execution::linkers;
use crate::jit::code::Unresolved;
use crate::jit::offload::Loop;
use crate::jit::{Jit, call_sites, constant_cell};
use crate::{Class, ClassRef, Field, Method, Mutator, Obj, Thread, Version, vm};

pub(super) struct View<'a> {
    jit: &'a Jit,
    thread: &'static Thread,
    /// The classes that the compiler has been told about and that can be unloaded.
    versions: RefCell<Vec<&'static Version>>,
    /// The classes whose methods the compiler has read, and so may have inlined.
    code_owners: RefCell<Vec<ClassId>>,
    /// [`Jit::redefinitions`] at the start.
    redefinitions: u32,
    constants: RefCell<Vec<ObjectConstant>>,
    unresolved: RefCell<Vec<Unresolved>>,
    used_placeholder: Cell<bool>,
    /// Whether each loop that the compiler asked about was offloaded. `None` for kernels, to which no loop is.
    offloads: Option<RefCell<Vec<(&'static Loop, bool)>>>,
    /// The instructions that a kernel wants linked.
    pub to_link: RefCell<Vec<(&'static Method, u32)>>,
}

impl Jit {
    pub fn with_view<R>(&self, t: &Mutator, method: &Method, body: impl FnOnce(&dyn VmView) -> R) -> R {
        let view = View::new(self, t.thread(), method);
        let result = body(&view);
        view.release_constants(&[]);
        result
    }
}

/// What a compiler has been told, as far as that can go out of date.
pub(super) struct Findings {
    /// Those versions of classes that can be unloaded.
    pub versions: Vec<&'static Version>,
    pub code_owners: Vec<ClassId>,
    pub unresolved: Vec<Unresolved>,
}

impl<'a> View<'a> {
    pub fn new(jit: &'a Jit, thread: &'static Thread, method: &Method) -> Self {
        let view = Self {
            jit,
            thread,
            versions: RefCell::default(),
            code_owners: RefCell::default(),
            redefinitions: jit.redefinitions.load(Relaxed),
            constants: RefCell::default(),
            unresolved: RefCell::default(),
            used_placeholder: Cell::new(false),
            offloads: Some(RefCell::default()),
            to_link: RefCell::default(),
        };
        view.note_version(method.version());
        view
    }

    pub fn for_kernels(self) -> Self {
        Self { offloads: None, ..self }
    }

    /// Whether a loop has started being offloaded since the compiler asked.
    pub fn missed_an_offload(&self) -> bool {
        let is_stale = |&(offered, answer): &(&Loop, bool)| offered.has_moved() != answer;
        self.offloads.as_ref().is_some_and(|answers| answers.borrow().iter().any(is_stale))
    }

    /// Runs `body` with the right to touch the heap. A compiler thread otherwise counts as stopped.
    #[inline]
    pub fn running<R>(&self, body: impl FnOnce(&Mutator) -> R) -> R {
        // SAFETY: a view is used only on its own thread, which is either running or in native code.
        unsafe {
            match self.thread.running.load(Relaxed) {
                true => body(&Mutator::from_thread(self.thread)),
                false => Mutator::from_native(self.thread.jni_env(), |t| body(t)),
            }
        }
    }

    /// Like [`Self::running`], unless the compilation is already lost, when its mirrors may be gone.
    fn ask<R>(&self, question: impl FnOnce(&Mutator) -> Option<R>) -> Option<R> {
        self.running(|t| if self.is_outdated() { None } else { question(t) })
    }

    pub fn is_outdated(&self) -> bool {
        let has_dead_class = || self.versions.borrow().iter().any(|version| version.is_unloaded());
        self.used_placeholder.get() || self.redefinitions != self.jit.redefinitions.load(Relaxed) || has_dead_class()
    }

    pub fn findings(&self) -> Findings {
        Findings {
            versions: self.versions.take(),
            code_owners: self.code_owners.take(),
            unresolved: self.unresolved.take(),
        }
    }

    /// Ends the compilation's constants, but for those that installed code has taken over, which are sorted.
    pub fn release_constants(&self, kept: &[ObjectConstant]) {
        for constant in self.constants.take() {
            self.jit.compiler_constants.lock().remove(&constant);
            if kept.binary_search(&constant).is_err() {
                self.jit.release_constant(constant);
            }
        }
    }

    #[inline]
    pub fn note(&self, class: ClassRef) -> ClassRef {
        self.note_version(class.version());
        class
    }

    #[inline]
    fn note_version(&self, version: &'static Version) {
        if !version.is_permanent() && !self.versions.borrow().contains(&version) {
            self.versions.borrow_mut().push(version);
        }
    }

    fn class_by(&self, id: ClassId) -> ClassRef {
        self.note(Class::by_id(id))
    }

    fn id(&self, class: ClassRef) -> ClassId {
        self.note(class).id
    }

    fn method_by(&self, method: MethodRef) -> &'static Method {
        // SAFETY: the compiler has it from this view or its request, and no class is freed during a compilation.
        let method = unsafe { Method::from_ref(method) };
        self.note_version(method.version());
        method
    }

    fn method_ref(&self, method: &Method) -> MethodRef {
        let current = method.current();
        self.note_version(current.version());
        current.as_ref()
    }

    fn constant(&self, t: &Mutator, object: Obj<'_>) -> Option<ObjectConstant> {
        let mut constants = self.constants.borrow_mut();
        constants.iter().copied().find(|&constant| constant_cell(constant).get(t) == Some(object)).or_else(|| {
            let constant = ObjectConstant(self.jit.data.allocate(size_of::<Root>())? as u32);
            constant_cell(constant).set(Some(object));
            self.jit.compiler_constants.lock().insert(constant);
            constants.push(constant);
            Some(constant)
        })
    }

    fn with_object<R>(&self, constant: ObjectConstant, body: impl FnOnce(&Mutator, Obj<'_>) -> R) -> R {
        self.running(|t| body(t, constant_cell(constant).get(t).expect("a compilation keeps its constants alive")))
    }

    /// Remembers a constant that did not resolve.
    fn or_unresolved<R>(&self, found: Option<R>, constant: Unresolved) -> Option<R> {
        self.unresolved.borrow_mut().extend(found.is_none().then_some(constant));
        found
    }

    fn field_info(&self, field: &'static Field) -> FieldInfo<'static> {
        let declared =
            (field.kind == Kind::Reference).then(|| field.class().loader.foresee_descriptor(field.descriptor));
        FieldInfo {
            class: self.id(field.class()),
            name: field.name,
            descriptor: field.descriptor,
            kind: field.kind,
            offset: field.offset as u32,
            access: field.access,
            declared_class: declared
                .flatten()
                .filter(|class| !class.element_class().is_interface())
                .map(|class| self.id(class)),
            is_stable: field.is_stable,
            is_trusted_final: !field.is_static() && (field.is_trusted_final() || is_jdk_constant(field)),
        }
    }
}

/// Whether it is a final field that the JDK is written to have folded. A call site's target is set by the VM.
fn is_jdk_constant(field: &Field) -> bool {
    const PACKAGES: [&str; 7] = [
        "java/lang",
        "java/lang/invoke",
        "java/lang/reflect",
        "sun/invoke",
        "jdk/internal/reflect",
        "jdk/internal/foreign",
        "jdk/internal/foreign/layout",
    ];
    let class = field.class();
    let is_trusted = PACKAGES.contains(&class.package())
        || class.name.contains("FieldUpdater$")
        || class.name.starts_with("java/util/Optional");
    class.loader.is_boot()
        && is_trusted
        && field.access.contains(Access::FINAL)
        && !class.is_named("java/lang/invoke/CallSite")
}

fn slot_of(owner: &Version, offset: usize) -> ConstantSlot {
    ConstantSlot((owner.keeper_address() + offset) as u64)
}

fn known_bits(kind: Kind, bits: u64) -> KnownValue {
    match kind {
        Kind::Long => KnownValue::Long(bits as i64),
        Kind::Float => KnownValue::Float(f32::from_bits(bits as u32)),
        Kind::Double => KnownValue::Double(f64::from_bits(bits)),
        Kind::Reference => KnownValue::Null,
        _ => KnownValue::Int(bits as i32),
    }
}

fn instance_field_at(class: ClassRef, offset: usize) -> Option<&'static Field> {
    class.ancestry().flat_map(Class::all_fields).find(|field| !field.is_static() && field.offset == offset)
}

/// Whether `object` has a field, static field or element of this kind at `offset`.
pub(super) fn has_member(object: Obj<'_>, offset: usize, kind: Kind) -> bool {
    let class = object.class();
    if let Some(component) = class.component {
        let inside = offset.checked_sub(ARRAY_ELEMENTS).filter(|inside| inside.is_multiple_of(kind.bytes()));
        return component.kind == kind && inside.is_some_and(|inside| inside / kind.bytes() < object.length());
    }
    let statics = if class == Class::class() { Class::of_mirror(object).fields() } else { &[] };
    let field = instance_field_at(class, offset)
        .or_else(|| statics.iter().find(|field| field.is_static() && field.offset == offset));
    field.is_some_and(|field| field.kind == kind)
}

impl VmView for View<'_> {
    fn target(&self) -> Target {
        self.jit.target
    }

    fn method(&self, method: MethodRef) -> MethodInfo<'_> {
        let method = self.method_by(method);
        let class = method.class();
        if !class.is_hidden && !self.code_owners.borrow().contains(&class.id) {
            self.code_owners.borrow_mut().push(class.id);
        }
        MethodInfo {
            class: class.id,
            class_name: &class.name,
            name: method.name,
            descriptor: method.descriptor,
            source_file: method.version().source_file(),
            access: method.access,
            // A class is linked before any of its methods can be called, but a compiler may meet them earlier.
            code: method.code().filter(|_| class.is_linked()),
            pool: method.version().pool(),
            is_jdk: class.loader.is_boot(),
            intrinsic_candidate: method.traits.intrinsic_candidate,
            force_inline: method.traits.force_inline,
            dont_inline: method.traits.dont_inline || method.is_watched() || method.has_leaf(),
            is_lambda_form: method.traits.lambda_form,
            linker: method.linker,
        }
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        let class = self.class_by(class);
        let lifecycle = &class.lifecycle;
        ClassInfo {
            name: &class.name,
            access: class.access,
            superclass: class.superclass.map(|parent| parent.id),
            element: class.component.map(|component| component.kind),
            component: class.component.filter(|component| !component.is_primitive()).map(|component| component.id),
            instance_size: class.plain_size().map(|size| size as u32),
            can_virtualise: !class.is_reference_class() && !class.has_finalizer,
            initialisation: match class.is_initialised() {
                true => Initialisation::Done,
                false => Initialisation::Pending {
                    flag: lifecycle.initialised.as_ptr() as u64,
                    started: lifecycle.has_started(),
                },
            },
            mirror: class.mirror_address() as u64,
            subtype_test: class.subtype_test(),
        }
    }

    fn resolve_class(&self, method: MethodRef, index: u16) -> Option<ClassId> {
        let owner = self.method_by(method).version();
        self.or_unresolved(self.ask(|t| pool::quiet_class(t, owner, index)), Unresolved::Entry(index))
            .map(|class| self.id(class))
    }

    fn resolve_field(&self, method: MethodRef, bci: u32) -> Option<FieldInfo<'_>> {
        let method = self.method_by(method);
        let (opcode, index) = (method.bytecode().bytes[bci as usize], method.pool_index_at(bci));
        let field =
            self.or_unresolved(self.ask(|t| pool::quiet_field(t, method.version(), index)), Unresolved::Entry(index))?;
        pool::check_field_use(method, opcode, field).ok().map(|()| self.field_info(field))
    }

    fn resolve_call(&self, method: MethodRef, bci: u32) -> Option<CallInfo> {
        let method = self.method_by(method);
        let (opcode, index) = (method.bytecode().bytes[bci as usize], method.pool_index_at(bci));
        let call = if opcode == op::INVOKEDYNAMIC {
            let linked =
                if let Some(Resolved::Call(call)) = method.call_site(bci).entry.get() { Some(call) } else { None };
            self.or_unresolved(linked, Unresolved::CallSite { bci })
        } else {
            self.or_unresolved(self.ask(|t| pool::quiet_call(t, method.version(), index)), Unresolved::Entry(index))
        }?;
        let is_selected = matches!(opcode, op::INVOKEVIRTUAL | op::INVOKEINTERFACE);
        let required = if opcode == op::INVOKESPECIAL { call.special_check } else { call.receiver_check };
        call.suits(opcode).then(|| CallInfo {
            method: self.method_ref(call.direct_target(opcode)),
            selection: if is_selected { call.selection } else { Selection::Direct },
            receiver_check: required.map(|interface| self.id(interface)),
            appendix: call.appendix.map(|offset| slot_of(method.version(), offset)),
        })
    }

    fn resolve_loadable(&self, method: MethodRef, index: u16) -> Option<Loadable> {
        let owner = self.method_by(method).version();
        Some(match owner.pool().get(index) {
            Constant::Integer(value) => Loadable::Value(KnownValue::Int(value)),
            Constant::Float(value) => Loadable::Value(KnownValue::Float(value)),
            Constant::Long(value) => Loadable::Value(KnownValue::Long(value)),
            Constant::Double(value) => Loadable::Value(KnownValue::Double(value)),
            Constant::Class(_) => Loadable::Class(self.resolve_class(method, index)?),
            Constant::Dynamic(dynamic) => match owner.resolved(index).get() {
                Some(Resolved::Bits(bits)) => Loadable::Value(known_bits(Kind::of(dynamic.descriptor), bits)),
                Some(Resolved::Object(offset)) => Loadable::Slot(slot_of(owner, offset)),
                _ => return self.or_unresolved(None, Unresolved::Entry(index)),
            },
            _ => Loadable::Slot(slot_of(owner, owner.constant_offset(index))),
        })
    }

    fn class_of_descriptor(&self, method: MethodRef, descriptor: &str) -> Option<ClassId> {
        self.method_by(method).class().loader.foresee_descriptor(descriptor).map(|class| self.id(class))
    }

    fn array_of(&self, component: ClassId) -> Option<ClassId> {
        self.class_by(component).existing_array_class().map(|class| self.id(class))
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        Class::primitive_array(element).id
    }

    fn jdk_class(&self, name: &str) -> Option<ClassId> {
        vm().boot_loader.find(name).map(|class| class.id)
    }

    fn field_at(&self, class: ClassId, offset: u32) -> Option<FieldInfo<'_>> {
        instance_field_at(self.class_by(class), offset as usize).map(|field| self.field_info(field))
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        self.class_by(class).is_subtype_of(self.class_by(other))
    }

    fn select(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef> {
        lookup::select(self.class_by(receiver), self.method_by(method)).ok().map(|target| self.method_ref(target))
    }

    fn unique_target(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef> {
        hierarchy::unique_target(self.class_by(receiver), self.method_by(method)).map(|target| self.method_ref(target))
    }

    fn unique_subtype(&self, class: ClassId) -> Option<ClassId> {
        hierarchy::unique_subtype(self.class_by(class)).map(|class| self.id(class))
    }

    fn slot_value(&self, slot: ConstantSlot) -> Option<ObjectConstant> {
        // SAFETY: the slot is in the mirror of a class that `ask` has found to be loaded.
        self.ask(|t| self.constant(t, Obj::wrap(unsafe { &*(slot.0 as *const Slot) }.load()?)))
    }

    fn mirror_constant(&self, class: ClassId) -> ObjectConstant {
        let class = self.class_by(class);
        self.ask(|t| self.constant(t, class.mirror_obj())).unwrap_or_else(|| {
            // The code will be dropped, so any mirror will do.
            self.used_placeholder.set(true);
            self.running(|_| self.jit.placeholder())
        })
    }

    fn class_of(&self, object: ObjectConstant) -> ClassId {
        self.id(self.with_object(object, |_, object| object.class()))
    }

    fn described_class(&self, mirror: ObjectConstant) -> Option<ClassId> {
        let class =
            self.with_object(mirror, |_, mirror| (mirror.class() == Class::class()).then(|| Class::of_mirror(mirror)));
        class.map(|class| self.id(class))
    }

    fn array_length(&self, array: ObjectConstant) -> Option<u32> {
        self.with_object(array, |_, array| array.class().is_array().then(|| array.length() as u32))
    }

    fn read(&self, object: ObjectConstant, offset: u32, kind: Kind) -> Option<KnownValue> {
        let offset = offset as usize;
        self.with_object(object, |t, object| match kind {
            _ if !has_member(object, offset, kind) => None,
            Kind::Reference => object
                .object(offset)
                .map_or(Some(KnownValue::Null), |value| self.constant(t, value).map(KnownValue::Object)),
            _ => Some(known_bits(kind, object.load(offset, kind))),
        })
    }

    fn linker_target(&self, linker: Linker, object: ObjectConstant) -> Option<CallInfo> {
        let expected =
            if linker == Linker::InvokeBasic { "java/lang/invoke/MethodHandle" } else { "java/lang/invoke/MemberName" };
        let expected = vm().boot_loader.find(expected)?;
        let target = self.with_object(object, |_, object| {
            object.is_instance_of(expected).then(|| linkers::target(linker, object))
        })??;
        let selection =
            if matches!(linker, Linker::Virtual | Linker::Interface) { target.selection() } else { Selection::Direct };
        Some(CallInfo { method: self.method_ref(target), selection, receiver_check: None, appendix: None })
    }

    fn counts_as_caller(&self, method: MethodRef) -> Option<bool> {
        Some(!self.method_by(method).is_plumbing())
    }

    fn is_steady(&self, site: ObjectConstant) -> bool {
        self.with_object(site, call_sites::is_steady)
    }

    fn catches_null_accesses(&self) -> bool {
        crate::faults::catch_null_accesses()
    }

    fn profile(&self, method: MethodRef) -> Option<Profile<'_>> {
        let method = self.method_by(method);
        // Where its callers run cached code, a method may never get baseline code of its own.
        let is_remembered =
            || method.class().is_linked() && self.jit.cache().is_some_and(|cache| cache.has_profile(method));
        method.profile().or_else(|| is_remembered().then(|| self.running(|_| self.jit.profile_of(method)))?)
    }

    fn has_trapped(&self, method: MethodRef, bci: u32, reason: TrapReason) -> bool {
        self.method_by(method).has_trapped(bci, reason)
    }

    fn is_hot_edge(&self, caller: MethodRef, bci: u32, callee: MethodRef) -> bool {
        self.jit.controller.lock().is_hot_edge(CallEdge { caller, bci, callee })
    }

    fn offload_countdown(&self, method: MethodRef, header: u32) -> Option<u32> {
        let method = self.method_by(method);
        self.jit.loops_of(self, method);
        method.offered_loop(header).map(Loop::countdown_address)
    }

    fn offload_gate(&self, method: MethodRef, header: u32) -> Option<Gate> {
        let (answers, method) = (self.offloads.as_ref()?, self.method_by(method));
        self.jit.loops_of(self, method);
        let offered = method.offered_loop(header)?;
        offered.gate().inspect(|gate| answers.borrow_mut().push((offered, gate.has_moved)))
    }

    fn request_linking(&self, method: MethodRef, bci: u32) {
        self.to_link.borrow_mut().push((self.method_by(method), bci));
    }

    fn optimised_size(&self, method: MethodRef) -> Option<usize> {
        self.method_by(method).existing_tiers()?.versions.lock().optimised.map(|code| code.size)
    }
}

//! Passing each question on to the VM.

use cortado_api::abi::Target;
use cortado_api::profile::Profile;
use cortado_api::*;
use cortado_classfile::{Access, Constant, Kind};

use super::privacy::{Origin, Verdict};
use super::{Need, Question, Recorder};

impl Recorder<'_> {
    fn class_answer(&self, question: impl FnOnce() -> Question, class: Option<ClassId>) -> Option<ClassId> {
        class.inspect(|&class| self.note(question(), self.name_class(class)))
    }

    fn method_answer(&self, question: Question, method: Option<MethodRef>) -> Option<MethodRef> {
        method.inspect(|&method| self.note(question, self.name_method(method)))
    }

    /// Zero in any other field or element only means that it has not been set yet.
    fn is_final(&self, holder: ObjectConstant, offset: u32) -> bool {
        let class = self.vm.class_of(holder);
        let is_settled = |field: FieldInfo<'_>| field.access.contains(Access::FINAL);
        self.vm.field_at(class, offset).map_or_else(|| self.vm.class(class).element.is_none(), is_settled)
    }
}

impl VmView for Recorder<'_> {
    fn target(&self) -> Target {
        self.vm.target()
    }

    fn method(&self, method: MethodRef) -> MethodInfo<'_> {
        let info = self.vm.method(method);
        self.require(info.class, if info.code.is_some() { Need::Linked } else { Need::Loaded });
        info
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        let info = self.vm.class(class);
        match info.initialisation {
            Initialisation::Done => _ = self.require(class, Need::Initialised),
            Initialisation::Pending { flag, .. } => {
                self.name_class(class);
                self.transcript.borrow_mut().flags.insert(flag, class);
            }
        }
        info
    }

    fn resolve_class(&self, method: MethodRef, index: u16) -> Option<ClassId> {
        self.class_answer(|| Question::Class(self.method_ordinal(method), index), self.vm.resolve_class(method, index))
    }

    fn resolve_field(&self, method: MethodRef, bci: u32) -> Option<FieldInfo<'_>> {
        let question = Question::Field(self.method_ordinal(method), bci);
        self.vm.resolve_field(method, bci).inspect(|field| self.note(question, self.name_field(field)))
    }

    fn resolve_call(&self, method: MethodRef, bci: u32) -> Option<CallInfo> {
        let question = Question::Call(self.method_ordinal(method), bci);
        self.vm.resolve_call(method, bci).inspect(|call| self.note(question, self.name_call(call)))
    }

    fn resolve_loadable(&self, method: MethodRef, index: u16) -> Option<Loadable> {
        let (loadable, constant) = (self.vm.resolve_loadable(method, index)?, self.vm.method(method).pool.get(index));
        let question = Question::Loadable(self.method_ordinal(method), index);
        match (loadable, constant) {
            (Loadable::Value(_), Constant::Dynamic(_)) => self.object("it holds the value of a dynamic constant"),
            (Loadable::Value(_), _) => {}
            (Loadable::Class(class), _) => self.note(question, self.name_class(class)),
            (Loadable::Slot(slot), _) => {
                self.note(question, [self.name_slot(slot)]);
                self.transcript.borrow_mut().literals.extend(matches!(constant, Constant::String(_)).then_some(slot));
            }
        }
        Some(loadable)
    }

    fn class_of_descriptor(&self, method: MethodRef, descriptor: &str) -> Option<ClassId> {
        let question = || Question::Descriptor(self.method_ordinal(method), descriptor.into());
        self.class_answer(question, self.vm.class_of_descriptor(method, descriptor))
    }

    fn array_of(&self, component: ClassId) -> Option<ClassId> {
        self.class_answer(|| Question::ArrayOf(self.name_class(component)), self.vm.array_of(component))
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        self.name_class(self.vm.primitive_array(element))
    }

    fn jdk_class(&self, name: &str) -> Option<ClassId> {
        self.class_answer(|| Question::JdkClass(name.into()), self.vm.jdk_class(name))
    }

    fn field_at(&self, class: ClassId, offset: u32) -> Option<FieldInfo<'_>> {
        let question = Question::FieldAt(self.name_class(class), offset);
        self.vm.field_at(class, offset).inspect(|field| self.note(question, self.name_field(field)))
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        self.vm.is_subtype(self.name_class(class), self.name_class(other))
    }

    fn select(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef> {
        let question = Question::Select(self.name_class(receiver), self.method_ordinal(method));
        self.method_answer(question, self.vm.select(receiver, method))
    }

    fn unique_target(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef> {
        let question = Question::UniqueTarget(self.name_class(receiver), self.method_ordinal(method));
        self.method_answer(question, self.vm.unique_target(receiver, method))
    }

    fn unique_subtype(&self, class: ClassId) -> Option<ClassId> {
        self.class_answer(|| Question::UniqueSubtype(self.name_class(class)), self.vm.unique_subtype(class))
    }

    fn slot_value(&self, slot: ConstantSlot) -> Option<ObjectConstant> {
        let origin = if self.transcript.borrow().literals.contains(&slot) { Origin::Literal } else { Origin::Program };
        let question = Question::Slot(self.ordinal(slot, |transcript| &transcript.slots));
        self.vm.slot_value(slot).inspect(|&object| self.note(question, self.name_object(object, origin)))
    }

    fn mirror_constant(&self, class: ClassId) -> ObjectConstant {
        let mirror = self.vm.mirror_constant(class);
        self.note(Question::Mirror(self.name_class(class)), self.name_object(mirror, Origin::Program));
        mirror
    }

    fn class_of(&self, object: ObjectConstant) -> ClassId {
        self.vm.class_of(object)
    }

    fn described_class(&self, mirror: ObjectConstant) -> Option<ClassId> {
        self.vm.described_class(mirror)
    }

    fn array_length(&self, array: ObjectConstant) -> Option<u32> {
        let length = self.vm.array_length(array).filter(|&length| self.may_reveal_length(array, length))?;
        self.note(Question::Length(self.object_ordinal(array)), length);
        Some(length)
    }

    fn read(&self, object: ObjectConstant, offset: u32, kind: Kind) -> Option<KnownValue> {
        let value = self.vm.read(object, offset, kind)?;
        let question = Question::Read(self.object_ordinal(object), offset, kind);
        let integer = match value {
            KnownValue::Object(inner) => {
                self.note(question, self.name_object(inner, self.origin(object)));
                return Some(value);
            }
            KnownValue::Null => Some(0),
            KnownValue::Int(value) => Some(value.into()),
            KnownValue::Long(value) => Some(value),
            KnownValue::Float(_) | KnownValue::Double(_) => None,
        };
        if integer == Some(0) && !self.is_final(object, offset) {
            return None;
        }
        match if kind == Kind::Reference { Verdict::Harmless } else { self.judge(object, offset, kind, integer) } {
            Verdict::Harmless => self.note(question, integer),
            Verdict::Withhold => return None,
            Verdict::Private => self.object("it holds a value that an initialiser computed"),
        }
        Some(value)
    }

    fn linker_target(&self, linker: Linker, object: ObjectConstant) -> Option<CallInfo> {
        let question = Question::LinkerTarget(linker, self.object_ordinal(object));
        self.vm.linker_target(linker, object).inspect(|call| self.note(question, self.name_call(call)))
    }

    fn counts_as_caller(&self, method: MethodRef) -> Option<bool> {
        self.vm.counts_as_caller(method)
    }

    fn is_steady(&self, site: ObjectConstant) -> bool {
        self.note_if(self.vm.is_steady(site), Question::IsSteady(self.object_ordinal(site)))
    }

    fn catches_null_accesses(&self) -> bool {
        self.note_if(self.vm.catches_null_accesses(), Question::CatchesNullAccesses)
    }

    fn profile(&self, method: MethodRef) -> Option<Profile<'_>> {
        self.vm.profile(method)
    }

    fn has_trapped(&self, method: MethodRef, bci: u32, reason: TrapReason) -> bool {
        self.vm.has_trapped(method, bci, reason)
    }

    fn is_hot_edge(&self, caller: MethodRef, bci: u32, callee: MethodRef) -> bool {
        self.vm.is_hot_edge(caller, bci, callee)
    }

    fn optimised_size(&self, method: MethodRef) -> Option<usize> {
        self.vm.optimised_size(method)
    }

    fn offload_countdown(&self, method: MethodRef, header: u32) -> Option<u32> {
        self.vm.offload_countdown(method, header).inspect(|_| self.object("it counts towards offloading"))
    }

    fn offload_gate(&self, method: MethodRef, header: u32) -> Option<Gate> {
        self.vm.offload_gate(method, header).inspect(|gate| {
            let ordinal = self.transcript.borrow_mut().gates.add(gate.address);
            self.note(Question::Gate(self.method_ordinal(method), header), (ordinal, gate.is_needed, gate.has_moved));
        })
    }
}

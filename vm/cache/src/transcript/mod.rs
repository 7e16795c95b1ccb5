//! What a compiler asked the VM, and a digest of each answer.
//!
//! Code is right wherever the same questions get the same answers. A question names a method, an object or a slot by
//! the order in which the answers first mentioned it, so asking them again also finds this run's addresses.

mod privacy;
mod view;

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use cortado_api::{CallInfo, ClassId, ConstantSlot, FieldInfo, Linker, MethodRef, ObjectConstant, VmView};
use cortado_classfile::Kind;
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use self::privacy::Origin;

/// What the cache must know of the VM, beyond what a compiler does.
pub trait Identities {
    /// Tells a method from all others, and is the same in every run.
    fn of_method(&self, method: MethodRef) -> (ClassId, u64);
    fn is_boot(&self, class: ClassId) -> bool;
}

/// How far along a class must be before code that was told about it may run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Need {
    Loaded,
    Linked,
    Initialised,
}

type Ordinal = u32;

/// A call of [`VmView`]. Methods, objects and slots are ordinals.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    Class(Ordinal, u16),
    Field(Ordinal, u32),
    Call(Ordinal, u32),
    Loadable(Ordinal, u16),
    Descriptor(Ordinal, Box<str>),
    ArrayOf(ClassId),
    JdkClass(Box<str>),
    FieldAt(ClassId, u32),
    Select(ClassId, Ordinal),
    UniqueTarget(ClassId, Ordinal),
    UniqueSubtype(ClassId),
    Slot(Ordinal),
    Mirror(ClassId),
    Length(Ordinal),
    Read(Ordinal, u32, Kind),
    LinkerTarget(Linker, Ordinal),
    Gate(Ordinal, u32),
    IsSteady(Ordinal),
    CatchesNullAccesses,
}

/// Things in the order of their first mention.
pub(crate) struct Numbering<T> {
    pub all: Vec<T>,
    ordinals: HashMap<T, Ordinal>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Numbering { all: Vec::new(), ordinals: HashMap::new() }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    fn add(&mut self, thing: T) -> Ordinal {
        *self.ordinals.entry(thing).or_insert_with(|| {
            self.all.push(thing);
            self.all.len() as Ordinal - 1
        })
    }

    pub fn find(&self, thing: T) -> Option<Ordinal> {
        self.ordinals.get(&thing).copied()
    }
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub exchanges: Vec<(Question, u64)>,
    asked: HashSet<(Question, u64)>,
    pub methods: Numbering<MethodRef>,
    pub objects: Numbering<ObjectConstant>,
    pub gates: Numbering<u32>,
    slots: Numbering<ConstantSlot>,
    /// The slots of strings.
    literals: HashSet<ConstantSlot>,
    /// Of each object.
    origins: Vec<Origin>,
    pub needs: HashMap<ClassId, Need>,
    /// The address of each initialisation flag that the compiler was given.
    pub flags: HashMap<u64, ClassId>,
    /// Why the code must not be stored.
    pub objection: Option<&'static str>,
}

/// Stands between a compiler and the VM, and takes down what passes.
///
/// An answer that withholds something is left out, as no code can be wrong for knowing less.
pub struct Recorder<'a> {
    vm: &'a dyn VmView,
    identities: &'a dyn Identities,
    pub(crate) transcript: RefCell<Transcript>,
}

impl<'a> Recorder<'a> {
    pub fn new(vm: &'a dyn VmView, identities: &'a dyn Identities, root: MethodRef) -> Self {
        let recorder = Recorder { vm, identities, transcript: RefCell::default() };
        recorder.name_method(root);
        recorder
    }

    /// Asks each question again, and gives the first whose answer differs.
    pub(crate) fn replay(&self, exchanges: Vec<(Question, u64)>) -> Result<(), Question> {
        for (count, exchange) in exchanges.into_iter().enumerate() {
            self.ask(&exchange.0);
            if self.transcript.borrow().exchanges.get(count) != Some(&exchange) {
                return Err(exchange.0);
            }
        }
        Ok(())
    }

    /// Every earlier answer was as before, so each ordinal stands for a thing of the same kind.
    fn ask(&self, question: &Question) {
        let method = |ordinal| self.transcript.borrow().methods.all[ordinal as usize];
        let object = |ordinal| self.transcript.borrow().objects.all[ordinal as usize];
        let slot = |ordinal| self.transcript.borrow().slots.all[ordinal as usize];
        match *question {
            Question::Class(of, index) => _ = self.resolve_class(method(of), index),
            Question::Field(of, bci) => _ = self.resolve_field(method(of), bci),
            Question::Call(of, bci) => _ = self.resolve_call(method(of), bci),
            Question::Loadable(of, index) => _ = self.resolve_loadable(method(of), index),
            Question::Descriptor(of, ref descriptor) => _ = self.class_of_descriptor(method(of), descriptor),
            Question::ArrayOf(component) => _ = self.array_of(component),
            Question::JdkClass(ref name) => _ = self.jdk_class(name),
            Question::FieldAt(class, offset) => _ = self.field_at(class, offset),
            Question::Select(receiver, called) => _ = self.select(receiver, method(called)),
            Question::UniqueTarget(receiver, called) => _ = self.unique_target(receiver, method(called)),
            Question::UniqueSubtype(class) => _ = self.unique_subtype(class),
            Question::Slot(ordinal) => _ = self.slot_value(slot(ordinal)),
            Question::Mirror(class) => _ = self.mirror_constant(class),
            Question::Length(array) => _ = self.array_length(object(array)),
            Question::Read(holder, offset, kind) => _ = self.read(object(holder), offset, kind),
            Question::LinkerTarget(linker, holder) => _ = self.linker_target(linker, object(holder)),
            Question::IsSteady(site) => _ = self.is_steady(object(site)),
            Question::CatchesNullAccesses => _ = self.catches_null_accesses(),
            Question::Gate(of, header) => _ = self.offload_gate(method(of), header),
        }
    }

    fn note(&self, question: Question, answer: impl Hash) {
        let exchange = (question, foldhash::quality::FixedState::default().hash_one(answer));
        let transcript = &mut *self.transcript.borrow_mut();
        if transcript.asked.insert(exchange.clone()) {
            transcript.exchanges.push(exchange);
        }
    }

    /// No withholds something, and so only yes is taken down.
    fn note_if(&self, answer: bool, question: Question) -> bool {
        answer.then(|| self.note(question, ())).is_some()
    }

    fn object(&self, reason: &'static str) {
        self.transcript.borrow_mut().objection = Some(reason);
    }

    fn require(&self, class: ClassId, need: Need) -> ClassId {
        self.transcript.borrow_mut().needs.entry(class).and_modify(|known| *known = need.max(*known)).or_insert(need);
        class
    }

    /// A thing in a question. The compiler can have it only from an answer.
    fn ordinal<T: Copy + Eq + Hash>(&self, thing: T, numbering: fn(&Transcript) -> &Numbering<T>) -> Ordinal {
        let found = numbering(&self.transcript.borrow()).find(thing);
        found.unwrap_or_else(|| {
            self.object("the compiler asked about something that it was never given");
            0
        })
    }

    fn method_ordinal(&self, method: MethodRef) -> Ordinal {
        self.ordinal(method, |transcript| &transcript.methods)
    }

    fn object_ordinal(&self, object: ObjectConstant) -> Ordinal {
        self.ordinal(object, |transcript| &transcript.objects)
    }

    fn name_class(&self, class: ClassId) -> ClassId {
        self.require(class, Need::Loaded)
    }

    fn name_method(&self, method: MethodRef) -> impl Hash + use<> {
        let (class, identity) = self.identities.of_method(method);
        (self.name_class(class), identity, self.transcript.borrow_mut().methods.add(method))
    }

    fn name_slot(&self, slot: ConstantSlot) -> Ordinal {
        self.transcript.borrow_mut().slots.add(slot)
    }

    fn name_object(&self, object: ObjectConstant, origin: Origin) -> impl Hash + use<> {
        let class = self.name_class(self.vm.class_of(object));
        let described = self.vm.described_class(object).map(|class| self.name_class(class));
        let origin = described.map_or(origin, |class| Origin::of_statics(self.identities.is_boot(class)));
        let transcript = &mut *self.transcript.borrow_mut();
        let ordinal = transcript.objects.add(object);
        transcript.origins.resize(transcript.objects.all.len(), origin);
        (ordinal, class, described)
    }

    /// The rest follows from the declaring class.
    fn name_field(&self, field: &FieldInfo<'_>) -> impl Hash + use<> {
        (self.name_class(field.class), field.offset, field.access, field.declared_class.map(|it| self.name_class(it)))
    }

    fn name_call(&self, call: &CallInfo) -> impl Hash + use<> {
        let CallInfo { method, selection, receiver_check, appendix } = *call;
        let receiver_check = receiver_check.map(|class| self.name_class(class));
        (self.name_method(method), selection, receiver_check, appendix.map(|slot| self.name_slot(slot)))
    }
}

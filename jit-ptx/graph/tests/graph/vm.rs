//! A VM with one static method and a few classes.

use std::sync::atomic::{AtomicU32, Ordering};

use cortado_api::abi::Target;
use cortado_api::profile::{Profile, ProfileLayout};
use cortado_api::*;
use cortado_classfile::{Access, Code, ConstantPool, Handler, Kind};

pub const METHOD: MethodRef = MethodRef(1);
const OBJECT: ClassId = ClassId(1);
const SHAPE: ClassId = ClassId(2);
/// Extends `SHAPE`.
const CIRCLE: ClassId = ClassId(3);
pub const INT_ARRAY: ClassId = ClassId(4);

pub struct Vm {
    descriptor: &'static str,
    code: Code,
    pool: ConstantPool,
    layout: ProfileLayout,
    cells: Vec<AtomicU32>,
    pub traps: Vec<(u32, TrapReason)>,
}

impl Vm {
    pub fn new(descriptor: &'static str, bytes: &[u8]) -> Self {
        let code = Code::new(8, 8, bytes, Vec::new());
        let layout = ProfileLayout::of(&code);
        let cells = (0..layout.cells()).map(|_| AtomicU32::new(0)).collect();
        Self { descriptor, code, pool: ConstantPool::default(), layout, cells, traps: Vec::new() }
    }

    /// Adds a handler for every exception.
    pub fn catching(self, covered: std::ops::Range<u16>, target: u16) -> Self {
        let handler = Handler { start: covered.start, end: covered.end, target, catch_type: 0 };
        Self { code: Code::new(8, 8, &self.code.bytes[..], vec![handler]), ..self }
    }

    pub fn record(&self, bci: u32, counts: &[u32]) {
        let profile = Profile { layout: &self.layout, cells: &self.cells };
        profile.at(bci).iter().zip(counts).for_each(|(cell, &count)| cell.store(count, Ordering::Relaxed));
    }
}

macro_rules! answers_the_default {
    ($(fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $(_: $parameter),*) -> $result {
            Default::default()
        }
    )*};
}

impl VmView for Vm {
    fn target(&self) -> Target {
        let collector = Constraints { barrier: Barrier::None, largest_buffered: 0 };
        Target { stubs: 0, class_table: 0, reference_shift: 0, collector }
    }

    fn method(&self, _: MethodRef) -> MethodInfo<'_> {
        MethodInfo {
            class: SHAPE,
            class_name: "Shape",
            name: "method",
            descriptor: self.descriptor,
            source_file: None,
            access: Access::STATIC,
            code: Some(&self.code),
            pool: &self.pool,
            is_jdk: false,
            intrinsic_candidate: false,
            force_inline: false,
            dont_inline: false,
            is_lambda_form: false,
            linker: None,
        }
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        let (name, superclass, subtype_test) = match class {
            OBJECT => ("java/lang/Object", None, SubtypeTest::Display(0)),
            SHAPE => ("Shape", Some(OBJECT), SubtypeTest::Display(1)),
            CIRCLE => ("Circle", Some(SHAPE), SubtypeTest::Exact),
            _ => ("[I", Some(OBJECT), SubtypeTest::Exact),
        };
        ClassInfo {
            name,
            access: Access::PUBLIC,
            superclass,
            element: (class == INT_ARRAY).then_some(Kind::Int),
            component: None,
            instance_size: (class != INT_ARRAY).then_some(16),
            can_virtualise: true,
            initialisation: Initialisation::Done,
            mirror: 0,
            subtype_test,
        }
    }

    fn primitive_array(&self, _: Kind) -> ClassId {
        INT_ARRAY
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        class == other || self.class(class).superclass.is_some_and(|parent| self.is_subtype(parent, other))
    }

    fn mirror_constant(&self, class: ClassId) -> ObjectConstant {
        ObjectConstant(class.0)
    }

    fn class_of(&self, _: ObjectConstant) -> ClassId {
        OBJECT
    }

    fn profile(&self, _: MethodRef) -> Option<Profile<'_>> {
        Some(Profile { layout: &self.layout, cells: &self.cells })
    }

    fn has_trapped(&self, _: MethodRef, bci: u32, reason: TrapReason) -> bool {
        self.traps.contains(&(bci, reason))
    }

    answers_the_default! {
        fn resolve_class(MethodRef, u16) -> Option<ClassId>;
        fn resolve_field(MethodRef, u32) -> Option<FieldInfo<'_>>;
        fn resolve_call(MethodRef, u32) -> Option<CallInfo>;
        fn resolve_loadable(MethodRef, u16) -> Option<Loadable>;
        fn class_of_descriptor(MethodRef, &str) -> Option<ClassId>;
        fn array_of(ClassId) -> Option<ClassId>;
        fn jdk_class(&str) -> Option<ClassId>;
        fn field_at(ClassId, u32) -> Option<FieldInfo<'_>>;
        fn select(ClassId, MethodRef) -> Option<MethodRef>;
        fn unique_target(ClassId, MethodRef) -> Option<MethodRef>;
        fn unique_subtype(ClassId) -> Option<ClassId>;
        fn slot_value(ConstantSlot) -> Option<ObjectConstant>;
        fn described_class(ObjectConstant) -> Option<ClassId>;
        fn array_length(ObjectConstant) -> Option<u32>;
        fn read(ObjectConstant, u32, Kind) -> Option<KnownValue>;
        fn linker_target(Linker, ObjectConstant) -> Option<CallInfo>;
        fn is_hot_edge(MethodRef, u32, MethodRef) -> bool;
        fn optimised_size(MethodRef) -> Option<usize>;
    }
}

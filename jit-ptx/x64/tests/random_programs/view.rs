//! A VM with one method to compile, which may call one other.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use cortado_api::abi::Target;
use cortado_api::profile::{Profile, ProfileLayout};
use cortado_api::*;
use cortado_classfile::{Access, ClassFile, Code, Kind, ParseOptions, tag};
use cortado_heap::low_memory;

use crate::generate::{CALLEE_DESCRIPTOR, DESCRIPTOR};
use crate::machine::{CALLEE, STUBS};

pub const METHOD: MethodRef = MethodRef(8);
pub const CALLEE_INDEX: u8 = 8;
const CLASS: ClassId = ClassId(1);
const INT_ARRAY: ClassId = ClassId(2);
const PROFILE_CELLS: usize = 1 << 16;

static CELLS: LazyLock<&[AtomicU32]> = LazyLock::new(|| {
    let cells = low_memory::reserve(4 * PROFILE_CELLS).unwrap();
    // SAFETY: the memory is zeroed, and reserved for good.
    unsafe { std::slice::from_raw_parts(cells as *const AtomicU32, PROFILE_CELLS) }
});

pub struct Vm {
    pub code: Code,
    pub class: ClassFile,
    /// For baseline code alone, as counts would invite speculation.
    layout: Option<ProfileLayout>,
}

impl Vm {
    pub fn new(code: Code, level: Level) -> Self {
        let text = |text: &str| [&[tag::TEXT, 0, text.len() as u8], text.as_bytes()].concat();
        let bytes = [
            &[0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52, 0, CALLEE_INDEX + 1][..],
            &text("Test"),
            &text("java/lang/Object"),
            &text("callee"),
            &text(CALLEE_DESCRIPTOR),
            &[tag::CLASS, 0, 1, tag::CLASS, 0, 2, tag::NAME_AND_TYPE, 0, 3, 0, 4, tag::METHOD, 0, 5, 0, 7],
            &[0, 1, 0, 5, 0, 6, 0, 0, 0, 0, 0, 0, 0, 0],
        ];
        let class =
            ClassFile::parse(bytes.concat().into(), ParseOptions { trusted: false, max_major: 52, preview: false })
                .unwrap();
        Self { layout: (level == Level::Baseline).then(|| ProfileLayout::of(&code)), code, class }
    }
}

/// Implements methods whose answer is always the default.
macro_rules! knows_nothing {
    ($(fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $(_: $parameter),*) -> $result {
            Default::default()
        }
    )*};
}

impl VmView for Vm {
    fn target(&self) -> Target {
        let collector = Constraints { barrier: Barrier::None, largest_buffered: 0 };
        Target { stubs: *STUBS as u32, class_table: 0, reference_shift: 0, collector }
    }

    fn method(&self, method: MethodRef) -> MethodInfo<'_> {
        let code = (method == METHOD).then_some(&self.code);
        MethodInfo {
            class: CLASS,
            class_name: "Test",
            name: code.map_or("callee", |_| "method"),
            descriptor: code.map_or(CALLEE_DESCRIPTOR, |_| DESCRIPTOR),
            source_file: None,
            access: code.map_or(Access::STATIC | Access::NATIVE, |_| Access::STATIC),
            code,
            pool: &self.class.pool,
            is_jdk: false,
            intrinsic_candidate: false,
            force_inline: false,
            dont_inline: false,
            is_lambda_form: false,
            linker: None,
        }
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        ClassInfo {
            name: if class == INT_ARRAY { "[I" } else { "Test" },
            access: Access::FINAL,
            superclass: None,
            element: (class == INT_ARRAY).then_some(Kind::Int),
            component: None,
            instance_size: None,
            can_virtualise: false,
            initialisation: Initialisation::Done,
            mirror: 0,
            subtype_test: SubtypeTest::Exact,
        }
    }

    fn resolve_call(&self, _: MethodRef, _: u32) -> Option<CallInfo> {
        let method = MethodRef(&raw const CALLEE as u64);
        Some(CallInfo { method, selection: Selection::Direct, receiver_check: None, appendix: None })
    }

    fn primitive_array(&self, _: Kind) -> ClassId {
        INT_ARRAY
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        class == other
    }

    fn mirror_constant(&self, _: ClassId) -> ObjectConstant {
        ObjectConstant(0)
    }

    fn class_of(&self, _: ObjectConstant) -> ClassId {
        CLASS
    }

    fn profile(&self, _: MethodRef) -> Option<Profile<'_>> {
        self.layout.as_ref().map(|layout| Profile { layout, cells: &CELLS[..layout.cells()] })
    }

    knows_nothing! {
        fn resolve_class(MethodRef, u16) -> Option<ClassId>;
        fn resolve_field(MethodRef, u32) -> Option<FieldInfo<'_>>;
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
        fn has_trapped(MethodRef, u32, TrapReason) -> bool;
        fn is_hot_edge(MethodRef, u32, MethodRef) -> bool;
        fn optimised_size(MethodRef) -> Option<usize>;
    }
}

//! The VM as a compiler sees it: read-only, and never running Java code.

use cortado_classfile::{Access, Code, ConstantPool, Kind};

use crate::abi::Target;
use crate::profile::Profile;
use crate::{ClassId, TrapReason};

/// A method: the address of the runtime's record, whose first word is the entry point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, serde::Serialize, serde::Deserialize)]
#[repr(transparent)]
pub struct MethodRef(pub u64);

/// An object that code refers to: the address, below 2 GB, of a word that holds the object's current address.
/// Within one compilation, two constants are equal exactly if their objects are the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, serde::Serialize, serde::Deserialize)]
pub struct ObjectConstant(pub u32);

/// A constant value. `Int` also stands for the narrower types.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum KnownValue {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    Object(ObjectConstant),
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo<'a> {
    pub class: ClassId,
    /// The internal name, as in `java/lang/String`.
    pub class_name: &'a str,
    pub name: &'a str,
    /// For a signature-polymorphic linker, that of its declaration: a call site's own descriptor tells the types.
    pub descriptor: &'a str,
    pub source_file: Option<&'a str>,
    pub access: Access,
    /// Verified, and free of subroutines. `None` for a native or abstract method.
    pub code: Option<&'a Code>,
    pub pool: &'a ConstantPool,
    /// The boot loader defined the class, so its name says what the method means.
    pub is_jdk: bool,
    pub intrinsic_candidate: bool,
    pub force_inline: bool,
    /// Marked so by the JDK, or replaced by faster code in the runtime.
    pub dont_inline: bool,
    /// A method-handle adapter: shared by unrelated callers, so its profile says little.
    pub is_lambda_form: bool,
    pub linker: Option<Linker>,
}

/// The method-handle primitives. They have no frame, and can be called like any method.
#[derive(Clone, Copy, PartialEq, Eq, Debug, serde::Serialize, serde::Deserialize, Hash)]
pub enum Linker {
    /// Calls the code of the method handle that is its first argument, with the same arguments.
    InvokeBasic,
    /// Each of these drops its last argument, a `MemberName`, and calls the method that it names.
    Static,
    Special,
    Virtual,
    Interface,
    /// Calls a C function, in the way that its last argument, a `NativeEntryPoint`, describes.
    Native,
}

#[derive(Clone, Copy, Debug)]
pub struct ClassInfo<'a> {
    pub name: &'a str,
    pub access: Access,
    /// `Object` for interfaces and arrays.
    pub superclass: Option<ClassId>,
    /// For an array, the kind of its elements.
    pub element: Option<Kind>,
    /// For an array of references, the class of its elements.
    pub component: Option<ClassId>,
    /// The size of an instance, if it is a class that may be allocated inline: concrete and with no finalizer.
    pub instance_size: Option<u32>,
    /// An instance may be replaced by its fields. Not so a `Reference`, whose referent the collector must see.
    pub can_virtualise: bool,
    pub initialisation: Initialisation,
    /// The address of the `java.lang.Class`, which never moves and lives as long as code that names the class.
    pub mirror: u64,
    /// How to test whether another class is this one or a subtype of it.
    pub subtype_test: SubtypeTest,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Initialisation {
    Done,
    /// Before each use, test the byte at `flag` and call `Stub::InitialiseClass` if it is zero.
    Pending {
        flag: u64,
        started: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum SubtypeTest {
    /// The class has no subtypes: compare ids.
    Exact,
    /// Compare the id with this entry of the other's display.
    Display(u8),
    /// Look the id up in the other's interface table.
    Interface,
    /// Call `Stub::IsSubtype`.
    General,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FieldInfo<'a> {
    /// The declaring class, which an access of a static field initialises.
    pub class: ClassId,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub kind: Kind,
    /// From the object, or for a static field from the mirror of `class`.
    pub offset: u32,
    pub access: Access,
    /// The class that every value is known to belong to: loaded, and not an interface or an array of them.
    pub declared_class: Option<ClassId>,
    /// `@Stable`: a value other than zero never changes, nor do such elements of an array that it holds.
    pub is_stable: bool,
    /// An instance field that is final even for reflection, as in records and hidden classes.
    pub is_trusted_final: bool,
}

/// How a call finds its target.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Hash)]
pub enum Selection {
    /// The method itself.
    Direct,
    /// The `MethodRef` at this byte offset from the receiver's dispatch block.
    Virtual { offset: u32 },
    /// The `MethodRef` at this byte offset from the receiver's methods for `interface`. A receiver that lacks the
    /// interface is left to the interpreter.
    Interface { interface: ClassId, offset: u32 },
}

/// A linked invoke instruction of any kind. The constant pool's descriptor gives the types on the operand stack.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct CallInfo {
    /// If it is static, the caller initialises its class. The instruction's receiver is null-checked either way.
    pub method: MethodRef,
    pub selection: Selection,
    /// An interface that the receiver must implement, where `selection` does not already test for it.
    /// A receiver that does not is left to the interpreter.
    pub receiver_check: Option<ClassId>,
    /// For `invokedynamic` and signature-polymorphic methods: one more argument, to pass after the others.
    pub appendix: Option<ConstantSlot>,
}

/// The fixed address of a compressed reference in a mirror. Once it is not null, it never changes.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Hash)]
pub struct ConstantSlot(pub u64);

/// What an `ldc` pushes.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Loadable {
    /// A primitive, or a dynamic constant that came out null.
    Value(KnownValue),
    Class(ClassId),
    /// The reference in the slot. While it is null, the instruction is left to the interpreter.
    Slot(ConstantSlot),
}

/// A compiler's window on the VM, for one compilation. What it hands out stays valid until the compilation ends.
///
/// Constants are resolved where that needs no Java code and raises no error. `None` means that the interpreter has to
/// execute the instruction first. Compiled code is dropped when a class that it was told about is unloaded.
pub trait VmView {
    fn target(&self) -> Target;
    fn method(&self, method: MethodRef) -> MethodInfo<'_>;
    fn class(&self, class: ClassId) -> ClassInfo<'_>;

    /// The class that an instruction of `method` names by this pool index.
    fn resolve_class(&self, method: MethodRef, index: u16) -> Option<ClassId>;
    /// The field that the get or put instruction at `bci` accesses.
    fn resolve_field(&self, method: MethodRef, bci: u32) -> Option<FieldInfo<'_>>;
    /// The target of the invoke instruction at `bci`.
    fn resolve_call(&self, method: MethodRef, bci: u32) -> Option<CallInfo>;
    fn resolve_loadable(&self, method: MethodRef, index: u16) -> Option<Loadable>;
    /// The loaded class that a field descriptor of a reference type means in `method`.
    fn class_of_descriptor(&self, method: MethodRef, descriptor: &str) -> Option<ClassId>;
    /// The array class of a class.
    fn array_of(&self, component: ClassId) -> Option<ClassId>;
    fn primitive_array(&self, element: Kind) -> ClassId;
    /// A class that the boot loader has loaded.
    fn jdk_class(&self, name: &str) -> Option<ClassId>;
    /// The instance field of `class` at `offset`, or for a mirror's own fields, that of `java.lang.Class`.
    fn field_at(&self, class: ClassId, offset: u32) -> Option<FieldInfo<'_>>;

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool;
    /// What a virtual or interface call of `method` runs on exactly `receiver`; `None` if it throws.
    fn select(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef>;
    /// The one target of `method` among all loaded subtypes of `receiver`, which may be an interface.
    fn unique_target(&self, receiver: ClassId, method: MethodRef) -> Option<MethodRef>;
    /// The one loaded concrete class that is `class` or a subtype of it.
    fn unique_subtype(&self, class: ClassId) -> Option<ClassId>;

    /// The object in a slot, if it is not null.
    fn slot_value(&self, slot: ConstantSlot) -> Option<ObjectConstant>;
    fn mirror_constant(&self, class: ClassId) -> ObjectConstant;
    fn class_of(&self, object: ObjectConstant) -> ClassId;
    /// The class that a `java.lang.Class` describes, which may be a primitive type.
    fn described_class(&self, mirror: ObjectConstant) -> Option<ClassId>;
    /// `None` if the object is no array, or if code is to load the length.
    fn array_length(&self, array: ObjectConstant) -> Option<u32>;
    /// The current value of a field, static field or array element. `None` if the object has no such member, or
    /// if code is to load it.
    fn read(&self, object: ObjectConstant, offset: u32, kind: Kind) -> Option<KnownValue>;
    /// What a [`Linker`] calls, given its method handle or its `MemberName`.
    fn linker_target(&self, linker: Linker, object: ObjectConstant) -> Option<CallInfo>;

    /// Whether `Reflection.getCallerClass` would name this method's class; `None` if only running it can tell.
    fn counts_as_caller(&self, _method: MethodRef) -> Option<bool> {
        None
    }

    /// Whether a call site has changed so seldom that code may assume its target.
    fn is_steady(&self, _site: ObjectConstant) -> bool {
        false
    }

    /// Whether code may have a [`NullCheck`](crate::NullCheck).
    fn catches_null_accesses(&self) -> bool {
        false
    }

    /// The profile of a method, if it has ever had baseline code. A baseline compilation always finds one.
    fn profile(&self, method: MethodRef) -> Option<Profile<'_>>;
    /// Whether a speculation at this instruction has failed. Also true for each exception that the interpreter
    /// raised there, and with [`TrapReason::Exception`] for one that arrived there and found a handler or a lock.
    fn has_trapped(&self, method: MethodRef, bci: u32, reason: TrapReason) -> bool;
    /// Whether the controller's samples make this call edge hot.
    fn is_hot_edge(&self, caller: MethodRef, bci: u32, callee: MethodRef) -> bool;
    /// The size in bytes of the method's current optimised code, if it has any.
    fn optimised_size(&self, method: MethodRef) -> Option<usize>;

    /// The address, below 2 GB, of a `u32` that baseline code decrements at this loop header, with an empty stack.
    /// At zero or below, it calls [`Stub::Offload`](crate::abi::Stub).
    fn offload_countdown(&self, _method: MethodRef, _header: u32) -> Option<u32> {
        None
    }

    /// The gate of the loop at this header. Code that was compiled for that very loop has none.
    fn offload_gate(&self, _method: MethodRef, _header: u32) -> Option<crate::Gate> {
        None
    }

    /// Notes that a kernel would be better off if this instruction were linked.
    fn request_linking(&self, _method: MethodRef, _bci: u32) {}
}

//! What a compiler hands back: machine code, and the tables that let the runtime walk and replace its frames.

use cortado_classfile::Kind;
use serde::{Deserialize, Serialize};

use crate::{ClassId, MethodRef, ObjectConstant};

/// Position-independent machine code. It starts with its entry point, and is installed 64-byte aligned.
///
/// The entry point of code compiled for a running loop is jumped to with `rbp` and `rsp` still those of the shared
/// frame (`abi::frame`) at the loop header, with an empty operand stack. The code takes the frame over, lock included.
/// The runtime has copied the locals and then the method's lock to a buffer, a word each, whose address is in `rdi`
/// and which the code reads before it calls anything.
#[derive(Default, Debug, Clone, Serialize, Deserialize)]
pub struct CompiledCode {
    pub bytes: Vec<u8>,
    /// Ascending by `return_offset`.
    pub sites: Vec<Site>,
    /// The frame states that the sites of optimised code refer to.
    pub states: Vec<FrameState>,
    /// Baseline code only: `(bci, code offset)`, ascending, for each loop header and exception handler. The runtime
    /// jumps there with the whole state in the frame's slots, and only `rbp`, `rsp` and `r15` set.
    pub entries: Vec<(u32, u32)>,
    pub null_checks: Vec<NullCheck>,
    pub direct_calls: Vec<DirectCall>,
    pub assumptions: Vec<Assumption>,
    /// The object constants that the code or its states use.
    pub constants: Vec<ObjectConstant>,
    /// Bytes of bytecode compiled, inlined methods included.
    pub bytecode_bytes: usize,
    /// Every absolute memory operand and every 64-bit immediate. Only code that lists them can be cached.
    pub addresses: Option<Vec<EmbeddedAddress>>,
}

/// Four or eight bytes of machine code that may be an address.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EmbeddedAddress {
    pub offset: u32,
    pub is_wide: bool,
}

impl CompiledCode {
    /// Replaces each method and object in the tables, and gives up at the first that has no replacement.
    pub fn rename(
        &mut self,
        method: impl Fn(MethodRef) -> Option<MethodRef>,
        object: impl Fn(ObjectConstant) -> Option<ObjectConstant>,
    ) -> Option<()> {
        let (mut methods, mut objects, mut values) = (Vec::new(), Vec::from_iter(&mut self.constants), Vec::new());
        methods.extend(self.direct_calls.iter_mut().map(|call| &mut call.callee));
        for state in &mut self.states {
            methods.push(&mut state.method);
            values.extend(state.slots.iter_mut().chain(&mut state.method_lock));
        }
        for site in &mut self.sites {
            let SiteFrame::Optimised(site) = &mut site.frame else { continue };
            methods.extend(site.trap.as_mut().map(|trap| &mut trap.method));
            values.extend(site.objects.iter_mut().flat_map(|object| &mut object.fields).map(|field| &mut field.2));
        }
        for assumption in &mut self.assumptions {
            match assumption {
                Assumption::UniqueTarget { method, target, .. } => methods.extend([method, target]),
                Assumption::CallSiteTarget { site, target, .. } => objects.extend([site, target]),
                Assumption::UniqueSubtype { .. } => {}
            }
        }
        objects
            .extend(values.into_iter().filter_map(|value| if let Value::Object(it) = value { Some(it) } else { None }));
        methods.into_iter().try_for_each(|named| method(*named).map(|renamed| *named = renamed))?;
        objects.into_iter().try_for_each(|named| object(*named).map(|renamed| *named = renamed))
    }
}

/// Code that stands for a test for null. If it faults in the null page, the thread goes on at `failed`, with its
/// registers as they are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NullCheck {
    pub start: u32,
    pub end: u32,
    pub failed: u32,
}

/// A `call` with a 32-bit distance, which the runtime keeps aimed at the callee's compiled code while there is any.
/// The instruction lies within an aligned block of 16 bytes, so that a running thread sees all of a change or none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DirectCall {
    pub callee: MethodRef,
    /// The offset of the instruction after the call.
    pub return_offset: u32,
    /// The offset of code that jumps to the callee's entry point in the usual way. The call goes there at first.
    pub detour: u32,
}

/// A call after which the runtime may look at the frame.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Site {
    /// The offset of the instruction after the call.
    pub return_offset: u32,
    pub frame: SiteFrame,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SiteFrame {
    /// The locals, and the lowest `depth` operand slots, are in the frame as they were before the instruction at
    /// `bci`. No register holds a reference. For [`Stub::Interpret`](crate::abi::Stub), `depth` is the whole stack.
    Baseline {
        bci: u16,
        depth: u16,
    },
    Optimised(Box<OptimisedSite>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OptimisedSite {
    /// Every place that holds a reference which the code or the state may still use, each once.
    pub references: Box<[Location]>,
    /// The innermost frame, as an index into [`CompiledCode::states`]. Its bci gives the stack trace.
    pub state: u32,
    /// The objects that escape analysis removed, which [`Value::Virtual`] indexes.
    pub objects: Box<[VirtualObject]>,
    pub resume: Resume,
    pub on_exception: OnException,
    /// Why a call of [`Stub::Interpret`](crate::abi::Stub) deoptimises. With a trap the runtime also drops the code.
    pub trap: Option<Trap>,
}

/// How the interpreter continues the innermost frame. Each outer frame is waiting for the result of its invoke.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Resume {
    /// Execute the instruction at the state's bci. The result of a stub is dropped.
    Execute,
    /// The invoke at the state's bci has returned, with its result in `rax`. The state's stack lacks the arguments.
    AfterCall,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum OnException {
    /// No frame of the state has a handler or a lock: pop the frame.
    Unwind,
    /// Jump to this code offset with the exception in `rax` and in `stub_arguments[0]`. Only `rbp`, `rsp` and `r15`
    /// are kept, so this is for Java calls and `Stub::Throw`.
    Pad(u32),
    /// Rebuild the interpreter's frames and throw there. Recorded as [`TrapReason::Exception`].
    Deoptimise,
}

/// A speculation that failed. The runtime records it, so that the next compilation can ask.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct Trap {
    pub reason: TrapReason,
    /// The instruction that was speculated about, which need not be where execution resumes.
    pub method: MethodRef,
    pub bci: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum TrapReason {
    NullCheck,
    RangeCheck,
    DivisionByZero,
    /// A cast, array store or interface call failed its check.
    ClassCheck,
    /// An object was not of a profiled class.
    TypeProfile,
    /// A branch that the profile never saw was taken.
    Unreached,
    /// A constant was unresolved, or a class not initialised.
    Unresolved,
    /// A check that was hoisted out of a loop failed.
    LoopPredicate,
    /// An intrinsic met a case that it leaves to the method.
    Intrinsic,
    /// An exception arrived where none had been seen.
    Exception,
}

/// One interpreter frame.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct FrameState {
    pub method: MethodRef,
    pub bci: u32,
    /// The frame that inlined this one, as an index into [`CompiledCode::states`].
    pub caller: Option<u32>,
    /// `max_locals` locals and then the operand stack, laid out as `abi::frame` says.
    pub slots: Box<[Value]>,
    /// The object that a `synchronized` method has locked, once it has.
    pub method_lock: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Value {
    /// A dead slot, or the second slot of a wide value. It is rebuilt as zero.
    Dead,
    /// A primitive's bits, or null.
    Constant(u64),
    Object(ObjectConstant),
    Primitive(Location),
    Reference(Location),
    Virtual(u32),
}

/// Registers may be named only at stubs that keep them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum Location {
    /// By hardware number.
    General(u8),
    Vector(u8),
    /// The word at this offset from `rbp`.
    Frame(i32),
}

/// An object to allocate on deoptimisation.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct VirtualObject {
    pub class: ClassId,
    /// The length, for an array.
    pub length: Option<u32>,
    /// `(offset, kind, value)` for the fields or elements that are not zero.
    pub fields: Box<[(u32, Kind, Value)]>,
    /// How many removed lock operations the thread would be holding on it.
    pub locks: u32,
    /// For what a `valueOf` gave, whose one field is its value: the boxes to use before a new one.
    pub cache: Option<BoxCache>,
}

/// The shared boxes of one class, for consecutive values.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct BoxCache {
    pub array: ObjectConstant,
    pub least: i32,
    pub length: u32,
}

/// A fact that the code relies on. When it stops holding, the runtime deoptimises every frame of the code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Assumption {
    /// [`VmView::unique_target`](crate::VmView::unique_target) still gives `target`.
    UniqueTarget { receiver: ClassId, method: MethodRef, target: MethodRef },
    /// [`VmView::unique_subtype`](crate::VmView::unique_subtype) still gives `subtype`.
    UniqueSubtype { class: ClassId, subtype: ClassId },
    /// The field at `offset` of a call site, which `class` declares, still holds `target`.
    CallSiteTarget { class: ClassId, site: ObjectConstant, offset: u32, target: ObjectConstant },
}

impl Assumption {
    /// The constants that the code must keep for it.
    pub fn objects(self) -> impl Iterator<Item = ObjectConstant> {
        let objects = if let Self::CallSiteTarget { site, target, .. } = self { Some([site, target]) } else { None };
        objects.into_iter().flatten()
    }
}

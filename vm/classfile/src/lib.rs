//! Class files: the parser and its format checks, the opcode table, flow analysis and the verifier.
//!
//! Everything here is a function of a class's bytes. The crate knows no heap, no threads and no class loaders.

mod annotations;
mod class;
mod code;
pub mod descriptor;
mod flow;
mod instruction;
mod kind;
mod null_message;
pub mod op;
mod parse;
mod pool;
mod reader;
pub mod text;
mod verify;
mod write;

pub use annotations::AnnotationAttribute;
pub use class::{Access, BootstrapMethod, ClassFile, Field, InnerClass, Method, MethodDetails, RecordComponent, Span};
pub use code::{Code, Handler, LocalVariable};
pub use flow::{Block, BlockId, Catch, Flow, FrameMaps, Liveness, Locals, inline_subroutines};
pub use instruction::{
    Arithmetic, Comparison, Condition, Instruction, Instructions, InvokeKind, Shuffle, Switch, decode, instructions,
    try_decode,
};
pub use kind::Kind;
pub use null_message::null_pointer_message;
pub use parse::{FormatError, ParseOptions};
pub use pool::{Constant, ConstantPool, DynamicRef, MemberRef, handle_kind, tag};
pub use verify::{Hierarchy, VerifyError, verify};
pub use write::Replacement;

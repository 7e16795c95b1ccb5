//! `Integer.valueOf` and its kin as one node, which escape analysis can remove.

use cortado_api::{BoxCache, Initialisation, KnownValue, MethodInfo, MethodRef, ObjectConstant};
use cortado_classfile::{Instruction, Kind, decode};

use super::Builder;
use crate::ir::{Access, BOX_BYTES, Cell, NodeId, Op, Stamp};

impl Builder<'_> {
    /// The box, unless the class has no cache or has not made it yet.
    pub(super) fn boxed(&mut self, method: MethodRef, info: &MethodInfo<'_>, arguments: &[NodeId]) -> Option<NodeId> {
        let (class, &[value]) = (info.class, arguments) else { return None };
        let field = self.find_field(class, "value").filter(|_| self.kernel.is_none())?;
        let (array, cell) = (self.box_cache(method, info)?, Cell::of(field.kind));
        let is_plain = field.offset as i32 == Access::boxed(class, cell).offset;
        (is_plain && self.vm.class(class).instance_size == Some(BOX_BYTES)).then_some(())?;
        // The specification of each `valueOf` fixes the least value that it caches.
        let least = if field.kind == Kind::Char { 0 } else { i8::MIN.into() };
        let cache = BoxCache { array, least, length: self.vm.array_length(array)? };
        let (state, exceptions, value) = (self.state_before(), self.stub_exceptions(), self.narrow(value, field.kind));
        Some(self.append(Op::Box { class, cell, cache, exceptions }, &[state, value], Stamp::exactly(class)))
    }

    /// The array in the static field `cache` that a method reads.
    fn box_cache(&self, method: MethodRef, info: &MethodInfo<'_>) -> Option<ObjectConstant> {
        let bytes = &info.code?.bytes;
        let starts = std::iter::successors(Some(0), |&bci| {
            Some(decode(bytes, bci).1).filter(|&next| (next as usize) < bytes.len())
        });
        let reads = starts.filter(|&bci| matches!(decode(bytes, bci).0, Instruction::GetStatic(_)));
        let field = reads.filter_map(|bci| self.vm.resolve_field(method, bci)).find(|field| field.name == "cache")?;
        (self.vm.class(field.class).initialisation == Initialisation::Done).then_some(())?;
        match self.vm.read(self.vm.mirror_constant(field.class), field.offset, field.kind)? {
            KnownValue::Object(array) => Some(array),
            _ => None,
        }
    }
}

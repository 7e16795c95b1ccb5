//! Comparisons of Latin-1 strings. Most are decided by a word or two, which cost less than a call.

use cortado_api::MethodRef;
use cortado_classfile::Kind;

use super::{Builder, Built, Invoke};
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Location, NodeId, Stamp, Test, UnaryOp};

const WORD: i64 = 8;

impl Builder<'_> {
    pub(super) fn latin1_equals(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built<NodeId> {
        let ([a, b], [length, other_length]) = self.arrays_and_lengths(invoke)?;
        let no = self.graph.int(0);
        self.push(no);
        self.when(Check::new(Test::Equal, length, other_length), 0.7, |builder| {
            let last = builder.graph.binary_with(BinaryOp::Add, length, -1);
            let is_short = Check::new(Test::Below, last, builder.graph.int(2 * WORD as i32));
            builder.answer_or_call(is_short, method, invoke, |builder| {
                let start = builder.graph.int(0);
                let second = builder.graph.binary_with(BinaryOp::Add, length, -WORD);
                let second = builder.graph.binary(BinaryOp::Max, second, start);
                let [first, second] = [start, second].map(|index| builder.differing_bits([a, b], index));
                let bits = builder.graph.binary(BinaryOp::Or, first, second);
                // Shifts out what lies beyond the end of a string that is shorter than a word.
                let used = builder.graph.binary_with(BinaryOp::Min, length, WORD);
                let beyond = builder.graph.binary_with(BinaryOp::Multiply, used, -8);
                let bits = builder.graph.binary(BinaryOp::ShiftLeft, bits, beyond);
                let is_equal = Check::new(Test::Equal, bits, builder.graph.long(0));
                builder.truth(is_equal)
            })
        })?;
        Ok(self.pop(Kind::Int))
    }

    pub(super) fn latin1_compare(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built<NodeId> {
        let ([a, b], [length, other_length]) = self.arrays_and_lengths(invoke)?;
        let (common, zero) = (self.graph.binary(BinaryOp::Min, length, other_length), self.graph.int(0));
        let by_length = self.graph.binary(BinaryOp::Subtract, length, other_length);
        self.push(by_length);
        self.when(Check::new(Test::Less, zero, common), 0.99, |builder| {
            let bits = builder.differing_bits([a, b], zero);
            let equal_bits = builder.graph.unary(UnaryOp::TrailingZeros, bits);
            let equal_bytes = builder.graph.binary_with(BinaryOp::ShiftRightUnsigned, equal_bits, 3);
            let seen = builder.graph.binary_with(BinaryOp::Min, common, WORD);
            builder.answer_or_call(Check::new(Test::Less, equal_bytes, seen), method, invoke, |builder| {
                let [a, b] = [a, b].map(|array| builder.load_bytes(array, equal_bytes, Cell::U8));
                builder.graph.binary(BinaryOp::Subtract, a, b)
            })
        })?;
        Ok(self.pop(Kind::Int))
    }

    fn arrays_and_lengths(&mut self, invoke: Invoke<'_>) -> Built<([NodeId; 2], [NodeId; 2])> {
        let arrays = [invoke.arguments[0], invoke.arguments[1]];
        arrays.iter().try_for_each(|&array| self.guard_non_null(array))?;
        Ok((arrays, arrays.map(|array| self.length(array))))
    }

    /// An object's size is a multiple of a word, so the first word of an array that is not empty is all there.
    fn differing_bits(&mut self, arrays: [NodeId; 2], index: NodeId) -> NodeId {
        let [a, b] = arrays.map(|array| self.load_bytes(array, index, Cell::I64));
        self.graph.binary(BinaryOp::Xor, a, b)
    }

    fn load_bytes(&mut self, array: NodeId, index: NodeId, cell: Cell) -> NodeId {
        let access = Access { cell, location: Location::Any, ..Access::element(Cell::I8) };
        self.load(access, [array, index], Stamp::of_cell(cell))
    }

    /// Replaces the top of the stack with `answer` if the check holds, and otherwise with the method's result.
    fn answer_or_call(
        &mut self,
        check: Check,
        method: MethodRef,
        invoke: Invoke<'_>,
        answer: impl FnOnce(&mut Self) -> NodeId,
    ) -> Built {
        self.pop(Kind::Int);
        let [easy, hard] = self.split(check, 0.8);
        let easy = self.extend(easy, |builder| {
            let result = answer(builder);
            builder.push(result);
            Ok(())
        })?;
        let hard = self.extend(hard, |builder| {
            let returns = builder.emit_call(Some(method), &[], invoke)?;
            builder.join(returns)
        })?;
        self.join(easy.into_iter().chain(hard).collect())
    }
}

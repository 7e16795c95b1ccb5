//! Comparisons and searches of Latin-1 strings. Most are decided by a word or two, which cost less than a call.

use cortado_api::{MethodRef, TrapReason};
use cortado_classfile::Kind;

use super::{Builder, Built, Invoke};
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Graph, Location, NodeId, Stamp, Test, UnaryOp};

const WORD: i64 = 8;
const EACH_BYTE: i64 = 0x0101_0101_0101_0101;
const SEARCHED_WORDS: u32 = 2;

impl Builder<'_> {
    pub(super) fn latin1_equals(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built<NodeId> {
        let ([a, b], [length, other_length]) = self.arrays_and_lengths(invoke)?;
        let no = self.graph.int(0);
        self.push(no);
        self.when(Check::new(Test::Equal, length, other_length), 0.7, |builder| {
            let last = builder.graph.binary_with(BinaryOp::Add, length, -1);
            let is_short = Check::new(Test::Below, last, builder.graph.int(2 * WORD as i32));
            builder.answer_or(
                is_short,
                0.8,
                |builder| {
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
                },
                |builder| builder.ask_method(method, invoke),
            )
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
            let differs = Check::new(Test::Less, equal_bytes, seen);
            builder.answer_or(
                differs,
                0.7,
                |builder| {
                    let [a, b] = [a, b].map(|array| builder.load_bytes(array, equal_bytes, Cell::U8));
                    builder.graph.binary(BinaryOp::Subtract, a, b)
                },
                |builder| {
                    builder
                        .when(Check::new(Test::Less, seen, common), 0.5, |builder| builder.ask_method(method, invoke))
                },
            )
        })?;
        Ok(self.pop(Kind::Int))
    }

    /// `indexOfChar(bytes, character, from, end)`
    pub(super) fn latin1_index_of(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built<NodeId> {
        let [bytes, character, from, end] = [0, 1, 2, 3].map(|index| invoke.arguments[index]);
        self.guard_non_null(bytes)?;
        let (length, characters) = (self.length(bytes), self.graph.int(256));
        self.guard(Check::new(Test::Below, length, end).negated(), TrapReason::Intrinsic)?;
        self.guard(Check::new(Test::Below, character, characters), TrapReason::Intrinsic)?;
        self.guard(Check::new(Test::Below, end, from).negated(), TrapReason::Intrinsic)?;
        let (character, not_found) = (self.graph.unary(UnaryOp::ZeroExtend, character), self.graph.int(-1));
        let pattern = self.graph.binary_with(BinaryOp::Multiply, character, EACH_BYTE);
        self.push(not_found);
        self.search_words(SEARCHED_WORDS, pattern, from, method, invoke)?;
        Ok(self.pop(Kind::Int))
    }

    /// Looks for the byte that fills `pattern` in so many words, and then by a call. The stack has the answer for none.
    fn search_words(
        &mut self,
        words: u32,
        pattern: NodeId,
        from: NodeId,
        method: MethodRef,
        invoke: Invoke<'_>,
    ) -> Built {
        let (bytes, end) = (invoke.arguments[0], invoke.arguments[3]);
        let probability = if words == SEARCHED_WORDS { 0.99 } else { 0.3 };
        self.when(Check::new(Test::Less, from, end), probability, |builder| {
            let Some(words) = words.checked_sub(1) else { return builder.ask_method(method, invoke) };
            let left = builder.graph.binary(BinaryOp::Subtract, end, from);
            let count = builder.graph.binary_with(BinaryOp::Min, left, WORD);
            let stop = builder.graph.binary(BinaryOp::Add, from, count);
            // The word that ends at `stop` may start in the header, but never lies outside the array.
            let access = raw_bytes(Cell::I64);
            let access = Access { offset: access.offset - WORD as i32, ..access };
            let word = builder.load(access, [bytes, stop], Stamp::of_cell(Cell::I64));
            let graph = &mut builder.graph;
            let (bits, before) =
                (graph.binary(BinaryOp::Xor, word, pattern), graph.binary_with(BinaryOp::Multiply, count, -8));
            let bits = graph.binary(BinaryOp::ShiftRightUnsigned, bits, before);
            let position = first_zero_byte(graph, bits);
            builder.answer_or(
                Check::new(Test::Less, position, count),
                0.6,
                |builder| builder.graph.binary(BinaryOp::Add, from, position),
                |builder| builder.search_words(words, pattern, stop, method, invoke),
            )
        })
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
        self.load(raw_bytes(cell), [array, index], Stamp::of_cell(cell))
    }

    /// Replaces the top of the stack with `answer` if the check holds, and builds `otherwise` if not.
    fn answer_or(
        &mut self,
        check: Check,
        probability: f64,
        answer: impl FnOnce(&mut Self) -> NodeId,
        otherwise: impl FnOnce(&mut Self) -> Built,
    ) -> Built {
        let [easy, hard] = self.split(check, probability);
        let easy = self.extend(easy, |builder| {
            let result = answer(builder);
            builder.pop(Kind::Int);
            builder.push(result);
            Ok(())
        })?;
        let hard = self.extend(hard, otherwise)?;
        self.join(easy.into_iter().chain(hard).collect())
    }

    /// Replaces the top of the stack with the method's result.
    pub(super) fn ask_method(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built {
        self.pop(Kind::Int);
        let returns = self.emit_call(Some(method), &[], invoke)?;
        self.join(returns)
    }
}

fn raw_bytes(cell: Cell) -> Access {
    Access { cell, location: Location::Any, ..Access::element(Cell::I8) }
}

/// The position of the lowest byte that is zero, or 8. Up to there, only such a byte gains its top bit by a decrement.
fn first_zero_byte(graph: &mut Graph, word: NodeId) -> NodeId {
    let [lowered, inverse] =
        [(BinaryOp::Subtract, EACH_BYTE), (BinaryOp::Xor, -1)].map(|(op, b)| graph.binary_with(op, word, b));
    let gained = graph.binary(BinaryOp::And, lowered, inverse);
    let tops = graph.binary_with(BinaryOp::And, gained, EACH_BYTE << 7);
    let bit = graph.unary(UnaryOp::TrailingZeros, tops);
    graph.binary_with(BinaryOp::ShiftRightUnsigned, bit, 3)
}

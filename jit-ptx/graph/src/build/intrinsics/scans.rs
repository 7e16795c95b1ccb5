//! Comparisons and searches of strings and arrays. Most are of a few bytes, which cost less than a call.

use cortado_api::TrapReason;
use cortado_classfile::Kind;
use cortado_heap::layout::ARRAY_ELEMENTS;

use super::{Builder, Built, Replaced};
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Location, NodeId, Op, Sought, Stamp, Test, Type};

impl Builder<'_> {
    /// `class` is without `java/lang/`.
    pub(super) fn scan_intrinsic(&mut self, [class, name, descriptor]: [&str; 3], arguments: &[NodeId]) -> Replaced {
        let unit = if class == "StringUTF16" { Cell::U16 } else { Cell::U8 };
        Ok(Some(match (class, name, arguments) {
            ("StringLatin1" | "StringUTF16", "equals", &[a, b]) => self.are_equal([a, b], Cell::U8)?,
            ("java/util/Arrays", "equals", &[a, b]) => {
                self.are_equal([a, b], if descriptor.starts_with("([C") { Cell::U16 } else { Cell::U8 })?
            }
            ("StringLatin1" | "StringUTF16", "compareTo", &[a, b]) => self.compare_strings([a, b], unit)?,
            ("StringLatin1" | "StringUTF16", "indexOfChar", &[text, wanted, from, end]) => {
                self.index_of(text, unit, wanted, [from, end])?
            }
            ("StringCoding", "countPositives" | "hasNegatives", &[bytes, from, count]) => {
                let end = self.graph.binary(BinaryOp::Add, from, count);
                let positives = self.scan_range(Sought::Sign, bytes, Cell::U8, [from, end], &[])?;
                if name == "countPositives" { positives } else { self.truth(Check::new(Test::Less, positives, count)) }
            }
            ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", &[a, a_offset, b, b_offset, length, shift]) => {
                return self.mismatch([a, a_offset], [b, b_offset], length, shift);
            }
            _ => return Ok(None),
        }))
    }

    fn bytes_in(&mut self, count: NodeId, cell: Cell) -> NodeId {
        let count = self.graph.convert(count, Type::Long);
        self.graph.binary_with(BinaryOp::ShiftLeft, count, cell.shift().into())
    }

    /// Gives a number of elements, as an `Int`.
    fn scan(&mut self, sought: Sought, inputs: &[NodeId], shift: i64) -> NodeId {
        let bytes =
            self.append(Op::Scan { sought }, inputs, Stamp::between(Type::Long, 0, i128::from(i32::MAX) << shift));
        let count = self.graph.binary_with(BinaryOp::ShiftRightUnsigned, bytes, shift);
        self.graph.convert(count, Type::Int)
    }

    /// How many of the first elements of two arrays are alike.
    fn common_start(&mut self, [a, b]: [NodeId; 2], count: NodeId, cell: Cell) -> NodeId {
        let (first, bytes) = (self.graph.long(ARRAY_ELEMENTS as i64), self.bytes_in(count, cell));
        self.scan(Sought::Difference, &[a, first, bytes, b, first], cell.shift().into())
    }

    /// The length of an array in `unit`s, each of which is one or two of its elements.
    fn units_in(&mut self, array: NodeId, unit: Cell) -> Built<NodeId> {
        self.guard_non_null(array)?;
        let length = self.length(array);
        Ok(self.graph.binary_with(BinaryOp::ShiftRightUnsigned, length, unit.shift().into()))
    }

    fn are_equal(&mut self, arrays: [NodeId; 2], element: Cell) -> Built<NodeId> {
        let [length, other_length] = [self.units_in(arrays[0], Cell::U8)?, self.units_in(arrays[1], Cell::U8)?];
        let no = self.graph.int(0);
        self.value_when(Check::new(Test::Equal, length, other_length), 0.7, no, |builder| {
            let common = builder.common_start(arrays, length, element);
            Ok(builder.truth(Check::new(Test::Equal, common, length)))
        })
    }

    fn compare_strings(&mut self, texts: [NodeId; 2], unit: Cell) -> Built<NodeId> {
        let [length, other_length] = [self.units_in(texts[0], unit)?, self.units_in(texts[1], unit)?];
        let [shorter, by_length] =
            [BinaryOp::Min, BinaryOp::Subtract].map(|op| self.graph.binary(op, length, other_length));
        let common = self.common_start(texts, shorter, unit);
        self.value_when(Check::new(Test::Less, common, shorter), 0.8, by_length, |builder| {
            let access = Access { location: Location::Raw, ..Access::element(unit) };
            let [a, b] = texts.map(|text| builder.load(access, [text, common], Stamp::of_cell(unit)));
            Ok(builder.graph.binary(BinaryOp::Subtract, a, b))
        })
    }

    /// How many units of a part of a byte array come before what is sought.
    fn scan_range(
        &mut self,
        sought: Sought,
        bytes: NodeId,
        unit: Cell,
        [from, end]: [NodeId; 2],
        more: &[NodeId],
    ) -> Built<NodeId> {
        let length = self.units_in(bytes, unit)?;
        self.guard(Check::new(Test::Below, length, end).negated(), TrapReason::Intrinsic)?;
        self.guard(Check::new(Test::Below, end, from).negated(), TrapReason::Intrinsic)?;
        let (skipped, count) = (self.bytes_in(from, unit), self.graph.binary(BinaryOp::Subtract, end, from));
        let first = self.graph.binary_with(BinaryOp::Add, skipped, ARRAY_ELEMENTS as i64);
        let inputs = [&[bytes, first, self.bytes_in(count, unit)], more].concat();
        Ok(self.scan(sought, &inputs, unit.shift().into()))
    }

    fn index_of(&mut self, text: NodeId, unit: Cell, wanted: NodeId, [from, end]: [NodeId; 2]) -> Built<NodeId> {
        let (characters, not_found) = (self.graph.int(1 << (8 << unit.shift())), self.graph.int(-1));
        self.guard(Check::new(Test::Below, wanted, characters), TrapReason::Intrinsic)?;
        let skipped = self.scan_range(Sought::Element { cell: unit }, text, unit, [from, end], &[wanted])?;
        let index = self.graph.binary(BinaryOp::Add, from, skipped);
        Ok(self.graph.select(Check::new(Test::Less, index, end), index, not_found))
    }

    /// The caller vouches for both ranges. A buffer's may lie outside the heap, where no header precedes them.
    fn mismatch(&mut self, a: [NodeId; 2], b: [NodeId; 2], length: NodeId, shift: NodeId) -> Replaced {
        let is_array = |base| self.array_class(base).is_some_and(|(_, element)| element != Kind::Reference);
        let Some(shift @ 0..=3) = self.graph.integer(shift).filter(|_| is_array(a[0]) && is_array(b[0])) else {
            return Ok(None);
        };
        self.guard_non_null(a[0])?;
        self.guard_non_null(b[0])?;
        let count = self.graph.binary_with(BinaryOp::Max, length, 0);
        let wide = self.graph.convert(count, Type::Long);
        let bytes = self.graph.binary_with(BinaryOp::ShiftLeft, wide, shift);
        let common = self.scan(Sought::Difference, &[a[0], a[1], bytes, b[0], b[1]], shift);
        // Without a mismatch, the answer is the complement of how many elements are left to compare.
        let none_left = self.graph.int(!0);
        Ok(Some(self.graph.select(Check::new(Test::Less, common, count), common, none_left)))
    }
}

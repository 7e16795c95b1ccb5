//! The test in front of a loop by which optimised code leaves long runs to the lower tiers, which offer them to a kernel.

use cortado_api::{CLOSED_GATE, FIRST_GATE};
use cortado_classfile::{BlockId, Comparison, Condition, Instruction, Kind, decode};

use super::{Builder, Built};
use crate::ir::{BinaryOp, Cell, Location, NodeId, Op, Stamp, Test, Type, UnaryOp};
use crate::kernel::plain_test;

impl Builder<'_> {
    pub(super) fn pass_gate(&mut self, header: BlockId, bci: u32) -> Built {
        let is_entry = self.callers.is_empty() && self.compilation.request.loop_entry == Some(bci);
        let gate = (!is_entry && self.kernel.is_none()).then(|| self.vm.offload_gate(self.top.method, bci));
        let Some(gate) = gate.flatten().filter(|_| self.path.slots.len() == self.top.locals()) else { return Ok(()) };
        let test = plain_test(&self.top.outline, self.top.code, header);
        // Around a loop that is in no other, a gate costs too little to matter, and catches runs that have grown.
        let is_outermost = self.top.outline.loop_depth(header) == 1
            && self.callers.iter().all(|caller| caller.outline.loop_depth(caller.block) == 0);
        if !(gate.is_needed || is_outermost && test.is_some()) {
            return Ok(());
        }
        let longest = self.graph.long(i64::from(CLOSED_GATE) - 1);
        let span = test.map_or(Ok(longest), |test| self.span(header, bci, test))?;
        if gate.is_needed || self.graph.stamp(span).range().1 >= FIRST_GATE.into() {
            self.begin_instruction(bci, header);
            let (state, address) = (self.state_before(), self.graph.long(gate.address.into()));
            let least = self.load_at(address, 0, Cell::I32, Location::Any, Stamp::LENGTH);
            let [span, least] =
                [self.graph.binary(BinaryOp::Min, span, longest), self.graph.convert(least, Type::Long)];
            self.append(Op::Guard { condition: Test::Less.is(true), trap: None }, &[state, span, least], Stamp::Void);
        }
        Ok(())
    }

    /// How far the loop has to count, as a `Long`. The header's instructions up to its `test` are done once more.
    fn span(&mut self, header: BlockId, mut bci: u32, test: u32) -> Built<NodeId> {
        let bytes = &self.top.code.bytes;
        while bci < test {
            let (instruction, next) = decode(bytes, bci);
            self.begin_instruction(bci, header);
            self.execute(instruction, next)?;
            bci = next;
        }
        let (branch, [b, a]) = match decode(bytes, test) {
            (Instruction::Compare { .. }, next) => {
                (decode(bytes, next).0, [self.pop(Kind::Long), self.pop(Kind::Long)])
            }
            (branch @ Instruction::If(Comparison::Zero, ..), _) => (branch, [self.graph.int(0), self.pop(Kind::Int)]),
            (branch, _) => (branch, [self.pop(Kind::Int), self.pop(Kind::Int)]),
        };
        self.path.slots.truncate(self.top.locals());
        let Instruction::If(_, condition, target) = branch else { unreachable!("a plain test ends in a branch") };
        let stays = self.top.outline.loop_contains(header, self.top.outline.flow.block_at(target));
        let [a, b] =
            [a, b].map(|it| if self.graph.ty(it) == Type::Int { self.graph.convert(it, Type::Long) } else { it });
        let upwards = self.graph.binary(BinaryOp::Subtract, b, a);
        let downwards = self.graph.unary(UnaryOp::Negate, upwards);
        Ok(match if stays { condition } else { condition.negated() } {
            Condition::Lt | Condition::Le => upwards,
            Condition::Gt | Condition::Ge => downwards,
            Condition::Eq | Condition::Ne => self.graph.binary(BinaryOp::Max, upwards, downwards),
        })
    }
}

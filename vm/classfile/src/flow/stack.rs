//! What instructions do to the operand stack.

use super::{BlockId, Flow};
use crate::{Code, ConstantPool, Instruction, InvokeKind, Kind, descriptor};

impl Instruction<'_> {
    /// How many slots the instruction pops, and the kind that it then pushes (`Void` for none).
    /// A shuffle has no such effect and gives `(0, Void)`: see [`Shuffle::pattern`](crate::Shuffle::pattern).
    #[inline]
    pub fn effect(&self, pool: &ConstantPool) -> (usize, Kind) {
        use Instruction as I;
        let field = |index| Kind::of(pool.descriptor_of(index));
        let call = |index, receiver: usize| {
            let (slots, result) = descriptor::shape(pool.descriptor_of(index));
            (receiver + slots, result)
        };
        let (popped, pushed) = match *self {
            I::Nop | I::Increment(..) | I::Goto(_) | I::Ret(_) | I::Shuffle(_) => (0, Kind::Void),
            I::Null | I::New(_) | I::Jsr(_) => (0, Kind::Reference),
            I::Int(_) => (0, Kind::Int),
            I::Long(_) => (0, Kind::Long),
            I::Float(_) => (0, Kind::Float),
            I::Double(_) => (0, Kind::Double),
            I::Constant(index) => (0, pool.kind_of(index)),
            I::Load(kind, _) => (0, kind),
            I::Store(kind, _) | I::Return(kind) => (kind.slots(), Kind::Void),
            I::ArrayLoad(kind) => (2, kind),
            I::ArrayStore(kind) => (2 + kind.slots(), Kind::Void),
            I::Arithmetic(operation, kind) => {
                (kind.slots() + if operation.is_shift() { 1 } else { kind.slots() }, kind)
            }
            I::Negate(kind) => (kind.slots(), kind),
            I::Convert(from, to) => (from.slots(), to),
            I::Compare { kind, .. } => (2 * kind.slots(), Kind::Int),
            I::If(comparison, ..) => (comparison.operands(), Kind::Void),
            I::Switch(_) | I::Throw | I::MonitorEnter | I::MonitorExit => (1, Kind::Void),
            I::GetStatic(index) => (0, field(index)),
            I::PutStatic(index) => (field(index).slots(), Kind::Void),
            I::GetField(index) => (1, field(index)),
            I::PutField(index) => (1 + field(index).slots(), Kind::Void),
            I::Invoke(InvokeKind::Static, index) | I::InvokeDynamic { index, .. } => call(index, 0),
            I::Invoke(_, index) => call(index, 1),
            I::NewArray(_) | I::NewReferenceArray(_) | I::CheckCast(_) => (1, Kind::Reference),
            I::NewMultiArray(_, dimensions) => (dimensions.into(), Kind::Reference),
            I::ArrayLength | I::InstanceOf(_) => (1, Kind::Int),
        };
        (popped, pushed.on_stack())
    }

    /// Applies the instruction to a stack of slot kinds, in the form of [`Flow::entry_stack`].
    #[inline]
    pub fn step(&self, pool: &ConstantPool, stack: &mut Vec<Kind>) {
        if let Instruction::Shuffle(shuffle) = self {
            return shuffle.apply(stack);
        }
        let (popped, pushed) = self.effect(pool);
        stack.truncate(stack.len() - popped);
        match pushed.slots() {
            0 => {}
            1 => stack.push(pushed),
            _ => stack.extend([pushed, Kind::Void]),
        }
    }
}

impl Flow {
    /// The operand stack just before the reachable instruction at `bci`, in the form of [`Flow::entry_stack`].
    pub fn stack_at(&self, code: &Code, pool: &ConstantPool, bci: u32) -> Vec<Kind> {
        let id = self.block_at(bci);
        let mut stack = self.entry_stack(id).to_vec();
        for (_, instruction) in self.instructions(code, id).take_while(|&(at, _)| at < bci) {
            instruction.step(pool, &mut stack);
        }
        stack
    }

    pub(super) fn find_stacks(&mut self, code: &Code, pool: &ConstantPool) {
        let mut stack = Vec::with_capacity(code.max_stack.into());
        // A second round is needed only if a back edge disagrees about a slot, which javac never causes.
        let mut is_stable = false;
        while !is_stable {
            is_stable = true;
            for position in 0..self.order.len() {
                let id = self.order[position];
                let successors = self.successors(id).len();
                if successors != 0 {
                    stack.clear();
                    stack.extend_from_slice(self.entry_stack(id));
                    self.instructions(code, id).for_each(|(_, instruction)| instruction.step(pool, &mut stack));
                }
                for index in 0..successors + self.handlers(id).len() {
                    let incoming = if index < successors { &stack[..] } else { &[Kind::Reference] };
                    is_stable &= self.edge(id, index).is_none_or(|target| !self.merge_stack(target, incoming));
                }
            }
        }
    }

    /// Gives whether a stack that was already known has changed.
    fn merge_stack(&mut self, id: BlockId, incoming: &[Kind]) -> bool {
        let known = &mut self.blocks[id as usize].stack;
        if known.start == known.end {
            let first = self.stacks.len() as u32;
            self.stacks.extend_from_slice(incoming);
            *known = first..self.stacks.len() as u32;
            return false;
        }
        let mut changed = false;
        for (slot, &kind) in self.stacks[known.start as usize..known.end as usize].iter_mut().zip(incoming) {
            if *slot != kind && *slot != Kind::Void {
                *slot = Kind::Void;
                changed = true;
            }
        }
        changed
    }
}

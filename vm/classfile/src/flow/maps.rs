//! Which slots of a frame hold references, and how many monitors it holds.

use super::{BlockId, Flow};
use crate::{Code, ConstantPool, Instruction, Kind, decode, descriptor};

/// A bit for each local.
type LocalSet = Vec<u64>;

/// Which slots of an interpreter frame hold references.
///
/// A local counts until it is overwritten, even if nothing will read it. The language allows less, but programs that
/// keep an object in a variable while they test a weak reference to it rely on this, as it holds in HotSpot's
/// interpreter.
#[derive(Clone, Debug)]
pub struct FrameMaps {
    pub flow: Flow,
    /// For each block that has been reached, the locals that hold a reference on every path to it.
    entries: Vec<Option<LocalSet>>,
}

fn store(locals: &mut LocalSet, kind: Kind, local: usize) {
    (local..local + kind.slots()).for_each(|slot| locals[slot / 64] &= !(1 << (slot % 64)));
    locals[local / 64] |= u64::from(kind == Kind::Reference) << (local % 64);
}

fn step(locals: &mut LocalSet, instruction: Instruction<'_>) {
    if let Instruction::Store(kind, local) = instruction {
        store(locals, kind, local.into());
    }
}

impl FrameMaps {
    pub fn new(code: &Code, pool: &ConstantPool, method_descriptor: &str, is_static: bool) -> FrameMaps {
        let flow = Flow::new(code, pool);
        let mut locals = vec![0; usize::from(code.max_locals).div_ceil(64)];
        let receiver = (!is_static).then_some(Kind::Reference);
        let mut next_local = 0;
        for kind in receiver.into_iter().chain(descriptor::parameters(method_descriptor).map(Kind::of)) {
            store(&mut locals, kind, next_local);
            next_local += kind.slots();
        }
        let mut entries: Vec<Option<LocalSet>> = vec![None; flow.blocks().len()];
        let mut arrivals: Vec<(BlockId, LocalSet)> = vec![(0, locals)];
        while let Some((id, mut locals)) = arrivals.pop() {
            let entry = &mut entries[id as usize];
            entry.iter().for_each(|known| intersect(&mut locals, known));
            if entry.replace(locals.clone()).is_some_and(|known| known == locals) {
                continue;
            }
            let mut throughout = locals.clone();
            for (_, instruction) in flow.instructions(code, id) {
                intersect(&mut throughout, &locals);
                step(&mut locals, instruction);
            }
            arrivals.extend(flow.handlers(id).iter().map(|catch| (catch.block, throughout.clone())));
            arrivals.extend(flow.successors(id).iter().map(|&successor| (successor, locals.clone())));
        }
        FrameMaps { flow, entries }
    }

    /// The slots that hold a reference just before the reachable instruction at `bci`, in ascending order.
    /// Locals come first, and the operand stack starts at `max_locals`.
    pub fn references_at(&self, code: &Code, pool: &ConstantPool, bci: u32) -> Vec<u32> {
        let id = self.flow.block_at(bci);
        let mut locals = self.entries[id as usize].clone().expect("the instruction is reachable");
        let earlier = self.flow.instructions(code, id).take_while(|&(at, _)| at < bci);
        earlier.for_each(|(_, instruction)| step(&mut locals, instruction));
        let in_locals =
            (0..u32::from(code.max_locals)).filter(|local| locals[*local as usize / 64] >> (local % 64) & 1 != 0);
        let operands = (u32::from(code.max_locals)..).zip(self.flow.stack_at(code, pool, bci));
        in_locals.chain(operands.filter(|&(_, kind)| kind == Kind::Reference).map(|(slot, _)| slot)).collect()
    }
}

fn intersect(locals: &mut LocalSet, other: &LocalSet) {
    locals.iter_mut().zip(other).for_each(|(word, other)| *word &= other);
}

impl Code {
    /// How many monitors the code has entered and not left on reaching `bci`. Compilers nest them properly, so every
    /// path that takes no needless handler agrees.
    pub fn monitors_at(&self, bci: u32) -> usize {
        let mut seen = vec![false; self.bytes.len()];
        let mut paths = std::collections::VecDeque::from([(0, 0usize)]);
        while let Some((at, held)) = paths.pop_front() {
            if at == bci {
                return held;
            }
            if std::mem::replace(&mut seen[at as usize], true) {
                continue;
            }
            let (instruction, next) = decode(&self.bytes, at);
            // No exception gets past a handler for everything, which is the one that leaves the monitor.
            for handler in self.handlers.iter().filter(|handler| handler.covers(at)) {
                paths.push_back((handler.target.into(), held));
                if handler.catch_type == 0 {
                    break;
                }
            }
            let after = match instruction {
                Instruction::MonitorEnter => held + 1,
                Instruction::MonitorExit => held.saturating_sub(1),
                _ => held,
            };
            instruction.for_each_target(|target| paths.push_back((target, after)));
            paths.extend(instruction.falls_through().then_some((next, after)));
        }
        0
    }
}

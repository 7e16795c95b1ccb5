//! Jump threading: paths that meet are joined as late as possible, so that each takes the branches that its own
//! values and facts decide. That way the constant that a method returns leads straight to one side of its caller's test.

use cortado_api::{Initialisation, Level};
use cortado_classfile::{Access, Comparison, Instruction};

use super::{Builder, Path};
use crate::fold::{Check, Verdict};
use crate::ir::{NodeId, Null, OpKind, Test};

/// More paths than this are joined unless they only jump on, which bounds the work for each instruction.
const MAX_PATHS: usize = 64;
/// The size of an object that only wraps a value, as an `Optional` does.
const WRAPPER_BYTES: u32 = 16;

impl Path {
    fn peek(&self, depth: usize) -> NodeId {
        self.slots[self.slots.len() - 1 - depth]
    }
}

impl Builder<'_> {
    /// Sorts the paths that have reached an instruction into groups, each of which is joined and executes it once.
    pub(super) fn group(&mut self, instruction: Instruction<'_>, bci: u32, paths: Vec<Path>) -> Vec<Vec<Path>> {
        let is_free = self.makes_no_code(instruction, bci, paths.len());
        let split = |path: &Path| self.graph.predecessor(path.last);
        let is_choice = matches!(&paths[..], [a, b] if split(a).is_some() && split(a) == split(b));
        let (mut decided, mut open) = (Vec::new(), Vec::new());
        for path in paths {
            if is_free || self.is_decided(instruction, &path) { decided.push(path) } else { open.push(path) }
        }
        // An empty branch that only chooses a value, as in a clamp, is better left for a conditional move.
        if is_choice && open.len() == 1 && self.graph.ty(open[0].peek(0)).is_integer() {
            open.append(&mut decided);
        }
        let shared = self.take_shared_wrappers(&mut open);
        let rest = [open, shared].into_iter().filter(|group| !group.is_empty());
        decided.into_iter().map(|path| vec![path]).chain(rest).collect()
    }

    fn makes_no_code(&self, instruction: Instruction<'_>, bci: u32, paths: usize) -> bool {
        use Instruction as I;
        match instruction {
            I::Return(_) => self.top.lock == NodeId::ABSENT && !self.callers.is_empty(),
            I::Goto(target) => target > bci,
            _ if paths > MAX_PATHS => false,
            I::Load(..) | I::Store(..) | I::Shuffle(_) | I::Null | I::Int(_) | I::Long(_) | I::Nop => true,
            I::GetStatic(_) => self.vm.resolve_field(self.top.method, bci).is_some_and(|field| {
                field.access.contains(Access::FINAL)
                    && self.vm.class(field.class).initialisation == Initialisation::Done
            }),
            _ => false,
        }
    }

    /// Whether the instruction is a test whose outcome is known on this path.
    fn is_decided(&mut self, instruction: Instruction<'_>, path: &Path) -> bool {
        let check = match instruction {
            Instruction::Switch(_) => return self.graph.constant(path.peek(0)).is_some(),
            Instruction::If(comparison, condition, _) => {
                let (a, b) = match comparison {
                    Comparison::Zero => (path.peek(0), self.graph.int(0)),
                    Comparison::Null => (path.peek(0), self.graph.null()),
                    Comparison::Ints | Comparison::References => (path.peek(1), path.peek(0)),
                };
                Self::comparison(condition, a, b, None)
            }
            Instruction::CheckCast(index) | Instruction::InstanceOf(index) => {
                let null = if matches!(instruction, Instruction::CheckCast(_)) { Null::Passes } else { Null::Fails };
                match self.vm.resolve_class(self.top.method, index) {
                    Some(class) => self.is_instance(path.peek(0), class, null),
                    None => Check::new(Test::Equal, path.peek(0), self.graph.null()),
                }
            }
            _ => return false,
        };
        matches!(self.facts.decide(&self.graph, path.scope, check), Verdict::Always(_))
    }

    /// Where an operand is a new wrapper on some paths and a shared one on others, takes out the latter. Escape
    /// analysis could not remove an object that has met a constant in a phi.
    fn take_shared_wrappers(&self, paths: &mut Vec<Path>) -> Vec<Path> {
        let graph = &self.graph;
        let is_mixed = |&slot: &usize| {
            let classes = |kind| {
                let values = paths.iter().filter_map(move |path| path.slots[slot].present());
                values.filter(move |&value| graph.kind(value) == kind).filter_map(|it| graph.stamp(it).exact_class())
            };
            classes(OpKind::Constant).any(|class| {
                classes(OpKind::NewInstance).chain(classes(OpKind::Phi)).any(|other| other == class)
                    && self.vm.class(class).instance_size == Some(WRAPPER_BYTES)
            })
        };
        let mut operands = self.top.locals()..paths.first().map_or(0, |path| path.slots.len());
        let slot = (self.compilation.request.level == Level::O2).then(|| operands.find(is_mixed)).flatten();
        slot.map_or(Vec::new(), |slot| {
            paths.extract_if(.., |path| graph.constant(path.slots[slot]).is_some()).collect()
        })
    }
}

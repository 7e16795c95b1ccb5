//! The kernel of an ordinary counted loop.

use cortado_api::{LiveHeap, MethodRef, Outcome, Refusal, VmView};

use super::function::prepare;
use super::lifting::lift;
use super::reductions::{Carry, combine};
use super::{Kernel, Operator, Output, Reduction, Row, iteration_number, never, not_now, parameter};
use crate::build::{CARRIED, Outline, Samples, build_iteration};
use crate::ir::{BinaryOp, Graph, NodeId, OpKind, Stamp, Type};

/// A longer loop takes several launches, so that turns are numbered by an `int`.
const MOST_TURNS: u64 = 1 << 30;
/// The same for a loop whose terms are all kept.
const MOST_ROWS: u64 = 1 << 18;

/// A local that the loop assigns.
struct Carried {
    /// Which argument holds its first value.
    argument: usize,
    carry: Carry,
}

pub struct LoopKernel {
    pub kernel: Kernel,
    /// For each of the site's own arguments, its local, and what the kernel takes for granted about it.
    locals: Vec<(u16, Stamp)>,
    carried: Vec<Carried>,
}

/// What a kernel takes for granted about an argument: that an object has the class that it has now.
pub(super) fn stamp_of(heap: &dyn LiveHeap, ty: Type, value: u64) -> Stamp {
    if ty == Type::Reference && value != 0 { Stamp::exactly(heap.class_of(value)) } else { Stamp::any(ty) }
}

/// The parameter for what a local holds at the start of a turn.
fn turn_value(graph: &mut Graph, argument: usize, ty: Type) -> NodeId {
    parameter(graph, CARRIED as usize + 1 + argument, Stamp::any(ty))
}

impl LoopKernel {
    /// `locals` are those of a frame at the header.
    pub fn build(
        vm: &dyn VmView,
        heap: &dyn LiveHeap,
        method: MethodRef,
        header: u32,
        locals: &[u64],
    ) -> Result<Self, Refusal> {
        let outline = Outline::of(&vm.method(method)).or_else(never)?;
        let block = outline.flow.block_at(header);
        let (live, mut types): (Vec<u16>, Vec<Type>) =
            outline.liveness.at_entry(block).live().map(|(local, kind)| (local, Type::of(kind))).unzip();
        let assigned: Vec<usize> =
            (0..live.len()).filter(|&index| outline.loop_assigns(block, live[index].into())).collect();
        if assigned.iter().any(|&index| types[index] == Type::Reference) {
            return never("each turn hands an object to the next");
        }
        let values = live.iter().map(|&local| locals[usize::from(local)]);
        let arguments: Vec<(Stamp, u64)> =
            types.iter().zip(values).map(|(&ty, value)| (stamp_of(heap, ty, value), value)).collect();
        let mut turn = prepare(vm, method, |compilation| {
            let carried: Vec<u16> = assigned.iter().map(|&index| live[index]).collect();
            build_iteration(
                compilation,
                Samples { heap: Some(heap), first: 1, arguments: &arguments },
                header,
                &live,
                &carried,
            )
        })?;
        let graph = &mut turn.graph;
        check_exit(graph)?;
        let lifted = lift(graph, vm, &mut types, true);

        let end = graph.nodes_of(OpKind::Return).next().expect("a prepared graph returns");
        let firsts: Vec<NodeId> =
            assigned.iter().map(|&argument| turn_value(graph, argument, types[argument])).collect();
        let mut carried = Vec::new();
        for (carry, argument) in Carry::of_all(graph, &firsts, end).into_iter().zip(assigned) {
            let Some(carry) = carry else {
                return never(format!("each turn needs what the one before left in local {}", live[argument]));
            };
            carried.push(Carried { argument, carry });
        }
        let output = make_turns_independent(graph, end, &carried, &types);
        let locals = live.into_iter().zip(arguments).map(|(local, (stamp, _))| (local, stamp)).collect();
        Ok(Self { kernel: Kernel::new(vm, turn, (types, lifted), output, true)?, locals, carried })
    }

    /// The arguments and the turns of the next launch, for a frame at the header.
    pub fn next_run(&self, heap: &dyn LiveHeap, locals: &[u64]) -> Result<(Vec<u64>, u64), Refusal> {
        let arguments: Vec<u64> = self.locals.iter().map(|&(local, _)| locals[usize::from(local)]).collect();
        let is_as_before = |(&(_, stamp), &value): (&(u16, Stamp), &u64)| {
            stamp.exact_class().is_none() || stamp == stamp_of(heap, Type::Reference, value)
        };
        if !self.locals.iter().zip(&arguments).all(is_as_before) {
            return not_now("one of its objects is of another class than before");
        }
        let arguments = self.kernel.with_lifted(heap, arguments);
        let most = if matches!(self.kernel.output, Output::Collect(_)) { MOST_ROWS } else { MOST_TURNS };
        match self.kernel.surveyor.count(heap, &arguments, most) {
            Some(count) => Ok((arguments, count)),
            None => not_now("its turns cannot be counted in advance"),
        }
    }

    /// Brings a frame's locals to where they are after the first `count` turns of a launch, which gave `outcome`.
    pub fn finish(&self, heap: &dyn LiveHeap, arguments: &[u64], count: u64, outcome: &Outcome, locals: &mut [u64]) {
        let terms = |slot: usize| {
            let column = self.carried[..slot].iter().filter(|it| !matches!(it.carry, Carry::Step(..))).count();
            let (total, each) = match (outcome, &self.kernel.output) {
                (Outcome::Collected(rows), Output::Collect(row)) => (None, Some(row.column(rows, column))),
                (Outcome::Reduced(totals), _) => (totals[column], None),
                _ => (None, None),
            };
            total.into_iter().chain(each.into_iter().flatten())
        };
        let record = |slot: usize| {
            let Carried { argument, carry } = self.carried[slot];
            carry.last_record(self.kernel.arguments[argument], arguments[argument], terms(slot))
        };
        for (slot, &Carried { argument, carry }) in self.carried.iter().enumerate() {
            let (first, ty) = (arguments[argument], self.kernel.arguments[argument]);
            let term_of = |turn: Option<usize>| turn.and_then(|turn| terms(slot).nth(turn)).unwrap_or(first);
            locals[usize::from(self.locals[argument].0)] = match carry {
                Carry::Step(step) => combine(BinaryOp::Add, ty, first, count.wrapping_mul(step.value(heap, arguments))),
                Carry::Reduce(op) | Carry::InOrder(op) => {
                    terms(slot).fold(first, |total, term| combine(op, ty, total, term))
                }
                Carry::Set(value) => terms(slot).find(|&term| term as i32 == value).unwrap_or(first),
                Carry::Record(_) => term_of(record(slot)),
                Carry::Follow(leader) => term_of(record(leader)),
            };
        }
    }
}

/// Checks that one branch leaves the loop, before anything else happens.
fn check_exit(graph: &Graph) -> Result<(), Refusal> {
    let [exit] = graph.nodes_of(OpKind::Unwind).collect::<Vec<_>>()[..] else { return never("it may end early") };
    let before = std::iter::successors(graph.predecessor(exit), |&node| graph.predecessor(node));
    let mut kinds = before.map(|node| graph.kind(node));
    let is_plain = |kind: &OpKind| matches!(kind, OpKind::Load | OpKind::Guard | OpKind::Divide);
    match (kinds.next(), kinds.next(), kinds.find(|kind| !is_plain(kind))) {
        (Some(OpKind::Begin), Some(OpKind::If), Some(OpKind::Start)) => Ok(()),
        _ => never("its test does not come first"),
    }
}

/// Derives the counters from the turn's number, and makes each turn return its own terms alone.
fn make_turns_independent(graph: &mut Graph, end: NodeId, carried: &[Carried], types: &[Type]) -> Output {
    let number = iteration_number(graph);
    for (slot, &Carried { argument, carry }) in carried.iter().enumerate().rev() {
        let (ty, first) = (types[argument], turn_value(graph, argument, types[argument]));
        let value = if let Carry::Step(step) = carry {
            graph.remove_input(end, slot);
            let turns = if ty == Type::Int { graph.convert(number, ty) } else { number };
            let (start, step) = (parameter(graph, 1 + argument, Stamp::any(ty)), step.node(graph, ty));
            let travelled = graph.binary(BinaryOp::Multiply, turns, step);
            graph.binary(BinaryOp::Add, start, travelled)
        } else {
            graph.add_constant(carry.neutral(ty))
        };
        graph.replace(first, value);
    }
    let terms =
        || carried.iter().filter(|it| !matches!(it.carry, Carry::Step(..))).map(|it| (it.carry, types[it.argument]));
    let reduction = |(carry, ty): (Carry, Type)| Some(Reduction { ty, operator: Operator::Binary(carry.operator()?) });
    match terms().map(reduction).collect::<Option<Vec<_>>>() {
        Some(reductions) if reductions.is_empty() => Output::Nothing,
        Some(reductions) => Output::Reduce(reductions),
        None => Output::Collect(Row::of_types(terms().map(|(_, ty)| ty))),
    }
}

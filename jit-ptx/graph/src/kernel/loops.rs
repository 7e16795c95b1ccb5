//! The kernel of an ordinary counted loop.

use cortado_api::{LiveHeap, MethodInfo, MethodRef, Outcome, Refusal, VmView};
use cortado_classfile::{Instruction, Kind};
use hashbrown::HashSet;

use super::function::{constants_of, prepare};
use super::reductions::{Carry, combine, identity};
use super::survey::Surveyor;
use super::{Function, Kernel, Launch, Operator, Output, Reduction, dependence, never, not_now};
use crate::build::{CARRIED, Outline, Samples, build_iteration};
use crate::fold::Check;
use crate::ir::{BinaryOp, Cell, Graph, NodeId, Op, OpKind, Stamp, Type};

/// The headers of the loops that may have kernels as far as their own bytecode shows, outer loops first.
pub fn candidate_loops(method: &MethodInfo<'_>) -> Vec<u32> {
    let (Some(code), Ok(outline)) = (method.code, Outline::of(method)) else { return Vec::new() };
    let (flow, order) = (&outline.flow, outline.flow.reverse_postorder());
    let mut is_fit: Vec<bool> =
        order.iter().map(|&block| outline.is_header(block) && flow.entry_stack(block).is_empty()).collect();
    let mut exits = vec![0; order.len()];
    for (rank, &block) in order.iter().enumerate() {
        let is_obstacle = |(_, instruction)| {
            matches!(
                instruction,
                Instruction::MonitorEnter | Instruction::PutStatic(_) | Instruction::ArrayStore(Kind::Reference)
            )
        };
        let has_obstacle = flow.instructions(code, block).any(is_obstacle);
        for header in outline.nest.loops_of(rank) {
            let leaves = |&&to: &&u32| !outline.loop_contains(order[header], to) && !outline.ends_in_throw(code, to);
            let leaving = flow.successors(block).iter().filter(leaves).count();
            exits[header] += leaving;
            is_fit[header] &= !has_obstacle && (leaving == 0 || header == rank);
        }
    }
    (0..order.len())
        .filter(|&rank| is_fit[rank] && exits[rank] == 1)
        .map(|rank| flow.block(order[rank]).start)
        .collect()
}

/// A local that the loop assigns.
struct Carried {
    /// Which argument holds its first value.
    argument: usize,
    carry: Carry,
}

/// The loop goes on while `counter <= limit + reach`, or for a negative stride, `>=`.
struct ExitTest {
    argument: usize,
    stride: i64,
    limit: NodeId,
    reach: i64,
}

pub struct LoopKernel {
    pub kernel: Kernel,
    /// For each argument, its local, and what the kernel takes for granted about it.
    locals: Vec<(u16, Stamp)>,
    carried: Vec<Carried>,
    test: ExitTest,
    /// The graph still has the loop's test, and its inner loops as the program wrote them.
    surveyor: Surveyor,
}

/// What a kernel takes for granted about an argument: that an object has the class that it has now.
pub(super) fn stamp_of(heap: &dyn LiveHeap, ty: Type, value: u64) -> Stamp {
    if ty == Type::Reference && value != 0 { Stamp::exactly(heap.class_of(value)) } else { Stamp::any(ty) }
}

fn parameter(graph: &mut Graph, index: usize, ty: Type) -> NodeId {
    graph.unique(Op::Parameter { index: index as u32 }, &[], Stamp::any(ty))
}

/// The parameter for what a local holds at the start of a turn.
fn turn_value(graph: &mut Graph, argument: usize, ty: Type) -> NodeId {
    parameter(graph, CARRIED as usize + 1 + argument, ty)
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
        let (live, types): (Vec<u16>, Vec<Type>) =
            outline.liveness.at_entry(block).live().map(|(local, kind)| (local, Type::of(kind))).unzip();
        let assigned: Vec<usize> =
            (0..live.len()).filter(|&index| outline.loop_assigns(block, live[index].into())).collect();
        if assigned.iter().any(|&index| types[index] == Type::Reference) {
            return never("each turn hands an object to the next");
        }
        let values = live.iter().map(|&local| locals[usize::from(local)]);
        let arguments: Vec<(Stamp, u64)> =
            types.iter().zip(values).map(|(&ty, value)| (stamp_of(heap, ty, value), value)).collect();
        let (mut graph, assumptions) = prepare(vm, method, |compilation| {
            let carried: Vec<u16> = assigned.iter().map(|&index| live[index]).collect();
            build_iteration(
                compilation,
                Samples { heap: Some(heap), first: 1, arguments: &arguments },
                header,
                &live,
                &carried,
            )
        })?;

        let end = graph.nodes_of(OpKind::Return).next().expect("a prepared graph returns");
        let mut carried = Vec::new();
        for (slot, &argument) in assigned.iter().enumerate() {
            let first = turn_value(&mut graph, argument, types[argument]);
            let Some(carry) = Carry::of(&graph, first, end, slot) else {
                return never(format!("each turn needs what the one before left in local {}", live[argument]));
            };
            carried.push(Carried { argument, carry });
        }
        let (branch, stays) = exit_branch(&graph)?;
        let test = ExitTest::of(&graph, branch, stays, &carried)?;
        let output = make_turns_independent(&mut graph, end, &carried, &types)?;

        let (mut turn, copies) = graph.copy();
        turn.resolve_split(copies[&branch], usize::from(!stays));
        let may_skip_checks = !matches!(output, Output::Collect(_));
        let unchecked = may_skip_checks.then(|| Function::unchecked(turn.copy().0, vm)).flatten();
        let (checked, constants) = (Function::checked(turn, vm)?, constants_of(&graph));
        let mut constants = [constants, constants_of(&checked.graph)].concat();
        constants.extend(unchecked.iter().flat_map(|function| constants_of(&function.graph)));
        let kernel = Kernel { checked, unchecked, arguments: types, output, assumptions, constants };
        let locals = live.into_iter().zip(arguments).map(|(local, (stamp, _))| (local, stamp)).collect();
        Ok(Self { kernel, locals, carried, test, surveyor: Surveyor::new(graph, vm) })
    }

    /// Plans the turns that are left to a frame at the header.
    pub fn plan(&self, heap: &dyn LiveHeap, locals: &[u64]) -> Result<Launch, Refusal> {
        let arguments: Vec<u64> = self.locals.iter().map(|&(local, _)| locals[usize::from(local)]).collect();
        let is_as_before = |(&(_, stamp), &value): (&(u16, Stamp), &u64)| {
            stamp.exact_class().is_none() || stamp == stamp_of(heap, Type::Reference, value)
        };
        if !self.locals.iter().zip(&arguments).all(is_as_before) {
            return not_now("one of its objects is of another class than before");
        }
        let count = self.count(heap, &arguments)?;
        let survey = self.surveyor.survey(heap, &arguments, count);
        dependence::check(&self.surveyor, &survey, count)?;
        let launch = survey.into_launch(heap, arguments, count);
        Ok(Launch { cannot_fail: launch.cannot_fail && self.kernel.unchecked.is_some(), ..launch })
    }

    /// The turns that are left to a frame at the header, if that is known. It costs far less than a plan.
    pub fn turns_left(&self, heap: &dyn LiveHeap, locals: &[u64]) -> Option<u64> {
        self.count(heap, &self.locals.iter().map(|&(local, _)| locals[usize::from(local)]).collect::<Vec<_>>()).ok()
    }

    fn count(&self, heap: &dyn LiveHeap, arguments: &[u64]) -> Result<u64, Refusal> {
        let ExitTest { argument, stride, limit, reach } = self.test;
        let Some(limit) = self.surveyor.invariant(heap, arguments, limit) else {
            return not_now("its limit is unknown");
        };
        let (ty, stride) = (self.kernel.arguments[argument], i128::from(stride));
        let first =
            if ty == Type::Int { (arguments[argument] as i32).into() } else { i128::from(arguments[argument] as i64) };
        let count = (limit + i128::from(reach) - first + stride) / stride;
        let (least, most) = Stamp::any(ty).range();
        if count < 2 {
            not_now("it has fewer than two turns left")
        } else if !(least..=most).contains(&(first + count * stride)) || count > i64::MAX.into() {
            not_now("its counter would wrap around")
        } else {
            Ok(count as u64)
        }
    }

    /// Brings a frame's locals to where they are after `count` more turns, which gave `outcome`.
    pub fn finish(&self, count: u64, outcome: &Outcome, locals: &mut [u64]) {
        let mut reduced = if let Outcome::Reduced(results) = outcome { &results[..] } else { &[] }.iter();
        for &Carried { argument, carry } in &self.carried {
            let (local, ty) = (&mut locals[usize::from(self.locals[argument].0)], self.kernel.arguments[argument]);
            *local = match (carry, outcome) {
                (Carry::Step(step), _) => combine(BinaryOp::Add, ty, *local, count.wrapping_mul(step as u64)),
                (Carry::Reduce(op), _) => {
                    reduced.next().copied().flatten().map_or(*local, |term| combine(op, ty, *local, term))
                }
                (Carry::SumInOrder, Outcome::Collected(terms)) if ty == Type::Float => {
                    let terms = terms.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
                    terms.fold(f32::from_bits(*local as u32), |sum, term| sum + term).to_bits().into()
                }
                (Carry::SumInOrder, Outcome::Collected(terms)) => {
                    let terms = terms.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes));
                    terms.fold(f64::from_bits(*local), |sum, term| sum + term).to_bits()
                }
                (Carry::SumInOrder, _) => *local,
            };
        }
    }
}

/// The one branch that leaves the loop, before anything else happens; and whether it stays if its check holds.
fn exit_branch(graph: &Graph) -> Result<(NodeId, bool), Refusal> {
    let [exit] = graph.nodes_of(OpKind::Unwind).collect::<Vec<_>>()[..] else { return never("it may end early") };
    let mut before = std::iter::successors(graph.predecessor(exit), |&node| graph.predecessor(node));
    match (before.next(), before.next()) {
        (Some(begin), Some(branch)) if graph.kind(branch) == OpKind::If => {
            let first = before.find(|&node| !matches!(graph.kind(node), OpKind::Load | OpKind::Guard | OpKind::Divide));
            if first == Some(graph.start()) {
                Ok((branch, graph.next(branch) != begin))
            } else {
                never("its test does not come first")
            }
        }
        _ => never("it may end early"),
    }
}

impl ExitTest {
    fn of(graph: &Graph, branch: NodeId, stays: bool, carried: &[Carried]) -> Result<Self, Refusal> {
        let check = Check::of(graph, branch).map(|check| check.is(stays));
        let test = check.into_iter().flat_map(Check::orderings).find_map(|(counter, limit, direction, reach)| {
            let Op::Parameter { index } = *graph.op(counter) else { return None };
            let argument = index.checked_sub(CARRIED + 1)? as usize;
            let Carry::Step(stride) = carried.iter().find(|carried| carried.argument == argument)?.carry else {
                return None;
            };
            (stride.signum() == direction && !depends_on_turn(graph, limit)).then_some(Self {
                argument,
                stride,
                limit,
                reach,
            })
        });
        test.map_or_else(|| never("it does not count to a limit"), Ok)
    }
}

fn depends_on_turn(graph: &Graph, node: NodeId) -> bool {
    let (mut seen, mut work) = (HashSet::<_>::from([node]), vec![node]);
    while let Some(node) = work.pop() {
        work.extend(graph.present_inputs(node).filter(|&input| seen.insert(input)));
    }
    seen.into_iter().any(|node| matches!(graph.op(node), Op::Parameter { index: CARRIED.. }))
}

/// Derives the counters from the turn's number, and makes each turn return its own terms alone.
fn make_turns_independent(
    graph: &mut Graph,
    end: NodeId,
    carried: &[Carried],
    types: &[Type],
) -> Result<Output, Refusal> {
    let number = graph.unique(Op::Parameter { index: 0 }, &[], Stamp::between(Type::Long, 0, i64::MAX.into()));
    let (mut reductions, mut in_order) = (Vec::new(), None);
    for (slot, &Carried { argument, carry }) in carried.iter().enumerate().rev() {
        let (ty, first) = (types[argument], turn_value(graph, argument, types[argument]));
        let value = match carry {
            Carry::Step(step) => {
                graph.remove_input(end, slot);
                let turns = if ty == Type::Int { graph.convert(number, ty) } else { number };
                let (start, travelled) =
                    (parameter(graph, 1 + argument, ty), graph.binary_with(BinaryOp::Multiply, turns, step));
                graph.binary(BinaryOp::Add, start, travelled)
            }
            Carry::Reduce(op) => {
                reductions.insert(0, Reduction { ty, operator: Operator::Binary(op) });
                graph.add_constant(identity(op, ty).expect("a reduction has an identity"))
            }
            Carry::SumInOrder => {
                let [a, b] = graph.operands(graph.input(end, slot));
                let term = if a == first { b } else { a };
                graph.set_input(end, slot, term);
                in_order = Some(if ty == Type::Float { Cell::F32 } else { Cell::F64 });
                term
            }
        };
        graph.replace(first, value);
    }
    match in_order {
        Some(cell) if graph.inputs(end).len() == 1 => Ok(Output::Collect(cell)),
        Some(_) => never("it has a floating-point sum beside another reduction"),
        None if reductions.is_empty() => Ok(Output::Nothing),
        None => Ok(Output::Reduce(reductions)),
    }
}

//! The functions that a kernel is compiled from: one iteration for a device, and a batch of them for a core.

use cortado_api::{Refusal, VmView};
use hashbrown::HashMap;

use super::function::{Destination, constants_of, optimise};
use super::reductions::identity;
use super::{Function, Kernel, Operator, Output, iteration_number, never, not_now, parameter};
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Graph, Location, NodeId, Op, OpKind, Probability, Stamp, Test, Type, state};

/// What a loop over a batch is taken to turn, for the passes.
const BATCH_TURNS: f64 = 1000.0;

/// Which of Java's checks a function makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Checks {
    /// Only those of references that it loads, for launches that cannot fail.
    Few,
    /// All, in front of inner loops where possible. So an iteration may fail that would not have thrown.
    Early,
    All,
}

impl Kernel {
    /// One iteration, or with `in_lanes` one lane of it.
    pub fn iteration(&self, vm: &dyn VmView, checks: Checks, in_lanes: bool) -> Result<Function, Refusal> {
        let (mut graph, copies) = self.with_checks(checks);
        if let Some(lanes) = self.lanes.as_ref().filter(|_| in_lanes) {
            let head = copies[if checks == Checks::Few { &lanes.surveyed } else { &lanes.own }];
            if graph.is_live(head) {
                self.divide(&mut graph, head)?;
            }
        }
        remove_branches_to(&mut graph, OpKind::Unwind);
        optimise(&mut graph, vm, Destination::Device, checks == Checks::Early)?;
        self.seal(graph)
    }

    /// A loop over iterations. It returns a zero and then the reductions, or nothing if one fails.
    ///
    /// Parameter 0 is the first iteration. After the arguments come the end, an `Int`; the address of the rows to
    /// collect; and that of a byte which, once set, makes long inner loops fail.
    ///
    /// With [`Checks::Few`] it fails only if another thread has replaced an object by one that does not fit the plan.
    pub fn batch(&self, vm: &dyn VmView, checks: Checks) -> Result<Function, Refusal> {
        let (mut graph, copies) = self.with_checks(checks);
        remove_branches_to(&mut graph, OpKind::Unwind);
        let state = graph.add(Op::State { method: self.method, bci: 0 }, &[NodeId::ABSENT; state::SLOTS], Stamp::Void);
        let mut next_parameter = 2 + self.arguments.len();
        let mut take_parameter = |graph: &mut Graph, stamp| {
            next_parameter += 1;
            parameter(graph, next_parameter - 1, stamp)
        };
        for length in &self.surveyor.lengths {
            let [least, spread] = [(); 2].map(|()| take_parameter(&mut graph, Stamp::LENGTH));
            if let Some(length) = (checks == Checks::Few).then(|| copies[length]).filter(|&it| graph.is_live(it)) {
                let excess = graph.binary(BinaryOp::Subtract, length, least);
                let guard = Op::Guard { condition: Test::Below.is(false), trap: None };
                graph.add_before(graph.next(length), guard, &[state, spread, excess], Stamp::Void);
            }
        }
        let [end, rows] = [Stamp::LENGTH, Stamp::any(Type::Long)].map(|stamp| take_parameter(&mut graph, stamp));
        self.repeat(&mut graph, state, end, rows)?;
        let alarm = (checks != Checks::Few).then_some(next_parameter);
        optimise(&mut graph, vm, Destination::Core { alarm }, checks == Checks::Early)?;
        self.seal(graph)
    }

    fn seal(&self, graph: Graph) -> Result<Function, Refusal> {
        if constants_of(&graph).any(|constant| !self.constants.contains(&constant)) {
            return not_now("optimising it found objects that it does not keep");
        }
        Ok(Function::new(graph))
    }

    /// A copy of the kernel's own graph, or for few checks, of the surveyor's with just those that a race could upset.
    fn with_checks(&self, checks: Checks) -> (Graph, HashMap<NodeId, NodeId>) {
        if checks != Checks::Few {
            return self.graph.copy();
        }
        let (surveyed, (mut graph, copies)) = (&self.surveyor.graph, self.surveyor.graph.copy());
        for guard in surveyed.nodes_of(OpKind::Guard) {
            if self.surveyor.guards_argument(guard) || tests_numbers(surveyed, guard) {
                graph.remove(copies[&guard]);
            }
        }
        remove_branches_to(&mut graph, OpKind::Deoptimise);
        (graph, copies)
    }

    /// Puts a loop around an iteration.
    fn repeat(&self, graph: &mut Graph, state: NodeId, end: NodeId, rows: NodeId) -> Result<(), Refusal> {
        let [last] = graph.nodes_of(OpKind::Return).collect::<Vec<_>>()[..] else { return never("it may end early") };
        let [into, back] = [(); 2].map(|()| graph.add(Op::End, &[], Stamp::Void));
        let (head, number) = (graph.add(Op::Loop, &[into, back], Stamp::Void), iteration_number(graph));
        let turn = graph.add(Op::Phi, &[head], Stamp::LENGTH);
        let wide_turn = graph.convert(turn, Type::Long);
        graph.replace_usages(number, wide_turn);
        graph.set_stamp(number, Stamp::between(Type::Long, 0, i32::MAX.into()));
        for value in [graph.convert(number, Type::Int), graph.binary_with(BinaryOp::Add, turn, 1)] {
            graph.push_input(turn, value);
        }

        let (terms, mut results) = (graph.inputs(last).to_vec(), vec![graph.int(0)]);
        match &self.output {
            Output::Nothing => {}
            Output::Reduce(reductions) => {
                for (reduction, term) in reductions.iter().zip(terms) {
                    let Operator::Binary(op) = reduction.operator else { return never("its terms must stay in order") };
                    let neutral = graph.add_constant(identity(op, reduction.ty).expect("a reduction has an identity"));
                    let total = graph.add(Op::Phi, &[head, neutral], Stamp::any(reduction.ty));
                    let next = graph.binary(op, total, term);
                    graph.push_input(total, next);
                    results.push(total);
                }
            }
            Output::Collect(row) => {
                let index = graph.binary_with(BinaryOp::Multiply, wide_turn, row.0.len() as i64);
                for (offset, (&cell, term)) in (0..).step_by(row.stride()).zip(row.0.iter().zip(terms)) {
                    // Nothing in the kernel reads the rows.
                    let access =
                        Access { shift: row.stride().ilog2() as u8, ..Access::at(offset, cell, Location::Immutable) };
                    graph.add_before(last, Op::Store { access, barrier: false }, &[rows, index, term], Stamp::Void);
                }
            }
        }
        graph.cut_off(last, back);

        let (body, poll) = (graph.next(graph.start()), graph.add(Op::Poll, &[state], Stamp::Void));
        let (start, done) = (graph.detach(body), graph.add(Op::Return, &results, Stamp::Void));
        let test = branch(graph, Check::new(Test::Less, turn, end), [body, done], 1.0 / BATCH_TURNS);
        for (node, next) in [(start, into), (head, poll), (poll, test)] {
            graph.set_successors(node, &[next]);
        }
        Ok(())
    }
}

fn tests_numbers(graph: &Graph, node: NodeId) -> bool {
    Check::of(graph, node).is_some_and(|check| graph.ty(check.a) != Type::Reference)
}

/// Removes each test of numbers that leads straight to a node of this kind.
fn remove_branches_to(graph: &mut Graph, kind: OpKind) {
    for node in graph.nodes_of(kind).collect::<Vec<_>>() {
        if graph.is_live(node)
            && let Some(begin) = graph.predecessor(node).filter(|&begin| graph.kind(begin) == OpKind::Begin)
            && let Some(branch) = graph.predecessor(begin).filter(|&branch| tests_numbers(graph, branch))
        {
            graph.resolve_split(branch, usize::from(graph.next(branch) == begin));
        }
    }
}

/// A new `If` that leads to two detached nodes, the second with this probability.
fn branch(graph: &mut Graph, check: Check, targets: [NodeId; 2], second: f64) -> NodeId {
    let test = graph.add(Op::If { condition: check.condition }, &[check.a, check.b], Stamp::Void);
    let begins =
        [1.0 - second, second].map(|it| graph.add(Op::Begin { probability: Probability::new(it) }, &[], Stamp::Void));
    graph.set_successors(test, &begins);
    begins.into_iter().zip(targets).for_each(|(begin, target)| graph.set_successors(begin, &[target]));
    test
}

/// Makes a graph return nothing where it would fail, as there is no frame to leave it for.
pub(super) fn return_on_failure(graph: &mut Graph) {
    for node in graph.nodes_of(OpKind::Guard).chain(graph.nodes_of(OpKind::Deoptimise)).collect::<Vec<_>>() {
        let failure = graph.add(Op::Return, &[], Stamp::Void);
        let Some(check) = Check::of(graph, node) else {
            graph.cut_off(node, failure);
            continue;
        };
        let next = graph.next(node);
        graph.remove(node);
        let previous = graph.detach(next);
        let test = branch(graph, check, [next, failure], 0.0);
        graph.set_successors(previous, &[test]);
    }
}

/// Has each loop that polls fail once a byte is set: without the iteration that has failed, another may never end.
pub(super) fn watch_alarm(graph: &mut Graph, address: usize) {
    for poll in graph.nodes_of(OpKind::Poll).collect::<Vec<_>>() {
        let (address, zero) = (parameter(graph, address, Stamp::any(Type::Long)), graph.int(0));
        let load = Op::Load { access: Access::at(0, Cell::U8, Location::Any) };
        let alarm = graph.add_before(poll, load, &[address, NodeId::ABSENT], Stamp::BOOLEAN);
        let guard = Op::Guard { condition: Test::Equal.is(true), trap: None };
        graph.add_before(poll, guard, &[graph.input(poll, 0), alarm, zero], Stamp::Void);
    }
}

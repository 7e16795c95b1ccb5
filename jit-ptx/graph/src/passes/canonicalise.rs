//! Brings nodes to their simplest form, numbers values and deletes dead code. Its work list is fed by events.

use cortado_api::{Bailout, VmView};

use super::Pass;
use super::selects::convert_branch;
use crate::fold::{Check, Verdict, known_load};
use crate::ir::{Edges, Event, Graph, NodeId, Op, OpKind, Stamp};

pub struct Canonicalise;

impl Pass for Canonicalise {
    fn name(&self) -> &'static str {
        "canonicalise"
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        delete_dead_code(graph);
        settle(graph, vm, graph.nodes().collect(), |_| ());
        delete_dead_code(graph);
        Ok(())
    }
}

/// Runs `edit`, and then canonicalises what it touched.
pub(super) fn canonicalising<R>(graph: &mut Graph, vm: &dyn VmView, edit: impl FnOnce(&mut Graph) -> R) -> R {
    let (size, mark) = (graph.live_count(), graph.mark());
    let result = settle(graph, vm, Vec::new(), edit);
    if graph.live_count() != size || graph.added_since(mark).next().is_some() {
        delete_dead_code(graph);
    }
    result
}

fn settle<R>(graph: &mut Graph, vm: &dyn VmView, first: Vec<NodeId>, edit: impl FnOnce(&mut Graph) -> R) -> R {
    graph.listening(|graph, listener| {
        let result = edit(graph);
        let (mut is_queued, mut work) = (graph.side_table(false), std::collections::VecDeque::from(first));
        work.iter().for_each(|&node| is_queued[node] = true);
        loop {
            while let Some(event) = listener.next(graph) {
                if let Event::Added(node) | Event::InputChanged(node) | Event::Unused(node) = event
                    && is_queued.insert(node)
                {
                    work.push_back(node);
                }
            }
            let Some(node) = work.pop_front() else { return result };
            is_queued[node] = false;
            if graph.is_live(node) {
                let stamp = graph.stamp(node);
                graph.at_position(graph.position_of(node), |graph| canonicalise(graph, vm, node));
                if graph.stamp(node) != stamp {
                    work.extend(graph.usages(node).iter().filter(|&&user| is_queued.insert(user)));
                }
            }
        }
    })
}

/// Whether a node matters only for its value.
fn is_optional(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Load { access } => !access.volatile,
        Op::Divide { .. }
        | Op::Scan { .. }
        | Op::CurrentThread
        | Op::ThreadState
        | Op::Box { .. }
        | Op::NewException { .. } => true,
        op => !op.is_fixed(),
    }
}

/// Deletes what no effect depends on, cycles of phis included.
fn delete_dead_code(graph: &mut Graph) {
    let mut work: Vec<NodeId> = graph.nodes().filter(|&node| !is_optional(graph, node)).collect();
    let mut is_needed = graph.side_table(false);
    work.iter().for_each(|&node| is_needed[node] = true);
    while let Some(node) = work.pop() {
        work.extend(graph.present_inputs(node).filter(|&input| is_needed.insert(input)));
    }
    let dead: Vec<NodeId> = graph.nodes().filter(|&node| !is_needed[node]).collect();
    for &node in &dead {
        if graph.op(node).is_fixed() {
            graph.unlink(node);
        }
    }
    graph.delete_all(&dead);
}

fn canonicalise(graph: &mut Graph, vm: &dyn VmView, node: NodeId) {
    if graph.usages(node).is_empty() && is_optional(graph, node) {
        return graph.remove(node);
    }
    let simpler = match *graph.op(node) {
        Op::If { .. } | Op::Guard { .. } => {
            let verdict = Check::of(graph, node).map(|check| check.decide(graph, Some(vm), &|node| graph.stamp(node)));
            return verdict.into_iter().for_each(|verdict| apply_verdict(graph, node, verdict));
        }
        Op::Switch { ref table } => {
            if let Some(index) = graph.integer(graph.input(node, 0)) {
                let taken = table.get(index as u32 as usize).map_or(0, |&number| number as usize);
                graph.resolve_split(node, taken);
            }
            None
        }
        Op::Merge | Op::Loop if graph.inputs(node).len() == 1 => {
            if graph.kind(node) == OpKind::Loop && graph.kind(graph.next(node)) == OpKind::Poll {
                graph.remove(graph.next(node));
            }
            return graph.dissolve_merge(node);
        }
        Op::Load { access } => known_load(graph, vm, access, graph.input(node, 0), graph.stamp(graph.input(node, 0))),
        Op::Divide { remainder } => graph.divide_by_constant(graph.input(node, 0), graph.input(node, 1), remainder),
        Op::KeepAlive if graph.stamp(graph.input(node, 0)) == Stamp::Null => return graph.remove(node),
        Op::Phi => phi(graph, vm, node),
        Op::Unary { .. } | Op::Binary { .. } | Op::FusedMultiplyAdd | Op::Transcendental { .. } | Op::Select { .. } => {
            pure(graph, vm, node)
        }
        _ => None,
    };
    if let Some(simpler) = simpler.filter(|&simpler| simpler != node) {
        graph.replace(node, simpler);
    }
}

/// Acts on what is known about the check of an `If` or a `Guard`.
pub(super) fn apply_verdict(graph: &mut Graph, node: NodeId, verdict: Verdict) {
    match (graph.op(node), verdict) {
        (&Op::Guard { .. }, Verdict::Always(true)) => graph.remove(node),
        (&Op::Guard { trap, .. }, Verdict::Always(false)) => {
            let last = graph.add(Op::Deoptimise { trap }, &[graph.input(node, 0)], Stamp::Void);
            graph.cut_off(node, last);
        }
        (_, Verdict::Always(holds)) => graph.resolve_split(node, usize::from(!holds)),
        (_, Verdict::Depends(check)) => {
            check.install(graph, node);
            convert_branch(graph, node, |graph, values| values.iter().flatten().all(|&v| graph.constant(v).is_some()));
        }
    }
}

fn phi(graph: &mut Graph, vm: &dyn VmView, phi: NodeId) -> Option<NodeId> {
    let values = || graph.inputs(phi)[1..].iter().copied().filter(|&value| value != phi);
    let first = values().next()?;
    if values().all(|value| value == first) {
        return Some(first);
    }
    // The range of a loop's phi could shrink by one at a time, billions of times.
    if graph.stamp(phi).is_reference() || graph.kind(graph.input(phi, 0)) == OpKind::Merge {
        let stamp = values().map(|value| graph.stamp(value)).reduce(|a, b| a.union(b, Some(vm)))?;
        let says_more = |class| graph.stamp(phi).class().is_none_or(|known| vm.is_subtype(class, known));
        if stamp.class().is_none_or(says_more) {
            graph.set_stamp(phi, graph.stamp(phi).intersection(stamp, vm));
        }
    }
    graph.stamp(phi).constant().map(|value| graph.add_constant(value))
}

fn pure(graph: &mut Graph, vm: &dyn VmView, node: NodeId) -> Option<NodeId> {
    let (op, inputs) = (graph.op(node).clone(), Edges::from_slice(graph.inputs(node)));
    if let Some(check) = Check::of(graph, node)
        && let Verdict::Always(holds) = check.decide(graph, Some(vm), &|node| graph.stamp(node))
    {
        return Some(inputs[if holds { 2 } else { 3 }]);
    }
    let stamp = graph.stamp(node).intersection(graph.infer_stamp(&op, &inputs), vm);
    graph.set_stamp(node, stamp);
    graph.simplify(&op, &inputs, stamp).or_else(|| graph.find_equal(&op, &inputs, node))
}

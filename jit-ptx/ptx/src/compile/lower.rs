//! A scheduled graph as PTX: its control flow and its values.

use cortado_graph::ScheduledBlock;
use cortado_graph::ir::{BinaryOp, Condition, Constant, Graph, NodeId, NodeMap, Op, OpKind, Test, Type};
use cortado_graph::kernel::Function;

use super::entry::{Entry, Reference, Value};
use super::math;
use super::writer::{Class, Label, Operand, compute, emit};
use crate::footprint::{Source, Use};

/// Fails with what the device cannot do.
pub type Lowered<T = ()> = Result<T, String>;

/// Writes what a `Return` of these values does, before it jumps to the end of the graph's code.
pub type OnReturn<'a> = &'a mut dyn FnMut(&mut Entry<'_>, &[Operand]);

pub struct Lowering<'a, 'b> {
    pub entry: &'a mut Entry<'b>,
    pub graph: &'a Graph,
    blocks: &'a [ScheduledBlock],
    values: NodeMap<Option<Value>>,
    labels: Vec<Option<Label>>,
    /// For each block, whether it heads a loop that needs no poll.
    is_bounded: Vec<bool>,
}

/// Writes the code of a graph where the entry stands. `parameter` supplies a parameter, given its index and type.
pub fn lower(
    entry: &mut Entry<'_>,
    Function { graph, schedule }: &Function,
    mut parameter: impl FnMut(&mut Entry<'_>, usize, Type) -> Value,
    on_return: OnReturn<'_>,
) -> Lowered {
    let (blocks, mut values) = (&schedule.blocks[..], graph.side_table(None));
    for node in graph.nodes().filter(|&node| graph.usages(node).iter().any(|&user| !graph.op(user).describes_state())) {
        values[node] = match *graph.op(node) {
            Op::Parameter { index } => Some(parameter(entry, index as usize, graph.ty(node))),
            Op::Constant { value: Constant::Object { object } } => {
                Some(entry.input(Source::Constant(object), Type::Reference))
            }
            Op::Constant { value } => {
                value.bits().map(|bits| Operand::Immediate(Class::of(graph.ty(node)), bits).into())
            }
            _ => None,
        };
    }
    let (labels, is_bounded) = (vec![None; blocks.len()], vec![false; blocks.len()]);
    let mut lowering = Lowering { entry, graph, blocks, values, labels, is_bounded };
    lowering.declare_statics();
    let end = lowering.entry.out.label();
    for block in 0..blocks.len() {
        lowering.block(block, end, on_return)?;
    }
    entry.out.bind(end);
    Ok(())
}

impl Lowering<'_, '_> {
    pub fn value(&self, node: NodeId) -> Value {
        self.values[node].expect("a value is scheduled before its uses")
    }

    pub fn operand(&self, node: NodeId) -> Operand {
        self.value(node).operand
    }

    fn operands(&self, nodes: &[NodeId]) -> Vec<Operand> {
        nodes.iter().map(|&node| self.operand(node)).collect()
    }

    /// The first jump to a block also makes the registers of its phis.
    fn label(&mut self, block: usize) -> Label {
        *self.labels[block].get_or_insert_with(|| {
            for &phi in &self.blocks[block].phis {
                let register = self.entry.out.register(Class::of(self.graph.ty(phi)));
                let variable = (self.graph.ty(phi) == Type::Reference).then(|| self.entry.footprint.add_variable());
                // The block itself works out the address.
                let reference = variable.map(|variable| Reference { address: register, variable });
                self.values[phi] = Some(Value { operand: register, reference });
            }
            self.entry.out.label()
        })
    }

    fn block(&mut self, index: usize, end: Label, on_return: OnReturn<'_>) -> Lowered {
        let (label, block, graph) = (self.label(index), &self.blocks[index], self.graph);
        self.entry.out.bind(label);
        self.is_bounded[index] = self.is_innermost_counted_loop(index);
        for &phi in &block.phis {
            if let Value { operand, reference: Some(reference) } = self.value(phi) {
                self.values[phi] = Some(self.entry.reference(operand, reference.variable));
            }
        }
        for &node in &block.nodes {
            match graph.op(node) {
                Op::End => self.jump(index),
                &Op::If { condition } => {
                    let holds = self.test(condition, graph.operands(node))?;
                    let [yes, no] = [0, 1].map(|side| self.label(block.successors[side]));
                    let (prefix, far) = if block.successors[0] == index + 1 { ("!", no) } else { ("", yes) };
                    emit!(self.entry.out, "@{prefix}{holds} bra {far}");
                    if !block.successors.contains(&(index + 1)) {
                        emit!(self.entry.out, "bra {no}");
                    }
                }
                Op::Switch { table } => self.switch(self.operand(graph.input(node, 0)), table, &block.successors),
                Op::Return => {
                    let results = self.operands(graph.inputs(node));
                    on_return(self.entry, &results);
                    emit!(self.entry.out, "bra {end}");
                }
                Op::Deoptimise { .. } => emit!(self.entry.out, "bra {}", self.entry.failure),
                _ => self.values[node] = self.instruction(node)?,
            }
        }
        Ok(())
    }

    /// Gives the node's value, if it has one.
    fn instruction(&mut self, node: NodeId) -> Lowered<Option<Value>> {
        let (graph, out) = (self.graph, &self.entry.out);
        let input = |index| self.operand(graph.input(node, index));
        let result = match *graph.op(node) {
            Op::Unary { op } => out.unary(op, input(0)).into(),
            Op::Binary { op } => out.binary(op, input(0), input(1)).into(),
            Op::Divide { remainder } => out.divide(input(0), input(1), remainder).into(),
            Op::FusedMultiplyAdd => {
                let class = input(0).class();
                compute!(out, class, "fma.rn.{class}", input(0), input(1), input(2)).into()
            }
            Op::Select { condition } => {
                let (yes, no) = (input(2), input(3));
                let holds = self.test(condition, [0, 1].map(|index| graph.input(node, index)))?;
                self.entry.out.select(holds, yes, no).into()
            }
            Op::Guard { condition, .. } => {
                let holds = self.test(condition, [1, 2].map(|index| graph.input(node, index)))?;
                emit!(self.entry.out, "@!{holds} bra {}", self.entry.failure);
                return Ok(None);
            }
            Op::Load { access } => self.load(node, access)?,
            Op::Store { access, .. } => return self.store(node, access).map(|()| None),
            Op::Transcendental { function } => {
                math::apply(out, function, input(0), input(graph.inputs(node).len() - 1)).into()
            }
            Op::Parameter { .. } => return Ok(self.values[node]),
            Op::Start | Op::Begin { .. } | Op::Merge | Op::Loop => return Ok(None),
            Op::EntryCheck | Op::Poll | Op::KeepAlive | Op::Pause => return Ok(None),
            _ => return Err(format!("the device has no {:?}", graph.kind(node))),
        };
        Ok(Some(result))
    }

    /// A flag that is set if the condition holds.
    fn test(&mut self, Condition { test, holds }: Condition, [a, b]: [NodeId; 2]) -> Lowered<Operand> {
        let (x, y, out) = (self.operand(a), self.operand(b), &self.entry.out);
        let (relation, opposite) = match test {
            Test::Equal => ("eq", "ne"),
            Test::Less => ("lt", "ge"),
            Test::LessOrEqual => ("le", "gt"),
            Test::Below => {
                let (relation, width) = (if holds { "lo" } else { "hs" }, x.class().width());
                return Ok(compute!(out, Class::Flag, "setp.{relation}.u{width}", x, y));
            }
            Test::InstanceOf { how, null } => {
                let is_instance = self.is_instance(a, b, how, null)?;
                return Ok(if holds {
                    is_instance
                } else {
                    compute!(self.entry.out, Class::Flag, "not.pred", is_instance)
                });
            }
            Test::Subtype => return Err("it compares two classes that are not known in advance".into()),
        };
        // The opposite of a test holds for NaN.
        let unordered = if x.class().is_float() { "u" } else { "" };
        Ok(if holds { out.compare(relation, x, y) } else { out.compare(&format!("{opposite}{unordered}"), x, y) })
    }

    fn jump(&mut self, from: usize) {
        let to = self.blocks[from].successors[0];
        let (label, ScheduledBlock { phis, predecessors, .. }) = (self.label(to), &self.blocks[to]);
        let edge = predecessors.iter().position(|&block| block == from).expect("an edge has two ends");
        let mut moves = Vec::new();
        for &phi in phis {
            let node = self.graph.input(phi, 1 + edge);
            let (target, source) = (self.value(phi), self.value(node));
            if let Some((source, target)) = source.reference.zip(target.reference) {
                self.entry.footprint.add_use(source.variable, Use::Flow(target.variable));
            }
            // The phis take their values all at once.
            let is_overwritten = moves.iter().any(|&(earlier, _)| earlier == source.operand);
            moves.push((
                target.operand,
                if is_overwritten { self.entry.out.copy(source.operand) } else { source.operand },
            ));
        }
        moves.into_iter().for_each(|(target, source)| self.entry.out.assign(target, source));
        if to <= from && !self.is_bounded[to] {
            self.entry.poll_and_jump(label);
        } else if to != from + 1 {
            emit!(self.entry.out, "bra {label}");
        }
    }

    fn switch(&mut self, index: Operand, table: &[u32], successors: &[usize]) {
        let otherwise = self.label(successors[0]);
        let targets: Vec<_> = table.iter().map(|&side| self.label(successors[side as usize]).to_string()).collect();
        let out = &self.entry.out;
        let (clamped, list) = (compute!(out, Class::Int, "min.u32", index, table.len()), out.label());
        emit!(out, "{list}: .branchtargets {}", [&targets[..], &[otherwise.to_string()]].concat().join(", "));
        emit!(out, "brx.idx {clamped}, {list}");
    }

    /// Whether the block heads a loop that holds no other, and counts an `int` up by one to a fixed limit.
    fn is_innermost_counted_loop(&self, header: usize) -> bool {
        let (graph, block) = (self.graph, &self.blocks[header]);
        let last = block.nodes[block.nodes.len() - 1];
        let (Op::Loop, &Op::If { condition: Condition { test: Test::Less, holds } }) =
            (graph.op(block.nodes[0]), graph.op(last))
        else {
            return false;
        };
        let ([counter, limit], body) =
            (graph.operands(last), header..=*block.predecessors.iter().max().unwrap_or(&header));
        let is_increment = |&next: &NodeId| {
            *graph.op(next) == Op::Binary { op: BinaryOp::Add }
                && graph.input(next, 0) == counter
                && graph.integer(graph.input(next, 1)) == Some(1)
        };
        block.phis.contains(&counter)
            && graph.ty(counter) == Type::Int
            && graph.inputs(counter)[2..].iter().all(is_increment)
            && (self.values[limit].is_some() && !block.phis.contains(&limit))
            && !body.contains(&block.successors[usize::from(holds)])
            && self.blocks[body].iter().skip(1).all(|inner| graph.kind(inner.nodes[0]) != OpKind::Loop)
    }
}

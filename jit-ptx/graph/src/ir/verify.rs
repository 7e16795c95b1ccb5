//! Checks that a graph is well formed.

use hashbrown::HashMap;

use super::{BinaryOp, Graph, NodeId, Op, OpKind, Test, Type, Update, state};

#[derive(Debug, thiserror::Error)]
#[error("in {graph}, `{node}` {problem}")]
pub struct VerifyError {
    pub graph: String,
    pub node: String,
    pub problem: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Thoroughness {
    /// Each node's own rules.
    Nodes,
    /// Also that every edge has its reverse and joins live nodes of this graph.
    Edges,
}

type Checked = Result<(), &'static str>;

fn require(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}

impl Graph {
    pub fn verify(&self, thoroughness: Thoroughness) -> Result<(), VerifyError> {
        let blame = |node, problem| VerifyError { graph: self.name.clone(), node: self.node_to_text(node), problem };
        if thoroughness == Thoroughness::Edges {
            let mut balance = HashMap::new();
            for node in self.nodes() {
                self.check_edges(node, &mut balance).map_err(|problem| blame(node, problem))?;
            }
            if let Some(&(user, _)) = balance.iter().filter(|(_, count)| **count != 0).map(|(edge, _)| edge).min() {
                return Err(blame(user, "has inputs that disagree with their usages"));
            }
        }
        self.nodes().try_for_each(|node| {
            self.check_shape(node).and_then(|()| self.check_types(node)).map_err(|problem| blame(node, problem))
        })
    }

    fn check_edges(&self, node: NodeId, balance: &mut HashMap<(NodeId, NodeId), i32>) -> Checked {
        let is_ours = |id: NodeId| id.epoch() == self.epoch && id.index() < self.nodes.len() && self.is_live(id);
        let others = self.successors(node).iter().chain(self.usages(node)).copied().chain(self.predecessor(node));
        require(self.present_inputs(node).chain(others).all(is_ours), "has an edge to no live node of the graph")?;
        self.present_inputs(node).for_each(|input| *balance.entry((node, input)).or_default() += 1);
        self.usages(node).iter().for_each(|&user| *balance.entry((user, node)).or_default() -= 1);
        let leads_on = self.successors(node).iter().all(|&next| self.predecessor(next) == Some(node));
        let is_led_to = self.predecessor(node).is_none_or(|previous| self.successors(previous).contains(&node));
        require(leads_on && is_led_to, "has a control edge without its reverse")
    }

    fn check_shape(&self, node: NodeId) -> Checked {
        let (op, inputs, successors) = (self.op(node), self.inputs(node), self.successors(node));
        let is = |node: NodeId, kind| node != NodeId::ABSENT && self.kind(node) == kind;
        let many = usize::MAX;
        let (least, most) = match op {
            Op::Start
            | Op::Begin { .. }
            | Op::Catch
            | Op::End
            | Op::Fence { .. }
            | Op::CurrentThread
            | Op::ThreadState
            | Op::Pause => (0, 0),
            Op::Constant { .. } | Op::Parameter { .. } | Op::Virtual { .. } => (0, 0),
            Op::Return => (0, many),
            Op::Switch { .. } | Op::Unwind | Op::Deoptimise { .. } | Op::EntryCheck | Op::Poll | Op::KeepAlive => {
                (1, 1)
            }
            Op::NewInstance { .. } | Op::InitialiseClass { .. } | Op::Unary { .. } | Op::Reduced { .. } => (1, 1),
            Op::VectorLoop { streams, .. } => (1 + 2 * *streams as usize, many),
            Op::If { .. } | Op::Load { .. } | Op::Divide { .. } | Op::Binary { .. } => (2, 2),
            Op::MonitorEnter | Op::MonitorExit | Op::Box { .. } => (2, 2),
            Op::Atomic { update: Update::CompareAndExchange | Update::CompareAndSet, .. } | Op::Select { .. } => (4, 4),
            Op::Guard { .. } | Op::Store { .. } | Op::Atomic { .. } | Op::FusedMultiplyAdd => (3, 3),
            Op::NewArray { .. } | Op::NewException { .. } => (3, 3),
            Op::Transcendental { .. } => (1, 2),
            Op::Scan { .. } => (3, 5),
            Op::Copy { .. } => (5, 5),
            Op::Merge | Op::Loop | Op::Call { method: Some(_), .. } => (1, many),
            Op::Call { .. } | Op::NewMultiArray { .. } | Op::Phi => (2, many),
            Op::State { .. } => (state::SLOTS, many),
            Op::Fields { layout, .. } => (2 + layout.len(), 2 + layout.len()),
        };
        require((least..=most).contains(&inputs.len()), "has the wrong number of inputs")?;
        let has_index = matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. });
        let may_be_absent = |index| op.describes_state() || has_index && index == 1;
        require((0..inputs.len()).all(|i| inputs[i] != NodeId::ABSENT || may_be_absent(i)), "lacks an input")?;
        require(!op.has_state() || is(inputs[0], OpKind::State), "lacks a state")?;
        let follows = op.is_fixed() && !matches!(op, Op::Start | Op::Merge | Op::Loop);
        require(self.predecessor(node).is_some() == follows, "has a wrong predecessor")?;
        let splits = |count| successors.len() == count && successors.iter().all(|&s| is(s, OpKind::Begin));
        let has_right_successors = match op {
            Op::If { .. } => splits(2),
            Op::Switch { table } => splits(1 + table.iter().max().map_or(0, |&last| last as usize)),
            Op::Call { .. } if op.ends_block() => {
                matches!(*successors, [next, catch] if is(next, OpKind::Begin) && is(catch, OpKind::Catch))
            }
            _ if op.ends_block() || !op.is_fixed() => successors.is_empty(),
            _ => matches!(*successors, [next] if !self.op(next).begins_block()),
        };
        require(has_right_successors, "has the wrong successors")?;
        let joins = |merge| is(merge, OpKind::Merge) || is(merge, OpKind::Loop);
        match op {
            Op::Merge | Op::Loop => require(inputs.iter().all(|&end| is(end, OpKind::End)), "joins more than ends"),
            Op::End => require(matches!(*self.usages(node), [merge] if joins(merge)), "does not lead to one merge"),
            Op::Phi => require(
                joins(inputs[0]) && inputs.len() == 1 + self.inputs(inputs[0]).len(),
                "lacks a value for each end of a merge",
            ),
            _ => Ok(()),
        }
    }

    fn check_types(&self, node: NodeId) -> Checked {
        let (ty, inputs) = (self.ty(node), self.inputs(node));
        let of = |index: usize| self.ty(inputs[index]);
        let compares = |test: Test, first: usize| match test {
            Test::InstanceOf { .. } => of(first) == Type::Reference && self.integer(inputs[first + 1]).is_some(),
            _ => of(first) == of(first + 1) && of(first) != Type::Void,
        };
        let agrees = match *self.op(node) {
            Op::Phi => (1..inputs.len()).all(|index| of(index) == ty),
            Op::If { condition } => compares(condition.test, 0),
            Op::Guard { condition, .. } => compares(condition.test, 1),
            Op::Select { condition } => compares(condition.test, 0) && ty.is_integer() && of(2) == ty && of(3) == ty,
            Op::Binary { op } if op >= BinaryOp::ShiftLeft => of(0) == ty && of(1) == Type::Int,
            Op::Binary { .. } | Op::Divide { .. } => of(0) == ty && of(1) == ty,
            Op::Load { access } => ty == access.cell.ty(),
            Op::Store { access, .. } | Op::Atomic { access, .. } => of(2) == access.cell.ty(),
            Op::Switch { .. } => of(0) == Type::Int,
            _ => true,
        };
        require(agrees, "has operands of the wrong type")
    }
}

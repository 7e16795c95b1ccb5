//! Simplification of single operations. The builder applies it as it goes, and the canonicaliser as inputs change.

mod algebra;
mod checks;
mod constants;
mod division;
mod memory;
mod ranges;

pub use checks::{Check, Verdict};
pub(crate) use constants::binary as evaluate;
pub use memory::{constant_of, known_load, known_node, stamp_of_class};
pub(crate) use ranges::binary as binary_stamp;

use cortado_api::MathFunction;

use crate::ir::{BinaryOp, Cell, Constant, Graph, NodeId, Op, Probability, Stamp, Type, UnaryOp};

impl Graph {
    /// The simplest node for a pure operation.
    pub fn fold(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let stamp = self.infer_stamp(&op, inputs);
        self.simplify(&op, inputs, stamp).unwrap_or_else(|| self.unique(op, inputs, stamp))
    }

    /// Something simpler than a pure operation whose result has `stamp`.
    pub fn simplify(&mut self, op: &Op, inputs: &[NodeId], stamp: Stamp) -> Option<NodeId> {
        let constant = |index| self.constant(inputs[index]);
        let evaluated = match *op {
            Op::Unary { op } => constant(0).and_then(|a| constants::unary(op, a)),
            Op::Binary { op } => constant(0).zip(constant(1)).and_then(|(a, b)| constants::binary(op, a, b)),
            Op::Transcendental { function } => {
                constant(0).zip(constant(inputs.len() - 1)).and_then(|(a, b)| constants::transcendental(function, a, b))
            }
            _ => None,
        };
        if let Some(value) = evaluated.or(stamp.constant()) {
            return Some(self.add_constant(value));
        }
        match (op, inputs) {
            (&Op::Unary { op }, &[a]) => algebra::unary(self, op, a),
            (&Op::Binary { op }, &[a, b]) => algebra::binary(self, op, a, b),
            (Op::Transcendental { function: MathFunction::Pow }, &[a, b]) => algebra::power(self, a, b),
            (&Op::Select { condition }, &[a, b, x, y]) => algebra::select(self, Check { condition, a, b }, x, y),
            _ => None,
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: NodeId) -> NodeId {
        self.fold(Op::Unary { op }, &[a])
    }

    pub fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.fold(Op::Binary { op }, &[a, b])
    }

    /// A binary operation on an integer and a constant.
    pub fn binary_with(&mut self, op: BinaryOp, a: NodeId, b: i64) -> NodeId {
        let ty = if op >= BinaryOp::ShiftLeft { Type::Int } else { self.ty(a) };
        let b = self.add_constant(Constant::integer(ty, b));
        self.binary(op, a, b)
    }

    pub fn convert(&mut self, a: NodeId, to: Type) -> NodeId {
        self.unary(UnaryOp::Convert { to }, a)
    }

    pub fn select(&mut self, check: Check, x: NodeId, y: NodeId) -> NodeId {
        self.fold(Op::Select { condition: check.anywhere().condition }, &[check.a, check.b, x, y])
    }

    /// Adds a branch that goes on at the first of two detached nodes if the check holds, with this probability.
    pub fn add_branch(&mut self, check: Check, probability: f64, next: [NodeId; 2]) -> NodeId {
        let test = self.add(Op::If { condition: check.condition }, &[check.a, check.b], Stamp::Void);
        let begins = [(probability, next[0]), (1.0 - probability, next[1])].map(|(share, next)| {
            let begin = self.add(Op::Begin { probability: Probability::new(share) }, &[], Stamp::Void);
            self.set_successors(begin, &[next]);
            begin
        });
        self.set_successors(test, &begins);
        test
    }

    /// 1 if the check holds, else 0.
    pub fn truth(&mut self, check: Check) -> NodeId {
        let (yes, no) = (self.int(1), self.int(0));
        self.select(check, yes, no)
    }

    /// What a load gives after `value` was stored in a cell.
    pub fn narrow(&mut self, value: NodeId, cell: Cell) -> NodeId {
        match cell {
            Cell::I8 => self.unary(UnaryOp::ExtendByte, value),
            Cell::I16 => self.unary(UnaryOp::ExtendShort, value),
            Cell::U8 => self.binary_with(BinaryOp::And, value, 0xff),
            Cell::U16 => self.binary_with(BinaryOp::And, value, 0xffff),
            _ => value,
        }
    }

    /// What each turn of the loop at `head` adds to `phi`, if it is one of its phis and that is constant.
    pub fn step_of(&self, phi: NodeId, head: NodeId) -> Option<i64> {
        let (&next, others) = self.is_phi_of(phi, head).then(|| self.inputs(phi)[2..].split_first())??;
        let (from, step) = self.as_binary_with(next, BinaryOp::Add)?;
        (from == phi && others.iter().all(|&other| other == next)).then_some(step)
    }

    /// An integer as the sum of a variable, which may be absent, and a constant.
    pub fn split_constant(&self, node: NodeId) -> (NodeId, i64) {
        match self.integer(node) {
            Some(constant) => (NodeId::ABSENT, constant),
            None => self.as_binary_with(node, BinaryOp::Add).unwrap_or((node, 0)),
        }
    }

    /// The operands of `node`, if it is this operation.
    #[inline]
    pub fn as_binary(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        matches!(*self.op(node), Op::Binary { op: own } if own == op).then(|| self.operands(node))
    }

    /// The operands of `node`, if it is this operation on an integer and a constant.
    #[inline]
    pub fn as_binary_with(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        let [a, b] = self.as_binary(node, op)?;
        Some((a, self.integer(b)?))
    }
}

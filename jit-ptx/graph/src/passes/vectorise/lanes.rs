//! Turns arithmetic into steps. An integer is computed in lanes as narrow as the bits that its user needs allow.

use super::Planner;
use crate::fold::Check;
use crate::ir::{BinaryOp, Cell, Constant, NodeId, Op, OpKind, Stamp, Step, Test, Type, UnaryOp};

/// The lanes that hold all of a value.
pub(super) fn natural(ty: Type) -> Option<Cell> {
    [Cell::I32, Cell::I64, Cell::F32, Cell::F64].into_iter().find(|cell| cell.ty() == ty)
}

pub(super) fn signed(cell: Cell) -> Cell {
    match cell {
        Cell::U8 => Cell::I8,
        Cell::U16 => Cell::I16,
        _ => cell,
    }
}

const INTEGERS: [Cell; 4] = [Cell::I8, Cell::I16, Cell::I32, Cell::I64];

/// The integer lanes of the same width.
fn bits_of(lane: Cell) -> Cell {
    INTEGERS[usize::from(lane.shift())]
}

impl Planner<'_> {
    /// The step that has a node's value, or its low bits if the lanes are narrower than it.
    pub(super) fn value(&mut self, node: NodeId, lane: Cell) -> Option<u32> {
        if let Some(&step) = self.values.get(&(node, lane)) {
            return Some(step);
        }
        let whole = natural(self.graph.ty(node))?;
        let step = if !self.body.varying.contains(&node) {
            let number = self.scalar_number(node);
            self.add(lane, Step::Scalar { number })
        } else if let Some((check, [x, y])) = self.choice(node) {
            let arms = [self.value(x, lane)?, self.value(y, lane)?];
            self.blend(check, arms, lane)?
        } else {
            match *self.graph.op(node) {
                Op::Load { access } => self.resize(*self.values.get(&(node, signed(access.cell)))?, access.cell, lane),
                Op::Unary { op } if self.has_narrow_form(node, lane) => self.unary(node, op, lane)?,
                Op::Binary { op } if self.has_narrow_form(node, lane) => self.binary(node, op, lane)?,
                _ if lane != whole => self.value(node, whole).map(|all| self.resize(all, whole, lane))?,
                Op::FusedMultiplyAdd => {
                    let [a, b, c] = self.graph.operands(node).map(|operand| self.value(operand, lane));
                    self.add(lane, Step::FusedMultiplyAdd { a: a?, b: b?, c: c? })
                }
                Op::Phi => self.induction(node, lane)?,
                _ => return None,
            }
        };
        self.values.insert((node, lane), step);
        Some(step)
    }

    fn fits(&self, node: NodeId, cell: Cell) -> bool {
        let ((low, high), (least, most)) = (self.graph.stamp(node).range(), Stamp::of_cell(cell).range());
        least <= low && high <= most
    }

    /// Whether the low bits of a result follow from those of its operands, by an operation that such lanes have.
    fn has_narrow_form(&self, node: NodeId, lane: Cell) -> bool {
        use BinaryOp::{Add, And, Multiply, Or, ShiftLeft, ShiftRight, ShiftRightUnsigned, Subtract, Xor};
        let a = self.graph.input(node, 0);
        let is_short = || self.graph.integer(self.graph.input(node, 1)).is_some_and(|bits| bits < 8 << lane.shift());
        natural(self.graph.ty(node)) == Some(lane)
            || match *self.graph.op(node) {
                Op::Binary { op: Add | Subtract | And | Or | Xor } => true,
                Op::Binary { op: Multiply } => lane != Cell::I8,
                Op::Binary { op: ShiftLeft } => lane != Cell::I8 && is_short(),
                Op::Binary { op: ShiftRight } => lane == Cell::I16 && is_short() && self.fits(a, Cell::I16),
                Op::Binary { op: ShiftRightUnsigned } => lane == Cell::I16 && is_short() && self.fits(a, Cell::U16),
                Op::Unary { op: UnaryOp::Convert { .. } } => self.graph.ty(a).is_integer(),
                Op::Unary { op } => {
                    matches!(op, UnaryOp::Negate | UnaryOp::ZeroExtend | UnaryOp::ExtendByte | UnaryOp::ExtendShort)
                }
                _ => false,
            }
    }

    fn resize(&mut self, mut a: u32, mut from: Cell, to: Cell) -> u32 {
        if from.shift() < to.shift() {
            return self.add(bits_of(to), Step::Resize { from, a });
        }
        while from.shift() > to.shift() {
            let half = INTEGERS[usize::from(from.shift()) - 1];
            (a, from) = (self.add(half, Step::Resize { from, a }), half);
        }
        a
    }

    /// Combines lanes with an integer, or with the bits of one.
    fn with_bits(&mut self, op: BinaryOp, a: u32, bits: i64, lane: Cell) -> Option<u32> {
        let constant = self.graph.add_constant(Constant::integer(bits_of(lane).ty(), bits));
        let b = self.value(constant, bits_of(lane))?;
        Some(self.add(lane, Step::Binary { op, a, b }))
    }

    fn induction(&mut self, phi: NodeId, lane: Cell) -> Option<u32> {
        let (first, step) = self.progression(phi)?;
        let mut turn = self.add(Cell::I32, Step::Turn);
        if lane == Cell::I64 {
            turn = self.zero_extend(turn)?;
        }
        let a = if step == 1 { turn } else { self.with_bits(BinaryOp::Multiply, turn, step, lane)? };
        let b = self.value(first, lane)?;
        Some(self.add(lane, Step::Binary { op: BinaryOp::Add, a, b }))
    }

    fn zero_extend(&mut self, int: u32) -> Option<u32> {
        let long = self.resize(int, Cell::I32, Cell::I64);
        self.with_bits(BinaryOp::And, long, u32::MAX.into(), Cell::I64)
    }

    fn unary(&mut self, node: NodeId, op: UnaryOp, lane: Cell) -> Option<u32> {
        let operand = self.graph.input(node, 0);
        let (from, is_integer) = (natural(self.graph.ty(operand))?, lane.ty().is_integer());
        let sign = -1 << ((8 << lane.shift()) - 1);
        // Of an integer that is extended, no more bits are needed than the result keeps.
        let kept = |cell: Cell| if cell.shift() < lane.shift() { cell } else { lane };
        let from = match op {
            UnaryOp::ExtendByte => Cell::I8,
            UnaryOp::ExtendShort => kept(Cell::I16),
            UnaryOp::Negate | UnaryOp::ZeroExtend | UnaryOp::Convert { .. } if is_integer && from.ty().is_integer() => {
                kept(from)
            }
            _ => from,
        };
        let a = self.value(operand, from)?;
        Some(match op {
            UnaryOp::Negate if is_integer => self
                .with_bits(BinaryOp::Xor, a, -1, lane)
                .and_then(|inverse| self.with_bits(BinaryOp::Add, inverse, 1, lane))?,
            UnaryOp::Negate => self.with_bits(BinaryOp::Xor, a, sign, lane)?,
            UnaryOp::Abs => self.with_bits(BinaryOp::And, a, !sign, lane)?,
            UnaryOp::SquareRoot | UnaryOp::Floor | UnaryOp::Ceiling | UnaryOp::Round => {
                self.add(lane, Step::Unary { op, a })
            }
            UnaryOp::BitCount => {
                let count = self.add(from, Step::Unary { op, a });
                self.resize(count, from, lane)
            }
            UnaryOp::Reinterpret { .. } => a,
            UnaryOp::ZeroExtend if lane == Cell::I64 => self.zero_extend(a)?,
            UnaryOp::ZeroExtend | UnaryOp::ExtendByte | UnaryOp::ExtendShort => self.resize(a, from, lane),
            UnaryOp::Convert { .. } if is_integer && from.ty().is_integer() => self.resize(a, from, lane),
            UnaryOp::Convert { .. } if from != Cell::I64 && lane != Cell::I64 => {
                self.add(lane, Step::Convert { from, a })
            }
            _ => return None,
        })
    }

    fn binary(&mut self, node: NodeId, op: BinaryOp, lane: Cell) -> Option<u32> {
        let ([a, b], width) = (self.graph.operands(node), 8 << lane.shift());
        let a = self.value(a, lane)?;
        let step = match (op, self.graph.integer(b).map(|bits| bits as u8 % width)) {
            (BinaryOp::Remainder | BinaryOp::MultiplyHigh, _) | (BinaryOp::RotateLeft, None | Some(0)) => return None,
            (BinaryOp::RotateLeft, Some(distance)) => {
                let halves = [(BinaryOp::ShiftLeft, distance), (BinaryOp::ShiftRightUnsigned, width - distance)];
                let [a, b] = halves.map(|(op, distance)| self.add(lane, Step::Shift { op, a, distance }));
                Step::Binary { op: BinaryOp::Or, a, b }
            }
            (_, Some(distance)) if op >= BinaryOp::ShiftLeft => Step::Shift { op, a, distance },
            _ if op >= BinaryOp::ShiftLeft => {
                let distance = self.value(b, Cell::I32)?;
                let distance = self.with_bits(BinaryOp::And, distance, (width - 1).into(), Cell::I32)?;
                Step::Binary { op, a, b: self.resize(distance, Cell::I32, lane) }
            }
            _ => Step::Binary { op, a, b: self.value(b, lane)? },
        };
        Some(self.add(lane, step))
    }

    /// The check of a selection or of a branch, and the values for when it holds and when it does not.
    pub(super) fn choice(&self, node: NodeId) -> Option<(Check, [NodeId; 2])> {
        let check = match self.graph.kind(node) {
            OpKind::Select => Check::of(self.graph, node)?,
            OpKind::Phi => *self.body.code.choices.get(&self.graph.input(node, 0))?,
            _ => return None,
        };
        Some((check, *self.graph.inputs(node).last_chunk()?))
    }

    pub(super) fn blend(&mut self, check: Check, arms: [u32; 2], lane: Cell) -> Option<u32> {
        let [x, y] = if check.condition.holds { arms } else { [arms[1], arms[0]] };
        let mask = self.mask(check.is(check.condition.holds), lane)?;
        Some(self.add(lane, Step::Blend { mask, x, y }))
    }

    /// The narrowest lanes, no narrower than `least` for integers, in which a check is exact.
    pub(super) fn lanes_to_compare(&self, Check { a, b, .. }: Check, least: Cell) -> Option<Cell> {
        let whole = natural(self.graph.ty(a))?;
        let narrower = INTEGERS.into_iter().filter(|cell| (least.shift()..whole.shift()).contains(&cell.shift()));
        let mut exact = narrower.filter(|&cell| whole.ty().is_integer() && self.fits(a, cell) && self.fits(b, cell));
        Some(exact.next().unwrap_or(whole))
    }

    /// All ones in the turns in which a check holds.
    pub(super) fn mask(&mut self, check: Check, lane: Cell) -> Option<u32> {
        let Check { condition, a, b } = check;
        if !self.body.varying.contains(&a) && !self.body.varying.contains(&b) {
            let [all, none] = [-1, 0].map(|bits| self.graph.long(bits));
            let mask = self.graph.select(check, all, none);
            return self.value(mask, bits_of(lane));
        }
        matches!(condition.test, Test::Equal | Test::Less | Test::LessOrEqual).then_some(())?;
        let compared = self.lanes_to_compare(check, lane)?;
        let (a, b) = (self.value(a, compared)?, self.value(b, compared)?);
        let mask = self.add(compared, Step::Compare { test: condition.test, a, b });
        let mask = self.resize(mask, bits_of(compared), lane);
        if condition.holds { Some(mask) } else { self.with_bits(BinaryOp::Xor, mask, -1, bits_of(lane)) }
    }
}

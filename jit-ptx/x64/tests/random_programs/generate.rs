//! Random bytecode that always ends and never throws.

use cortado_classfile::{Code, Kind, op};
use fastrand::Rng;

use crate::view::CALLEE_INDEX;

/// The method takes a value of each kind twice and then two `int[]`s, and returns a `long`.
pub const DESCRIPTOR: &str = "(IJFDIJFD[I[I)J";
pub const CALLEE_DESCRIPTOR: &str = "(IJFDIJFD)J";
pub const ARRAY_LENGTH: usize = 8;
/// In the order in which typed opcodes list them.
pub const KINDS: [Kind; 4] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double];

/// Where each kind starts in a group of locals that has one of each.
const OFFSETS: [u8; 4] = [0, 1, 3, 4];
/// The first local of each group. There are more values than registers.
const GROUPS: [u8; 9] = [0, 6, 20, 26, 32, 38, 44, 50, 56];
/// The first two are parameters.
const ARRAYS: [u8; 5] = [12, 13, 14, 15, 16];
const COUNTERS: u8 = 17;
const INT: u8 = 0;
const LONG: u8 = 1;

/// The words of the primitive arguments. The upper half of a narrow one is rubbish.
pub fn arguments(random: &mut Rng) -> [u64; 8] {
    let floats = [f64::NAN, f64::INFINITY, -0.0, 0.0, 1e30, -3e9, 2.5, -7.75, 1e-3];
    std::array::from_fn(|index| {
        let (float, rubbish) = (floats[random.usize(..floats.len())], random.u64(..) << 32);
        match KINDS[index % 4] {
            Kind::Int => rubbish | u64::from([1 << 31, u32::MAX, random.u32(..)][random.usize(..3)]),
            Kind::Long => [1 << 63, u64::MAX, random.u64(..)][random.usize(..3)],
            Kind::Float => rubbish | u64::from((float as f32).to_bits()),
            _ => float.to_bits(),
        }
    })
}

pub fn method(random: &mut Rng) -> Code {
    let groups = random.usize(2..=GROUPS.len());
    let mut writer = Writer { random, bytes: Vec::new(), groups: 2 };
    for (index, &array) in ARRAYS.iter().enumerate().skip(2) {
        writer.emit(&[op::ALOAD, ARRAYS[index % 2], op::ASTORE, array]);
    }
    for &group in &GROUPS[2..groups] {
        for kind in 0..4 {
            writer.expression(kind, 1);
            writer.emit(&[op::ISTORE + kind, group + OFFSETS[usize::from(kind)]]);
        }
        writer.groups += 1;
    }
    writer.statements(2);
    writer.call(0);
    for &group in &GROUPS[..groups] {
        for (kind, to_long) in (0..).zip([op::I2L, op::NOP, op::F2L, op::D2L]) {
            writer.emit(&[op::BIPUSH, 31, op::I2L, op::LMUL]);
            writer.emit(&[op::ILOAD + kind, group + OFFSETS[usize::from(kind)], to_long, op::LADD]);
        }
    }
    writer.emit(&[op::LRETURN]);
    Code::new(80, 62, writer.bytes, Vec::new())
}

/// Kinds are given by their place in [`KINDS`].
struct Writer<'a> {
    random: &'a mut Rng,
    bytes: Vec<u8>,
    groups: usize,
}

impl Writer<'_> {
    fn emit(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    fn any_of(&mut self, choices: &[u8]) -> u8 {
        choices[self.random.usize(..choices.len())]
    }

    fn local(&mut self, kind: u8) -> u8 {
        self.any_of(&GROUPS[..self.groups]) + OFFSETS[usize::from(kind)]
    }

    fn jump(&mut self, opcode: u8) -> usize {
        self.emit(&[opcode, 0, 0]);
        self.bytes.len() - 3
    }

    fn link(&mut self, jump: usize, target: usize) {
        self.bytes[jump + 1..][..2].copy_from_slice(&(target.wrapping_sub(jump) as u16).to_be_bytes());
    }

    fn either(&mut self, depth: u32, mut arm: impl FnMut(&mut Self)) {
        let (kind, condition) = (self.random.u8(..6), self.random.u8(..6));
        let opcode = if kind < 4 {
            self.expression(kind, depth);
            self.expression(kind, depth);
            let variant = self.random.u8(..2);
            self.emit(&[[op::NOP, op::LCMP, op::FCMPL + variant, op::DCMPL + variant][usize::from(kind)]]);
            condition + if kind == INT { op::IF_ICMPEQ } else { op::IFEQ }
        } else if kind == 4 {
            self.expression(INT, depth);
            op::IFEQ + condition
        } else {
            self.array();
            self.array();
            op::IF_ACMPEQ + condition % 2
        };
        let otherwise = self.jump(opcode);
        arm(self);
        let end = self.jump(op::GOTO);
        self.link(otherwise, self.bytes.len());
        arm(self);
        self.link(end, self.bytes.len());
    }

    fn array(&mut self) {
        let array = self.any_of(&ARRAYS);
        self.emit(&[op::ALOAD, array]);
    }

    fn element(&mut self, depth: u32) {
        self.array();
        self.expression(INT, depth);
        self.emit(&[op::ICONST_3, op::IAND]);
        let offset = self.random.u8(..5);
        self.emit(&[op::BIPUSH, offset, op::IADD]);
    }

    fn call(&mut self, depth: u32) {
        (0..8).for_each(|index| self.expression(index % 4, depth));
        self.emit(&[op::INVOKESTATIC, 0, CALLEE_INDEX]);
    }

    fn convert(&mut self, from: u8, to: u8) {
        if from != to {
            self.emit(&[op::I2L + 3 * from + to - u8::from(to > from)]);
        }
    }

    fn expression(&mut self, kind: u8, depth: u32) {
        let is_wide = kind % 2 == 1;
        let Some(depth) = depth.checked_sub(1) else {
            if self.random.u8(..3) > 0 {
                let local = self.local(kind);
                return self.emit(&[op::ILOAD + kind, local]);
            }
            let constants = [0, 1, -1, 2, 3, 8, 31, 255, -300, self.random.i16(..)];
            let [high, low] = constants[self.random.usize(..constants.len())].to_be_bytes();
            self.emit(&[op::SIPUSH, high, low]);
            return self.convert(INT, kind);
        };
        match self.random.u8(..16) {
            0 => {
                let from = self.random.u8(..4);
                self.expression(from, depth);
                self.convert(from, kind);
            }
            1 => {
                self.expression(kind, depth);
                let opcode = self.any_of(&[op::INEG, op::I2B, op::I2C, op::I2S]);
                self.emit(&[if kind == INT { opcode } else { op::INEG + kind }]);
            }
            2 => self.either(depth / 2, |this| this.expression(kind, depth)),
            3 => {
                self.expression(kind, depth);
                let local = self.local(kind);
                self.emit(&[if is_wide { op::DUP2 } else { op::DUP }, op::ISTORE + kind, local]);
            }
            4 => {
                self.element(depth);
                self.emit(&[op::IALOAD]);
                self.convert(INT, kind);
            }
            5 if depth > 0 => {
                self.call(depth / 2);
                self.convert(LONG, kind);
            }
            6 => {
                self.expression(kind, depth);
                self.expression(kind, depth);
                self.emit(&[if is_wide { op::DUP2_X2 } else { op::DUP_X1 }, op::ISUB + kind, op::IMUL + kind]);
            }
            7 | 8 if kind <= LONG => {
                self.expression(kind, depth);
                self.expression(INT, depth / 2);
                let opcode = self.any_of(&[op::ISHL, op::ISHR, op::IUSHR]);
                self.emit(&[opcode + kind]);
            }
            _ => {
                self.expression(kind, depth);
                let right_depth = self.random.u32(..=depth);
                self.expression(kind, right_depth);
                let opcodes = [op::IADD, op::ISUB, op::IMUL, op::IDIV, op::IREM, op::IAND, op::IOR, op::IXOR, op::IADD];
                let opcode = self.any_of(&opcodes[..if kind <= LONG { 9 } else { 5 }]);
                if kind <= LONG && matches!(opcode, op::IDIV | op::IREM) {
                    self.emit(&[if is_wide { op::LCONST_1 } else { op::ICONST_1 }, op::IOR + kind]);
                }
                self.emit(&[opcode + kind]);
            }
        }
    }

    fn statements(&mut self, depth: u8) {
        for _ in 0..self.random.u8(1..5) {
            match self.random.u8(..if depth == 0 { 6 } else { 10 }) {
                0 => {
                    self.array();
                    let array = self.any_of(&ARRAYS);
                    self.emit(&[op::ASTORE, array]);
                }
                1 => {
                    self.element(1);
                    self.expression(INT, 2);
                    self.emit(&[op::IASTORE]);
                }
                2 => {
                    let (local, step) = (self.local(INT), self.random.u8(..));
                    self.emit(&[op::IINC, local, step]);
                }
                3..6 => {
                    let kind = self.random.u8(..4);
                    self.expression(kind, 3);
                    let local = self.local(kind);
                    self.emit(&[op::ISTORE + kind, local]);
                }
                6 => self.either(1, |this| this.statements(depth - 1)),
                7 => self.switch(),
                _ => self.repeat(depth),
            }
        }
    }

    fn repeat(&mut self, depth: u8) {
        let counter = COUNTERS + depth;
        self.expression(INT, 0);
        self.emit(&[op::ICONST_3, op::IAND, op::ISTORE, counter]);
        let header = self.bytes.len();
        self.emit(&[op::ILOAD, counter]);
        let exit = self.jump(op::IFLT);
        self.statements(depth - 1);
        self.emit(&[op::IINC, counter, 0xff]);
        let back = self.jump(op::GOTO);
        self.link(back, header);
        self.link(exit, self.bytes.len());
    }

    fn switch(&mut self) {
        self.expression(INT, 1);
        let spacing = self.any_of(&[1, 2, 50]);
        self.emit(&[op::BIPUSH, 6, op::IREM, op::BIPUSH, spacing, op::IMUL]);
        let (start, cases) = (self.bytes.len(), self.random.usize(1..9));
        self.emit(&[op::LOOKUPSWITCH]);
        let table = self.bytes.len().next_multiple_of(4);
        self.bytes.resize(table + 8 + 8 * cases, 0);
        let mut words = vec![0, cases as i32];
        for case in 0..cases as i32 {
            words.extend([(case - 3) * i32::from(spacing), (self.bytes.len() - start) as i32]);
            let local = self.local(INT);
            self.emit(&[op::IINC, local, 1 + case as u8]);
        }
        words[0] = (self.bytes.len() - start) as i32;
        self.bytes.splice(table..table + 4 * words.len(), words.iter().flat_map(|word| word.to_be_bytes()));
    }
}

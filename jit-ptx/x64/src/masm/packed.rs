//! Java's arithmetic on the lanes of whole vector registers, in AVX2 or AVX-512.

use cortado_graph::ir::{BinaryOp, Cell, Test, UnaryOp};

use super::{FLOAT_SCRATCH, MacroAssembler};
use crate::asm::*;

/// The mask register that holds the lanes in use, for the instructions that must leave the others out.
pub const ACTIVE: u8 = 1;
/// The one that comparisons go through.
const COMPARED: u8 = 2;
const UNORDERED: u8 = 3;

/// Unless noted, a result shares no register with an operand.
pub struct Packed<'a> {
    pub masm: &'a mut MacroAssembler,
    /// Two more registers that any operation may overwrite.
    pub spare: [Xmm; 2],
}

fn is_real(lane: Cell) -> bool {
    matches!(lane, Cell::F32 | Cell::F64)
}

/// One of four forms, for bytes up to quadwords.
fn sized(lane: Cell, forms: [Form; 4]) -> Form {
    forms[usize::from(lane.shift())]
}

impl Packed<'_> {
    fn has_avx512(&self) -> bool {
        self.masm.vector_bytes == 64
    }

    /// AVX-512 tells lanes of 64 bits by the bit that AVX2 mostly ignores.
    fn emit(&mut self, form: Form, lane: Cell, to: Xmm, a: Xmm, b: impl Into<Rm>) {
        match self.has_avx512() {
            true => self.masm.emit_evex_on(64, form.wide(lane.shift() == 3), to.0, a.0, b.into(), Masking::None),
            false => self.masm.emit_vex_on(32, form, to.0, a.0, b.into()),
        }
    }

    fn emit_unary(&mut self, form: Form, lane: Cell, to: Xmm, from: impl Into<Rm>) {
        self.emit(form, lane, to, Xmm(0), from);
    }

    fn emit_real(&mut self, form: Form, lane: Cell, to: Xmm, a: Xmm, b: Xmm) {
        self.emit(form.packed_double(lane == Cell::F64), lane, to, a, b);
    }

    /// The move that a mask divides into such lanes.
    fn masked_move(lane: Cell, is_store: bool) -> Form {
        let (prefix, opcode) = (if lane.shift() < 2 { 0xf2 } else { 0xf3 }, if is_store { 0x7f } else { 0x6f });
        Form::of(prefix, None, opcode).wide(lane.shift() % 2 == 1)
    }

    /// Sets [`ACTIVE`] from the bits of a register.
    pub fn set_mask(&mut self, bits: Reg) {
        self.masm.emit_vex(Form::of(0xf2, None, 0x92).wide(true), ACTIVE, 0, bits);
    }

    pub fn copy(&mut self, lane: Cell, to: Xmm, from: Xmm, masking: Masking) {
        match masking {
            Masking::None => self.emit_unary(form!(movdqa xmm0, [rax]), Cell::I32, to, from),
            _ => self.masm.emit_evex_on(64, Self::masked_move(lane, false), to.0, 0, from.into(), masking),
        }
    }

    /// Sets [`COMPARED`] to the active lanes in which a mask is set.
    fn choose(&mut self, lane: Cell, mask: Xmm) {
        let test = Form::of(0x66, Some(0x38), if lane.shift() < 2 { 0x26 } else { 0x27 }).wide(lane.shift() % 2 == 1);
        self.masm.emit_evex_on(64, test, COMPARED, mask.0, mask.into(), Masking::Keep(ACTIVE));
    }

    /// Sets bits of a register for the lanes in which a mask of so many `bytes` is set; with AVX-512, for the active
    /// ones. Each lane has `1 << n` bits, and this returns `n`.
    pub fn mask_to_bits(&mut self, lane: Cell, bytes: u32, to: Reg, mask: Xmm) -> u8 {
        if self.has_avx512() {
            self.choose(lane, mask);
            self.masm.emit_vex(Form::of(0xf2, None, 0x93).wide(true), to, 0, Xmm(COMPARED));
            return 0;
        }
        self.masm.emit_vex_on(bytes, form!(pmovmskb eax, xmm0), to.0, 0, mask.into());
        if bytes < 16 {
            self.masm.alu(Alu::And, false, to, (1 << bytes) - 1);
        }
        lane.shift()
    }

    /// Like [`Self::transfer`], for the lanes in which a mask is set. AVX2 needs lanes of 32 bits or more.
    pub fn transfer_chosen(&mut self, lane: Cell, bytes: u32, [register, mask]: [Xmm; 2], memory: Mem, is_store: bool) {
        if self.has_avx512() {
            self.choose(lane, mask);
            return self.transfer(lane, bytes, register, memory, is_store, Some(COMPARED));
        }
        let form = Form::of(0x66, Some(0x38), if is_store { 0x8e } else { 0x8c }).wide(lane.shift() == 3);
        self.masm.emit_vex_on(bytes, form, register.0, mask.0, memory.into());
    }

    /// Loads or stores 4 to 64 `bytes`, or just the lanes that a mask register holds.
    pub fn transfer(&mut self, lane: Cell, bytes: u32, register: Xmm, memory: Mem, is_store: bool, only: Option<u8>) {
        if only.is_some() || bytes == 64 {
            let masking = only.map_or(Masking::None, if is_store { Masking::Keep } else { Masking::Clear });
            return self.masm.emit_evex_on(
                bytes,
                Self::masked_move(lane, is_store),
                register.0,
                0,
                memory.into(),
                masking,
            );
        }
        let forms = match bytes {
            4 => [form!(movss xmm0, DWORD [rax]), form!(movss DWORD [rax], xmm0)],
            8 => [form!(movsd xmm0, QWORD [rax]), form!(movsd QWORD [rax], xmm0)],
            _ => [form!(movdqu xmm0, [rax]), form!(movdqu[rax], xmm0)],
        };
        self.masm.emit_vex_on(bytes, forms[usize::from(is_store)], register.0, 0, memory.into());
    }

    /// Fills every lane from memory or from the first lane of a vector register, which may be `to`.
    pub fn broadcast(&mut self, lane: Cell, to: Xmm, from: Rm) {
        let forms = [
            form!(vpbroadcastb xmm0, xmm0),
            form!(vpbroadcastw xmm0, xmm0),
            form!(vpbroadcastd xmm0, xmm0),
            form!(vpbroadcastq xmm0, xmm0),
        ];
        self.emit_unary(sized(lane, forms), lane, to, from);
    }

    pub fn broadcast_general(&mut self, lane: Cell, to: Xmm, from: Reg) {
        self.masm.emit_vex(form!(movd xmm0, eax).wide(true), to, 0, from);
        self.broadcast(lane, to, to.into());
    }

    fn broadcast_bits(&mut self, lane: Cell, to: Xmm, bits: u64) {
        let constant = self.masm.constant(bits.into());
        self.broadcast(lane, to, constant);
    }

    /// Counts up from a register, in lanes of 32 bits.
    pub fn count_from(&mut self, to: Xmm, first: Reg) {
        let numbers = self.masm.constant(u128::from_le_bytes(std::array::from_fn(|lane| lane as u8)));
        self.emit_unary(form!(pmovzxbd xmm0, xmm0), Cell::I32, FLOAT_SCRATCH, numbers);
        self.broadcast_general(Cell::I32, to, first);
        self.binary(BinaryOp::Add, Cell::I32, to, to, FLOAT_SCRATCH);
    }

    pub fn resize(&mut self, lane: Cell, from: Cell, to: Xmm, a: Xmm) {
        let form = match (from, lane.shift()) {
            (Cell::I8, 1) => form!(pmovsxbw xmm0, xmm0),
            (Cell::I8, 2) => form!(pmovsxbd xmm0, xmm0),
            (Cell::I8, 3) => form!(pmovsxbq xmm0, xmm0),
            (Cell::U8, 1) => form!(pmovzxbw xmm0, xmm0),
            (Cell::U8, 2) => form!(pmovzxbd xmm0, xmm0),
            (Cell::U8, 3) => form!(pmovzxbq xmm0, xmm0),
            (Cell::I16, 2) => form!(pmovsxwd xmm0, xmm0),
            (Cell::I16, 3) => form!(pmovsxwq xmm0, xmm0),
            (Cell::U16, 2) => form!(pmovzxwd xmm0, xmm0),
            (Cell::U16, 3) => form!(pmovzxwq xmm0, xmm0),
            (Cell::I32, 3) => form!(pmovsxdq xmm0, xmm0),
            _ => return self.halve(lane, to, a),
        };
        self.emit_unary(form, Cell::I32, to, a);
    }

    /// Keeps the low half of each lane, which gives lanes of `half`.
    fn halve(&mut self, half: Cell, to: Xmm, a: Xmm) {
        let shift = half.shift();
        if self.has_avx512() {
            let opcode = [0x30, 0x33, 0x35][usize::from(shift)];
            return self.emit_unary(Form::of(0xf3, Some(0x38), opcode), half, a, to);
        }
        let picks = std::array::from_fn(|byte| (byte as u8 >> shift << (shift + 1)) + byte as u8 % (1 << shift));
        self.broadcast_bits(Cell::I64, FLOAT_SCRATCH, u64::from_le_bytes(picks));
        self.emit(form!(pshufb xmm0, xmm0), half, to, a, FLOAT_SCRATCH);
        self.emit_unary(form!(vpermq ymm0, ymm0, 0), half, to, to);
        self.masm.push(0b1000);
    }

    pub fn convert(&mut self, lane: Cell, from: Cell, to: Xmm, a: Xmm) {
        let [mask, _] = self.spare;
        match (from, lane) {
            (Cell::I32, Cell::F32) => self.emit_unary(form!(cvtdq2ps xmm0, xmm0), from, to, a),
            (Cell::I32, _) => self.emit_unary(form!(cvtdq2pd xmm0, xmm0), from, to, a),
            (Cell::F32, Cell::F64) => self.emit_unary(form!(cvtps2pd xmm0, xmm0), from, to, a),
            (_, Cell::F32) => self.emit_unary(form!(cvtpd2ps xmm0, xmm0), from, to, a),
            // The processor gives the least integer for a NaN and for what is too large.
            (Cell::F32, _) => {
                self.emit_unary(form!(cvttps2dq xmm0, xmm0), from, to, a);
                self.broadcast_bits(from, FLOAT_SCRATCH, (i32::MAX as f32).to_bits().into());
                self.compare(Test::LessOrEqual, from, mask, FLOAT_SCRATCH, a);
                self.binary(BinaryOp::Xor, lane, to, to, mask);
                self.compare(Test::Equal, from, mask, a, a);
                self.binary(BinaryOp::And, lane, to, to, mask);
            }
            _ => {
                self.compare(Test::Equal, from, mask, a, a);
                self.binary(BinaryOp::And, from, to, a, mask);
                self.broadcast_bits(from, FLOAT_SCRATCH, f64::from(i32::MAX).to_bits());
                self.emit_real(form!(minps xmm0, xmm0), from, to, to, FLOAT_SCRATCH);
                self.emit_unary(form!(cvttpd2dq xmm0, xmm0), from, to, to);
            }
        }
    }

    /// AVX2 looks up the count of each half byte, and sums them.
    fn count_bits(&mut self, lane: Cell, to: Xmm, a: Xmm) {
        if self.has_avx512() {
            return self.emit_unary(Form::of(0x66, Some(0x38), 0x55), lane, to, a);
        }
        let ([high, table], bytes) = (self.spare, Cell::I8);
        let counts = self.masm.constant(u128::from_le_bytes(std::array::from_fn(|half| half.count_ones() as u8)));
        self.emit_unary(Form::of(0x66, Some(0x38), 0x5a), bytes, table, counts);
        self.broadcast_bits(bytes, FLOAT_SCRATCH, 0xf);
        self.shift(BinaryOp::ShiftRightUnsigned, Cell::I16, high, a, 4);
        for (count, halves) in [(high, high), (to, a)] {
            self.binary(BinaryOp::And, bytes, count, halves, FLOAT_SCRATCH);
            self.emit(form!(pshufb xmm0, xmm0), bytes, count, table, count);
        }
        self.binary(BinaryOp::Add, bytes, to, to, high);
        if lane == Cell::I64 {
            self.binary(BinaryOp::Xor, bytes, high, high, high);
            self.emit(form!(psadbw xmm0, xmm0), bytes, to, to, high);
        } else {
            self.broadcast_bits(bytes, high, 1);
            self.binary(BinaryOp::Multiply, lane, to, to, high);
            self.shift(BinaryOp::ShiftRightUnsigned, lane, to, to, 24);
        }
    }

    pub fn unary(&mut self, op: UnaryOp, lane: Cell, to: Xmm, a: Xmm) {
        if op == UnaryOp::BitCount {
            return self.count_bits(lane, to, a);
        }
        let Some(mode) = [UnaryOp::Round, UnaryOp::Floor, UnaryOp::Ceiling].iter().position(|&other| other == op)
        else {
            return self.emit_real(form!(sqrtps xmm0, xmm0), lane, to, Xmm(0), a);
        };
        let form = if lane == Cell::F64 { form!(roundpd xmm0, xmm0, 0) } else { form!(roundps xmm0, xmm0, 0) };
        self.emit_unary(form, lane, to, a);
        self.masm.push(mode as u8);
    }

    /// The result may be `a`, but for a shift.
    pub fn binary(&mut self, op: BinaryOp, lane: Cell, to: Xmm, a: Xmm, b: Xmm) {
        use BinaryOp::*;
        let (quad, is_emulated) = (lane == Cell::I64, lane == Cell::I64 && !self.has_avx512());
        let form = match op {
            And => form!(pand xmm0, xmm0),
            Or => form!(por xmm0, xmm0),
            Xor => form!(pxor xmm0, xmm0),
            Min | Max if is_real(lane) => return self.real_extreme(op == Min, lane, to, a, b),
            Add if is_real(lane) => return self.emit_real(form!(addps xmm0, xmm0), lane, to, a, b),
            Subtract if is_real(lane) => return self.emit_real(form!(subps xmm0, xmm0), lane, to, a, b),
            Multiply if is_real(lane) => return self.emit_real(form!(mulps xmm0, xmm0), lane, to, a, b),
            Divide => return self.emit_real(form!(divps xmm0, xmm0), lane, to, a, b),
            Add => sized(
                lane,
                [form!(paddb xmm0, xmm0), form!(paddw xmm0, xmm0), form!(paddd xmm0, xmm0), form!(paddq xmm0, xmm0)],
            ),
            Subtract => sized(
                lane,
                [form!(psubb xmm0, xmm0), form!(psubw xmm0, xmm0), form!(psubd xmm0, xmm0), form!(psubq xmm0, xmm0)],
            ),
            Multiply if is_emulated => return self.multiply_longs(to, a, b),
            Multiply if lane == Cell::I16 => form!(pmullw xmm0, xmm0),
            Multiply => form!(pmulld xmm0, xmm0),
            Min | Max if is_emulated => {
                self.compare(Test::Less, lane, FLOAT_SCRATCH, a, b);
                return if op == Min {
                    self.blend(to, FLOAT_SCRATCH, a, b)
                } else {
                    self.blend(to, FLOAT_SCRATCH, b, a)
                };
            }
            Min => form!(pminsd xmm0, xmm0),
            Max => form!(pmaxsd xmm0, xmm0),
            ShiftRight if is_emulated => {
                return self.keeping_signs(to, a, |this| this.binary(ShiftRightUnsigned, lane, to, to, b));
            }
            ShiftLeft => form!(vpsllvd xmm0, xmm0, xmm0).wide(quad),
            ShiftRight => form!(vpsravd xmm0, xmm0, xmm0),
            ShiftRightUnsigned => form!(vpsrlvd xmm0, xmm0, xmm0).wide(quad),
            Remainder | MultiplyHigh | RotateLeft => unreachable!("lanes have no {op:?}"),
        };
        self.emit(form, lane, to, a, b);
    }

    pub fn shift(&mut self, op: BinaryOp, lane: Cell, to: Xmm, a: Xmm, distance: u8) {
        let forms = match op {
            BinaryOp::ShiftRight if lane == Cell::I64 && !self.has_avx512() => {
                return self
                    .keeping_signs(to, a, |this| this.shift(BinaryOp::ShiftRightUnsigned, lane, to, to, distance));
            }
            BinaryOp::ShiftLeft => [form!(psllw xmm0, 0), form!(pslld xmm0, 0), form!(psllq xmm0, 0)],
            BinaryOp::ShiftRight => [form!(psraw xmm0, 0), form!(psrad xmm0, 0), form!(psrad xmm0, 0)],
            _ => [form!(psrlw xmm0, 0), form!(psrld xmm0, 0), form!(psrlq xmm0, 0)],
        };
        self.emit(forms[usize::from(lane.shift()) - 1], lane, Xmm(0), to, a);
        self.masm.push(distance);
    }

    /// Makes an unsigned shift of the longs in `to` a signed one of those in `a`, by inverting the negative ones.
    fn keeping_signs(&mut self, to: Xmm, a: Xmm, shift: impl FnOnce(&mut Self)) {
        let signs = FLOAT_SCRATCH;
        self.binary(BinaryOp::Xor, Cell::I64, signs, signs, signs);
        self.compare(Test::Less, Cell::I64, signs, a, signs);
        self.binary(BinaryOp::Xor, Cell::I64, to, a, signs);
        shift(self);
        self.binary(BinaryOp::Xor, Cell::I64, to, to, signs);
    }

    /// From the products of the halves.
    fn multiply_longs(&mut self, to: Xmm, a: Xmm, b: Xmm) {
        let (lane, halves, [first, second]) = (Cell::I64, form!(pmuludq xmm0, xmm0), self.spare);
        for (product, high, low) in [(first, a, b), (second, b, a)] {
            self.shift(BinaryOp::ShiftRightUnsigned, lane, product, high, 32);
            self.emit(halves, lane, product, product, low);
        }
        self.binary(BinaryOp::Add, lane, first, first, second);
        self.shift(BinaryOp::ShiftLeft, lane, first, first, 32);
        self.emit(halves, lane, to, a, b);
        self.binary(BinaryOp::Add, lane, to, to, first);
    }

    /// Of two zeros the processor gives the second, so both orders are combined. A NaN comes from the sum.
    fn real_extreme(&mut self, least: bool, lane: Cell, to: Xmm, a: Xmm, b: Xmm) {
        let [ordered, other] = self.spare;
        let (form, of_zeros) =
            if least { (form!(minps xmm0, xmm0), BinaryOp::Or) } else { (form!(maxps xmm0, xmm0), BinaryOp::And) };
        self.emit_real(form, lane, ordered, a, b);
        self.emit_real(form, lane, other, b, a);
        self.binary(of_zeros, lane, ordered, ordered, other);
        self.binary(BinaryOp::Add, lane, other, a, b);
        self.compare_with(form!(cmpps xmm0, xmm0, 0), Some(UNORDERED), lane, FLOAT_SCRATCH, [a, b]);
        self.blend(to, FLOAT_SCRATCH, other, ordered);
    }

    pub fn fused_multiply_add(&mut self, lane: Cell, to: Xmm, [a, b, c]: [Xmm; 3]) {
        self.copy(lane, to, c, Masking::None);
        self.emit(form!(vfmadd231ps xmm0, xmm0, xmm0).wide(lane == Cell::F64), lane, to, a, b);
    }

    /// The result may be an operand.
    pub fn compare(&mut self, test: Test, lane: Cell, to: Xmm, a: Xmm, b: Xmm) {
        if is_real(lane) {
            let predicate = [Test::Equal, Test::Less, Test::LessOrEqual].iter().position(|&other| other == test);
            return self.compare_with(form!(cmpps xmm0, xmm0, 0), predicate.map(|it| it as u8), lane, to, [a, b]);
        }
        let forms = match test {
            Test::Equal => [
                form!(pcmpeqb xmm0, xmm0),
                form!(pcmpeqw xmm0, xmm0),
                form!(pcmpeqd xmm0, xmm0),
                form!(pcmpeqq xmm0, xmm0),
            ],
            _ => [
                form!(pcmpgtb xmm0, xmm0),
                form!(pcmpgtw xmm0, xmm0),
                form!(pcmpgtd xmm0, xmm0),
                form!(pcmpgtq xmm0, xmm0),
            ],
        };
        self.compare_with(sized(lane, forms), None, lane, to, [b, a]);
    }

    fn compare_with(&mut self, form: Form, predicate: Option<u8>, lane: Cell, to: Xmm, [a, b]: [Xmm; 2]) {
        let result = if self.has_avx512() { Xmm(COMPARED) } else { to };
        self.emit_real(form, lane, result, a, b);
        self.masm.extend(predicate.as_slice());
        if self.has_avx512() {
            let expand = Form::of(0xf3, Some(0x38), if lane.shift() < 2 { 0x28 } else { 0x38 });
            self.masm.emit_evex_on(64, expand.wide(lane.shift() % 2 == 1), to.0, 0, result.into(), Masking::None);
        }
    }

    /// With AVX2, the result may be an operand.
    pub fn blend(&mut self, to: Xmm, mask: Xmm, x: Xmm, y: Xmm) {
        if self.has_avx512() {
            const FIRST_CHOOSES: u8 = 0xca;
            self.copy(Cell::I32, to, mask, Masking::None);
            self.emit(Form::of(0x66, Some(0x3a), 0x25), Cell::I32, to, x, y);
            self.masm.push(FIRST_CHOOSES);
        } else {
            self.emit(Form::of(0x66, Some(0x3a), 0x4c), Cell::I8, to, y, x);
            self.masm.push(mask.0 << 4);
        }
    }

    /// Combines the lanes in the first `bytes` of a register, into its first. Overwrites `half` too.
    pub fn reduce(&mut self, op: BinaryOp, lane: Cell, mut bytes: u32, register: Xmm, half: Xmm) {
        while bytes > 1 << lane.shift() {
            let (from, to) = (register.0, half.into());
            match bytes {
                64 => self.masm.emit_evex_on(64, Form::of(0x66, Some(0x3a), 0x3b), from, 0, to, Masking::None),
                32 => self.masm.emit_vex_on(32, form!(vextracti128 xmm0, ymm0, 0), from, 0, to),
                _ => self.masm.emit_vex(form!(psrldq xmm0, 0), 0, half, register),
            }
            self.masm.push(if bytes > 16 { 1 } else { bytes as u8 / 2 });
            self.binary(op, lane, register, register, half);
            bytes /= 2;
        }
    }

    /// Scalar code would be slowed by the upper lanes.
    pub fn finish(self) {
        dynasmrt::dynasm!(self.masm ; .arch x64 ; vzeroupper);
    }
}

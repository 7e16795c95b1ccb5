//! Searches of arrays, sixteen or thirty-two bytes at a time.
//!
//! The last window ends with the last byte, so a short scan has no loop. Where that window starts before the first
//! byte it still lies in the array, whose header has sixteen bytes.

use cortado_graph::ir::{Cell, NodeId, Sought, Type};
use cortado_heap::layout::ARRAY_ELEMENTS;
use regalloc2::Operand;

use super::Lowering;
use crate::asm::*;
use crate::masm::{FLOAT_SCRATCH, MacroAssembler, OutOfLine, SCRATCH};
use crate::optimising::lir::{Address, Context, Slot};

const WINDOW: i32 = 16;
const WIDE_WINDOW: i32 = 32;
const _: () = assert!(ARRAY_ELEMENTS >= WINDOW as usize);

/// [`Sought`], with its operands.
#[derive(Clone, Copy)]
enum Goal {
    Difference { other: Address },
    Element { cell: Cell, value: Slot, pattern: Slot },
    Sign,
}

impl Lowering<'_> {
    pub(super) fn scan(&mut self, node: NodeId, sought: Sought) {
        let inputs = self.graph.inputs(node);
        let (start, bytes) = (self.start_of_scan(inputs[0], inputs[1]), self.lasting(inputs[2]));
        let goal = match sought {
            Sought::Difference => Goal::Difference { other: self.start_of_scan(inputs[3], inputs[4]) },
            Sought::Element { cell } => {
                Goal::Element { cell, value: self.lasting(inputs[3]), pattern: self.temporary_of(Type::Double) }
            }
            Sought::Sign => Goal::Sign,
        };
        let done = self.early_result(node);
        self.pure(move |masm, at| Scan { at, start, goal, bytes: at.reg(bytes), done: at.reg(done) }.emit(masm));
    }

    /// An address that has no index.
    fn start_of_scan(&mut self, array: NodeId, offset: NodeId) -> Address {
        if let Some(offset) = self.immediate(offset) {
            return Address { base: Some(self.lasting(array)), index: None, shift: 0, offset };
        }
        let pointer = self.new_register(Type::Long);
        self.aside(|this| {
            let sum = Address { base: Some(this.reg(array)), index: Some(this.reg(offset)), shift: 0, offset: 0 };
            let result = this.operand(Operand::reg_def(pointer));
            this.pure(move |masm, at| masm.lea(true, at.reg(result), at.mem(sum)));
        });
        Address { base: Some(self.operand(Operand::reg_use_at_end(pointer))), index: None, shift: 0, offset: 0 }
    }
}

struct Scan<'a> {
    at: &'a Context<'a>,
    start: Address,
    goal: Goal,
    bytes: Reg,
    /// How many bytes have been passed.
    done: Reg,
}

impl Scan<'_> {
    fn emit(&self, masm: &mut MacroAssembler) {
        let (&Self { bytes, done, .. }, end) = (self, masm.label());
        self.fill_pattern(masm, WINDOW);
        masm.zero(done);
        masm.cmp(true, bytes, WINDOW);
        masm.rarely(Condition::Above, |masm| self.pass_windows(masm, end));
        self.look(masm, WINDOW, bytes, -WINDOW);
        // Forgets the bytes of the window that have been passed or come before the first, and adds one after the last.
        masm.alu(Alu::Sub, false, done, bytes);
        masm.alu(Alu::Add, false, done, WINDOW);
        masm.emit_vex(form!(shrx eax, eax, eax), SCRATCH, done, SCRATCH);
        masm.emit_vex(form!(shlx eax, eax, eax), SCRATCH, done, SCRATCH);
        masm.alu(Alu::Or, false, SCRATCH, -1 << WINDOW);
        masm.emit(form!(tzcnt eax, eax), SCRATCH, SCRATCH);
        masm.lea(true, done, bytes.at(-WINDOW).indexed(SCRATCH, 0));
        masm.bind(end);
    }

    /// Passes all but the last window, or goes to `end` with the result.
    fn pass_windows(&self, masm: &mut MacroAssembler, end: Label) {
        let (narrow, found, last) = (masm.label(), masm.label(), masm.label());
        masm.cmp(true, self.bytes, 2 * WIDE_WINDOW);
        masm.jump_if(Condition::Below, narrow);
        self.fill_pattern(masm, WIDE_WINDOW);
        let (stopped, upper_lanes_off) = (masm.label(), masm.label());
        self.pass_each(masm, WIDE_WINDOW, stopped);
        masm.jump(upper_lanes_off);
        masm.bind(stopped);
        dynasmrt::dynasm!(masm ; .arch x64 ; vzeroupper);
        masm.bind(found);
        masm.emit(form!(tzcnt eax, eax), SCRATCH, SCRATCH);
        masm.alu(Alu::Add, true, self.done, SCRATCH);
        masm.jump(end);
        masm.bind(upper_lanes_off);
        dynasmrt::dynasm!(masm ; .arch x64 ; vzeroupper);
        let has_more = self.has_more_than(masm, WINDOW);
        masm.jump_if(has_more.negated(), last);
        masm.bind(narrow);
        self.pass_each(masm, WINDOW, found);
        masm.bind(last);
    }

    /// Passes windows of this size, at least one, while more than one is left.
    fn pass_each(&self, masm: &mut MacroAssembler, size: i32, found: Label) {
        let again = masm.here();
        self.look(masm, size, self.done, 0);
        masm.cmp(false, SCRATCH, 0);
        masm.jump_if(Condition::NotEqual, found);
        masm.alu(Alu::Add, true, self.done, size);
        let has_more = self.has_more_than(masm, size);
        masm.jump_if(has_more, again);
    }

    fn has_more_than(&self, masm: &mut MacroAssembler, bytes: i32) -> Condition {
        masm.lea(true, SCRATCH, self.done.at(bytes));
        masm.cmp(true, SCRATCH, self.bytes);
        Condition::Below
    }

    fn fill_pattern(&self, masm: &mut MacroAssembler, size: i32) {
        if let Goal::Element { cell, value, pattern } = self.goal {
            let form = if cell == Cell::U8 { form!(vpbroadcastb xmm0, xmm0) } else { form!(vpbroadcastw xmm0, xmm0) };
            let pattern = self.at.xmm(pattern);
            masm.emit_vex(form!(movd xmm0, eax), pattern, 0, self.at.reg(value));
            masm.emit_vex_on(size as u32, form, pattern.0, 0, pattern.into());
        }
    }

    /// Sets a bit of [`SCRATCH`] for each byte of a window that is part of what is sought.
    fn look(&self, masm: &mut MacroAssembler, size: i32, index: Reg, offset: i32) {
        let window = |start| Rm::from(self.at.mem(start).indexed(index, 0).plus(offset));
        let (bytes, lanes) = (size as u32, FLOAT_SCRATCH.0);
        masm.emit_vex_on(bytes, form!(movdqu xmm0, [rax]), lanes, 0, window(self.start));
        match self.goal {
            Goal::Difference { other } => {
                masm.emit_vex_on(bytes, form!(pcmpeqb xmm0, xmm0), lanes, lanes, window(other))
            }
            Goal::Element { cell, pattern, .. } => {
                let form = if cell == Cell::U8 { form!(pcmpeqb xmm0, xmm0) } else { form!(pcmpeqw xmm0, xmm0) };
                masm.emit_vex_on(bytes, form, lanes, lanes, self.at.xmm(pattern).into());
            }
            Goal::Sign => {}
        }
        masm.emit_vex_on(bytes, form!(pmovmskb eax, xmm0), SCRATCH.0, 0, FLOAT_SCRATCH.into());
        if let Goal::Difference { .. } = self.goal {
            masm.alu(Alu::Xor, false, SCRATCH, (u32::MAX >> (32 - size)) as i32);
        }
    }
}

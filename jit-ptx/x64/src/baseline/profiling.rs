//! The code that fills in a method's profile.

use std::sync::atomic::AtomicU32;

use cortado_api::abi::Stub;
use cortado_api::profile::{COUNTDOWN, ENTRIES, types};

use super::Translator;
use crate::asm::*;
use crate::masm::{MacroAssembler, OutOfLine, SCRATCH};

/// Consecutive cells of the profile.
#[derive(Clone, Copy)]
pub struct Cells(Mem);

impl Cells {
    fn of(cells: &[AtomicU32]) -> Self {
        Self(Mem::absolute(cells.as_ptr() as u32))
    }

    fn cell(self, index: usize) -> Mem {
        self.0.plus(4 * index as i32)
    }

    pub fn count(self, masm: &mut MacroAssembler, index: usize) {
        masm.emit_unary(form!(inc DWORD [rax]), self.cell(index));
    }
}

impl Translator<'_> {
    /// The cells of the current instruction.
    pub(super) fn cells(&self) -> Cells {
        Cells::of(self.profile.at(self.bci))
    }

    pub(super) fn count(&mut self, index: usize) {
        self.cells().count(&mut self.masm, index);
    }

    pub(super) fn count_entry(&mut self) {
        Cells::of(self.profile.cells).count(&mut self.masm, ENTRIES);
        self.count_down(self.countdown(), Stub::HotMethod);
    }

    pub(super) fn countdown(&self) -> Mem {
        Cells::of(self.profile.cells).cell(COUNTDOWN)
    }

    pub(super) fn count_down(&mut self, countdown: Mem, stub: Stub) {
        self.masm.emit_unary(form!(dec DWORD [rax]), countdown);
        // Racing threads can step past zero.
        self.rarely(Condition::LessOrEqual, |this| this.call_stub(stub, &[]));
    }

    /// Records the class of an object, and leaves it in [`SCRATCH`]. Overwrites `rax`.
    pub(super) fn record_class(&mut self, object: Reg) {
        let cells = self.cells();
        let recorder = self.type_recorder.unwrap_or_else(|| self.masm.cold(type_recorder));
        self.type_recorder = Some(recorder);
        self.masm.load_class(SCRATCH, object);
        self.masm.cmp(false, SCRATCH, cells.cell(0));
        self.masm.with_slow_path(
            |masm, other| {
                masm.jump_if(Condition::NotEqual, other);
                cells.count(masm, 1);
            },
            |masm| {
                masm.mov_constant(RAX, cells.0.offset as u64);
                masm.call(recorder);
            },
        );
    }
}

/// A subroutine that counts the class in [`SCRATCH`] in the cells at `rax`.
fn type_recorder(masm: &mut MacroAssembler) {
    let cells = Cells(RAX.at(0));
    for class_cell in (0..types::ROWS).map(|row| 2 * row) {
        let (found, next) = (masm.label(), masm.label());
        masm.cmp(false, SCRATCH, cells.cell(class_cell));
        masm.jump_if(Condition::Equal, found);
        masm.cmp(false, cells.cell(class_cell), 0);
        masm.jump_if(Condition::NotEqual, next);
        masm.store(false, cells.cell(class_cell), SCRATCH);
        masm.bind(found);
        cells.count(masm, class_cell + 1);
        masm.ret();
        masm.bind(next);
    }
    cells.count(masm, types::OTHERS);
    masm.ret();
}

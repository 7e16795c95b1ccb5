//! Threaded dispatch: a case of a switch in a loop, as in an interpreter, ends with its own copy of the code that
//! leads to the next case. That saves a jump, and lets the processor predict each case's successor apart.

use super::lir::Block;
use crate::asm::Label;
use crate::masm::MacroAssembler;

const MAX_BYTES: u32 = 112;
/// A case gets a copy if it runs in this share of the turns.
const LEAST_SHARE: f64 = 0.01;

/// Watches the blocks being emitted for code that runs straight into a switch.
#[derive(Default)]
pub struct Dispatches {
    /// The labels of the latest blocks that can be copied, each of which runs on into the next.
    run: Vec<Label>,
    /// Where each such piece of code starts and ends, and how often its switch runs.
    found: Vec<([Label; 2], f64)>,
    null_checks: usize,
}

impl Dispatches {
    /// Follows the code of the block at `start`.
    pub fn note(&mut self, masm: &mut MacroAssembler, block: &Block, start: Label, runs_on: bool) {
        // The runtime knows an access that may fault by its address.
        let may_fault = std::mem::replace(&mut self.null_checks, masm.null_checks.len()) != masm.null_checks.len();
        if may_fault || !block.in_loop || !block.may_be_copied {
            return self.run.clear();
        }
        self.run.push(start);
        if block.successors.len() > 2 {
            let end = masm.here();
            let pieces = self.run.drain(..).map(|start| [start, end]);
            let short = pieces.filter(|&piece| masm.bytes_between(piece).is_some_and(|bytes| bytes <= MAX_BYTES));
            self.found.extend(short.map(|piece| (piece, block.frequency)));
        } else if !runs_on {
            self.run.clear();
        }
    }

    /// Emits a copy in place of a jump that runs so often, if that pays.
    pub fn copy(&self, masm: &mut MacroAssembler, target: Label, frequency: f64) -> bool {
        let piece = self.found.iter().find(|&&([start, _], turns)| start == target && frequency >= LEAST_SHARE * turns);
        piece.inspect(|&&(piece, _)| masm.repeat(piece)).is_some()
    }
}

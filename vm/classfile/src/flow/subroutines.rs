//! Removes `jsr` and `ret` by giving each call of a subroutine its own copy.
//!
//! A `jsr` becomes `aconst_null; goto`, so the stack keeps its shape, and a `ret` becomes a `goto`.

use std::collections::{BTreeMap, HashMap};

use crate::{Code, Handler, Instruction, instructions, op, try_decode};

const MAX_CODE_LENGTH: usize = u16::MAX as usize;
const TOO_LARGE: &str = "the method is too large once its subroutines are inlined";

/// The same method without subroutines, or `None` if it has none. The code must be verified.
///
/// # Errors
/// The copies do not fit in a method.
pub fn inline_subroutines(code: &Code) -> Result<Option<Code>, String> {
    if !instructions(&code.bytes).any(|(_, instruction)| matches!(instruction, Instruction::Jsr(_))) {
        return Ok(None);
    }
    let mut inliner = Inliner { code, bodies: HashMap::new(), copies: Vec::new(), out: Output::default() };
    inliner.add_copy(0, None)?;
    let mut next = 0;
    while next < inliner.copies.len() {
        inliner.emit_copy(next)?;
        next += 1;
    }
    inliner.finish().map(Some)
}

/// The instructions that the main code or a subroutine reaches without returning, each with the bci after it.
type Body<'a> = BTreeMap<u32, (Instruction<'a>, u32)>;

/// An instruction of the original code within one copy.
type Place = (usize, u32);

struct Copy {
    entry: u32,
    /// Where the subroutine returns to. The main code has no caller.
    caller: Option<Place>,
}

/// A branch offset that is written once every instruction has its place.
struct Patch {
    at: usize,
    /// The start of the branch instruction.
    base: usize,
    is_wide: bool,
    target: Place,
}

#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    patches: Vec<Patch>,
    positions: HashMap<Place, usize>,
    /// The new extent of each instruction, in order.
    emitted: Vec<(Place, usize, usize)>,
}

impl Output {
    fn offset(&mut self, base: usize, is_wide: bool, target: Place) {
        self.patches.push(Patch { at: self.bytes.len(), base, is_wide, target });
        self.bytes.resize(self.bytes.len() + if is_wide { 4 } else { 2 }, 0);
    }

    fn branch(&mut self, opcode: u8, target: Place) {
        self.bytes.push(opcode);
        self.offset(self.bytes.len() - 1, opcode == op::GOTO_W, target);
    }
}

struct Inliner<'a> {
    code: &'a Code,
    bodies: HashMap<u32, Body<'a>>,
    copies: Vec<Copy>,
    out: Output,
}

impl<'a> Inliner<'a> {
    fn add_copy(&mut self, entry: u32, caller: Option<Place>) -> Result<usize, String> {
        if !self.bodies.contains_key(&entry) {
            self.bodies.insert(entry, self.body(entry)?);
        }
        self.copies.push(Copy { entry, caller });
        Ok(self.copies.len() - 1)
    }

    fn body(&self, entry: u32) -> Result<Body<'a>, String> {
        let mut body = Body::new();
        let mut pending = vec![entry];
        while let Some(bci) = pending.pop() {
            if body.contains_key(&bci) {
                continue;
            }
            let (instruction, next) = try_decode(&self.code.bytes, bci).ok_or("a branch leaves the code")?;
            body.insert(bci, (instruction, next));
            if let Instruction::Jsr(_) = instruction {
                // A subroutine that never returns may be called by the last instruction.
                pending.extend(Some(next).filter(|&next| (next as usize) < self.code.bytes.len()));
            } else {
                instruction.for_each_target(|target| pending.push(target));
                pending.extend(instruction.falls_through().then_some(next));
            }
            let handlers = self.code.handlers.iter().filter(|handler| handler.covers(bci));
            pending.extend(handlers.map(|handler| u32::from(handler.target)));
        }
        Ok(body)
    }

    /// A copy and then its callers, outwards.
    fn callers(&self, copy: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(copy), |&copy| Some(self.copies[copy].caller?.0))
    }

    /// Code that a caller also reaches belongs to the caller: going there leaves the subroutine for good.
    fn place(&self, copy: usize, bci: u32) -> Place {
        let owners = self.callers(copy).filter(|&owner| self.bodies[&self.copies[owner].entry].contains_key(&bci));
        (owners.last().unwrap_or(copy), bci)
    }

    /// Where a `ret` goes. It may leave several subroutines at once, by naming the local of an outer one.
    fn return_place(&self, copy: usize, local: u16) -> Option<Place> {
        let stores_there = |&copy: &usize| {
            let first = try_decode(&self.code.bytes, self.copies[copy].entry);
            copy != 0 && matches!(first, Some((Instruction::Store(_, stored), _)) if stored == local)
        };
        let (caller, bci) = self.copies[self.callers(copy).find(stores_there).unwrap_or(copy)].caller?;
        Some(self.place(caller, bci))
    }

    fn emit_copy(&mut self, copy: usize) -> Result<(), String> {
        let body = self.bodies[&self.copies[copy].entry].clone();
        for (bci, (instruction, next)) in body {
            if self.place(copy, bci).0 != copy {
                continue;
            }
            let start = self.out.bytes.len();
            self.emit((copy, bci), instruction, next)?;
            let following = self.place(copy, next);
            if instruction.falls_through() && following.0 != copy {
                self.out.branch(op::GOTO_W, following);
            }
            self.out.positions.insert((copy, bci), start);
            self.out.emitted.push(((copy, bci), start, self.out.bytes.len()));
            if self.out.bytes.len() > MAX_CODE_LENGTH {
                return Err(TOO_LARGE.into());
            }
        }
        Ok(())
    }

    fn emit(&mut self, (copy, bci): Place, instruction: Instruction<'_>, next: u32) -> Result<(), String> {
        let original = &self.code.bytes[bci as usize..next as usize];
        match instruction {
            Instruction::Jsr(entry) => {
                let callee = self.add_copy(entry, Some((copy, next)))?;
                self.out.bytes.push(op::ACONST_NULL);
                self.out.branch(op::GOTO_W, self.place(callee, entry));
            }
            Instruction::Ret(local) => match self.return_place(copy, local) {
                Some(target) => self.out.branch(op::GOTO_W, target),
                None => return Err("ret outside a subroutine".into()),
            },
            Instruction::Goto(target) => self.out.branch(op::GOTO_W, self.place(copy, target)),
            Instruction::If(_, _, target) => self.out.branch(original[0], self.place(copy, target)),
            Instruction::Switch(switch) => {
                let base = self.out.bytes.len();
                self.out.bytes.push(op::LOOKUPSWITCH);
                self.out.bytes.resize((base + 1).next_multiple_of(4), 0);
                self.out.offset(base, true, self.place(copy, switch.default));
                self.out.bytes.extend((switch.cases().len() as u32).to_be_bytes());
                for (key, target) in switch.cases() {
                    self.out.bytes.extend(key.to_be_bytes());
                    self.out.offset(base, true, self.place(copy, target));
                }
            }
            _ => self.out.bytes.extend(original),
        }
        Ok(())
    }

    fn position(&self, place: Place) -> Result<usize, String> {
        self.out.positions.get(&place).copied().ok_or_else(|| "a subroutine returns outside the code".into())
    }

    fn handlers(&self) -> Result<Vec<Handler>, String> {
        let mut handlers = Vec::new();
        for handler in &self.code.handlers {
            let same_cover = |a: Place, b: Place| a.0 == b.0 && handler.covers(a.1) == handler.covers(b.1);
            for run in self.out.emitted.chunk_by(|a, b| same_cover(a.0, b.0)) {
                let ((copy, bci), start, _) = run[0];
                if handler.covers(bci) {
                    let target = self.position(self.place(copy, handler.target.into()))? as u16;
                    handlers.push(Handler {
                        start: start as u16,
                        end: run[run.len() - 1].2 as u16,
                        target,
                        ..*handler
                    });
                }
            }
        }
        Ok(handlers)
    }

    fn finish(mut self) -> Result<Code, String> {
        for Patch { at, base, is_wide, target } in std::mem::take(&mut self.out.patches) {
            let offset = self.position(target)? as i32 - base as i32;
            if is_wide {
                self.out.bytes[at..at + 4].copy_from_slice(&offset.to_be_bytes());
            } else {
                self.out.bytes[at..at + 2].copy_from_slice(&i16::try_from(offset).or(Err(TOO_LARGE))?.to_be_bytes());
            }
        }
        let line = |&((_, bci), start, _): &(Place, usize, usize)| Some((start as u16, self.code.line_at(bci)?));
        let mut lines: Vec<_> = self.out.emitted.iter().filter_map(line).collect();
        lines.dedup_by_key(|row| row.1);
        let handlers = self.handlers()?;
        Ok(Code { lines, ..Code::new(self.code.max_stack, self.code.max_locals, self.out.bytes, handlers) })
    }
}

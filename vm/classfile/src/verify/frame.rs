//! The types in the locals and on the stack at the instruction being checked.

use super::stack_map::Declared;
use super::types::Type;
use super::{Checked, Checker, Hierarchy};
use crate::{Kind, Shuffle};

pub(super) const BAD_OPERAND: &str = "Bad type on operand stack";
const UNDERFLOW: &str = "Operand stack underflow";

#[derive(Default)]
pub(super) struct Frame<'a> {
    pub locals: Vec<Type<'a>>,
    pub stack: Vec<Type<'a>>,
    /// This is a constructor that has not yet called another one.
    pub is_this_fresh: bool,
    /// Changes whenever the locals do.
    pub version: u32,
}

impl<'a> Frame<'a> {
    pub fn new(parameters: &[Type<'a>], max_locals: u16) -> Self {
        let mut locals = parameters.to_vec();
        locals.resize(max_locals.into(), Type::Top);
        Frame { locals, is_this_fresh: parameters.contains(&Type::UninitializedThis), ..Frame::default() }
    }

    pub fn reset(&mut self, declared: &Declared<'a>) {
        let (known, rest) = self.locals.split_at_mut(declared.locals.len());
        known.copy_from_slice(&declared.locals);
        rest.fill(Type::Top);
        self.stack.clone_from(&declared.stack);
        self.is_this_fresh = declared.is_this_fresh;
        self.version += 1;
    }

    /// Gives every copy of an uninitialised object a new type.
    pub fn replace(&mut self, old: Type<'a>, new: Type<'a>) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| **slot == old).for_each(|slot| *slot = new);
        self.version += 1;
    }
}

impl<'a, H: Hierarchy> Checker<'_, 'a, H> {
    pub(super) fn push(&mut self, value: Type<'a>) -> Checked<(), H> {
        self.frame.stack.extend(value.slots());
        self.check_depth()
    }

    fn check_depth(&self) -> Checked<(), H> {
        if self.frame.stack.len() > self.code.max_stack.into() { self.reject("Operand stack overflow") } else { Ok(()) }
    }

    fn pop_slot(&mut self) -> Checked<Type<'a>, H> {
        self.frame.stack.pop().map_or_else(|| self.reject(UNDERFLOW), Ok)
    }

    /// Pops a value that is assignable to `wanted`, and gives its own type.
    pub(super) fn pop(&mut self, wanted: Type<'a>) -> Checked<Type<'a>, H> {
        let mut found = self.pop_slot()?;
        if found == Type::Upper {
            found = self.pop_slot()?;
        }
        if self.context.is_assignable(found, wanted)? { Ok(found) } else { self.mismatch(BAD_OPERAND, found, wanted) }
    }

    /// Pops a number of this kind, or any reference, initialised or not.
    pub(super) fn pop_kind(&mut self, kind: Kind) -> Checked<Type<'a>, H> {
        if kind != Kind::Reference {
            return self.pop(Type::number(kind));
        }
        let found = self.pop_slot()?;
        if found.is_reference() { Ok(found) } else { self.mismatch(BAD_OPERAND, found, "reference type") }
    }

    pub(super) fn shuffle(&mut self, shuffle: Shuffle) -> Checked<(), H> {
        let (popped, pushed) = shuffle.pattern();
        let Some(base) = self.frame.stack.len().checked_sub(popped) else { return self.reject(UNDERFLOW) };
        let slots = &self.frame.stack[base..];
        // The slots are cut below the deepest one, and below the one that ends up deepest.
        let splits_value = [0, pushed.first().copied().unwrap_or(0)].iter().any(|&cut| slots[cut] == Type::Upper);
        if splits_value || slots.contains(&Type::Top) {
            return self.reject_because(BAD_OPERAND, "The instruction would move an unusable slot or half a value.");
        }
        shuffle.apply(&mut self.frame.stack);
        self.check_depth()
    }

    fn local_index(&self, local: u16, slots: usize) -> Checked<usize, H> {
        let index = usize::from(local);
        if index + slots > self.frame.locals.len() { self.reject("Illegal local variable number") } else { Ok(index) }
    }

    pub(super) fn load(&self, kind: Kind, local: u16) -> Checked<Type<'a>, H> {
        let found = self.frame.locals[self.local_index(local, kind.slots())?];
        let fits = if kind == Kind::Reference { found.is_reference() } else { found == Type::Number(kind) };
        if fits { Ok(found) } else { self.mismatch("Bad local variable type", found, kind.name()) }
    }

    pub(super) fn store(&mut self, local: u16, value: Type<'a>) -> Checked<(), H> {
        let slots = 1 + usize::from(value.is_wide());
        let index = self.local_index(local, slots)?;
        let locals = &mut self.frame.locals;
        // Overwriting half of a long or a double spoils the other half.
        if locals[index] == Type::Upper {
            locals[index - 1] = Type::Top;
        }
        if locals[index + slots - 1].is_wide() {
            locals[index + slots] = Type::Top;
        }
        locals[index..].iter_mut().zip(value.slots()).for_each(|(slot, new)| *slot = new);
        self.frame.version += 1;
        Ok(())
    }
}

//! Verification by type checking (JVMS 4.10.1).
//!
//! Which classes get loaded on the way is visible to programs, so the [`Hierarchy`] is asked only when
//! HotSpot would load a class.

mod frame;
mod instructions;
mod members;
mod stack_map;
mod types;

use std::fmt::Display;

use frame::Frame;
use stack_map::Declared;
use types::{Reference, Type};

use crate::parse::version;
use crate::{Access, ClassFile, Code, Instruction, Method, descriptor, op, try_decode};

/// What the verifier needs to know of other classes, as the loader of the class being verified sees them.
/// It also asks about that class itself. Names are in internal form and are never arrays.
pub trait Hierarchy {
    /// A failure to load a class. It ends the verification.
    type Error;

    fn is_interface(&mut self, name: &str) -> Result<bool, Self::Error>;

    /// Whether `ancestor` is a superclass of `class`. One with the same name from another loader does not count.
    fn extends(&mut self, class: &str, ancestor: &str) -> Result<bool, Self::Error>;

    /// The declaring class, if `class` names a superclass of the class being verified, and looking the member up
    /// from there finds a protected member of another run-time package.
    fn foreign_protected(
        &mut self,
        class: &str,
        name: &str,
        descriptor: &str,
        is_method: bool,
    ) -> Result<Option<String>, Self::Error>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError<E> {
    /// The message of a `VerifyError`.
    #[error("{0}")]
    Rejected(String),
    /// The message of a `ClassFormatError`: a stack map is malformed.
    #[error("{0}")]
    Malformed(String),
    /// The hierarchy's own error.
    #[error(transparent)]
    Lookup(E),
}

type Checked<T, H> = Result<T, VerifyError<<H as Hierarchy>::Error>>;

/// Verifies every method of a class that passed the format checks.
///
/// Classes before version 50 have no stack maps and need verification by type inference instead.
/// A class of version 50 that is [rejected](VerifyError::Rejected) here may fall back to that too.
pub fn verify<H: Hierarchy>(class: &ClassFile, hierarchy: &mut H) -> Result<(), VerifyError<H::Error>> {
    let mut context = Context { class, this: Reference::named(class.name()), hierarchy };
    for method in class.methods.iter() {
        if let Some(code) = &class.code(method) {
            let frame = Frame::default();
            Checker { context: &mut context, method, code, bci: 0, frame, starts: Vec::new(), declared: Vec::new() }
                .check()?;
        }
    }
    Ok(())
}

/// What all methods of a class share.
struct Context<'a, H> {
    class: &'a ClassFile,
    this: Reference<'a>,
    hierarchy: &'a mut H,
}

/// The state of one method's verification.
struct Checker<'c, 'a, H> {
    context: &'c mut Context<'a, H>,
    method: &'a Method,
    code: &'c Code,
    bci: u32,
    frame: Frame<'a>,
    /// Whether an instruction starts at each bci.
    starts: Vec<bool>,
    /// The stack map, in bci order.
    declared: Vec<Declared<'a>>,
}

const THROWABLE: Type<'static> = Type::class("java/lang/Throwable");

impl<'a, H: Hierarchy> Checker<'_, 'a, H> {
    fn check(&mut self) -> Checked<(), H> {
        self.find_instructions()?;
        let parameters = self.parameters();
        self.frame = Frame::new(&parameters, self.code.max_locals);
        self.check_tables()?;
        self.declared = self.read_stack_map(parameters)?;
        // For each handler, the version of the locals that is known to fit it.
        let mut fitted = vec![None; self.code.handlers.len()];
        let (mut next_declared, mut falls_through) = (0, true);
        for (bci, instruction) in crate::instructions(&self.code.bytes) {
            self.bci = bci;
            if self.declared.get(next_declared).is_some_and(|declared| declared.bci == bci) {
                if falls_through {
                    self.check_fit(next_declared, None, "Instruction type does not match stack map")?;
                }
                self.frame.reset(&self.declared[next_declared]);
                next_declared += 1;
            } else if !falls_through {
                return self.reject("Expecting a stack map frame");
            }
            self.check_handlers(&mut fitted)?;
            self.instruction(instruction)?;
            // A constructor may throw after it has initialised its object, so both states must fit.
            if let Instruction::Invoke(..) = instruction {
                self.check_handlers(&mut fitted)?;
            }
            falls_through = instruction.falls_through();
        }
        if falls_through { self.reject("Control flow falls through code end") } else { Ok(()) }
    }

    fn find_instructions(&mut self) -> Checked<(), H> {
        let bytes = &self.code.bytes;
        self.starts = vec![false; bytes.len()];
        while let Some(start) = self.starts.get_mut(self.bci as usize) {
            *start = true;
            match try_decode(bytes, self.bci) {
                Some((_, next)) => self.bci = next,
                None => return self.reject("Bad instruction"),
            }
        }
        self.bci = 0;
        Ok(())
    }

    fn is_start(&self, bci: impl Into<usize>) -> bool {
        self.starts.get(bci.into()) == Some(&true)
    }

    fn is_start_or_end(&self, bci: usize) -> bool {
        bci == self.starts.len() || self.is_start(bci)
    }

    fn name(&self) -> &'a str {
        self.context.class.pool.text(self.method.name)
    }

    fn descriptor(&self) -> &'a str {
        self.context.class.pool.text(self.method.descriptor)
    }

    /// The locals on entry.
    fn parameters(&self) -> Vec<Type<'a>> {
        let mut locals = Vec::new();
        if !self.method.access.contains(Access::STATIC) {
            let is_fresh = self.name() == "<init>" && self.context.class.super_class != 0;
            locals.push(if is_fresh { Type::UninitializedThis } else { Type::Object(self.context.this) });
        }
        locals.extend(descriptor::parameters(self.descriptor()).flat_map(|parameter| Type::of(parameter).slots()));
        locals
    }

    fn catch_type(&self, index: u16) -> Type<'a> {
        if index == 0 { THROWABLE } else { Type::named(self.context.class.pool.class_name(index)) }
    }

    /// Checks the exception table and the local variable tables against the instructions.
    fn check_tables(&mut self) -> Checked<(), H> {
        for handler in &self.code.handlers {
            if !(self.is_start(handler.start)
                && self.is_start_or_end(handler.end.into())
                && self.is_start(handler.target))
            {
                return self.misfit("Illegal exception table range or handler");
            }
            if !self.context.is_assignable(self.catch_type(handler.catch_type), THROWABLE)? {
                let target = handler.target;
                return self
                    .reject(format_args!("Catch type is not a subclass of Throwable in exception handler {target}"));
            }
        }
        for variable in self.code.local_variables(self.context.class) {
            let start = usize::from(variable.start);
            if !self.is_start(start) || !self.is_start_or_end(start + usize::from(variable.length)) {
                return self.misfit("Illegal local variable table range");
            }
        }
        Ok(())
    }

    fn check_handlers(&mut self, fitted: &mut [Option<u32>]) -> Checked<(), H> {
        for (handler, fitted) in self.code.handlers.iter().zip(fitted) {
            if handler.covers(self.bci) && *fitted != Some(self.frame.version) {
                let declared = self.declared_at(handler.target.into())?;
                let thrown = Some(self.catch_type(handler.catch_type));
                self.check_fit(declared, thrown, "Stack map does not match the one at exception handler")?;
                *fitted = Some(self.frame.version);
            }
        }
        Ok(())
    }

    fn check_branch(&mut self, target: u32) -> Checked<(), H> {
        self.check_fit(self.declared_at(target)?, None, "Inconsistent stackmap frames at branch target")
    }

    fn declared_at(&self, target: u32) -> Checked<usize, H> {
        self.declared.binary_search_by_key(&target, |declared| declared.bci).or_else(|_| {
            self.reject(format_args!("Expecting a stackmap frame at branch target {}", target.cast_signed()))
        })
    }

    /// Checks that control may go to a declared frame: with `thrown` as the only operand, or else with the stack.
    fn check_fit(&mut self, index: usize, thrown: Option<Type<'a>>, problem: &str) -> Checked<(), H> {
        let declared = &self.declared[index];
        let stack = if thrown.is_some() { thrown.as_slice() } else { &self.frame.stack };
        let problem = format_args!("{problem} {}", declared.bci);
        if stack.len() != declared.stack.len() {
            return self.reject_because(problem, "Current frame's stack size doesn't match stackmap.");
        }
        let locals = self.frame.locals.iter().zip(&*declared.locals);
        for (&from, &to) in locals.chain(stack.iter().zip(&declared.stack)) {
            if !self.context.is_assignable(from, to)? {
                return self.mismatch(problem, from, to);
            }
        }
        if self.frame.is_this_fresh && !declared.is_this_fresh {
            return self.reject_because(problem, "Current frame's flags are not assignable to stack map frame's.");
        }
        Ok(())
    }

    #[cold]
    fn describe(&self, problem: impl Display) -> String {
        let mnemonic = self.code.bytes.get(self.bci as usize).and_then(|&opcode| op::mnemonic(opcode));
        let (class, name, descriptor) = (self.context.class.name(), self.name(), self.descriptor());
        let (bci, mnemonic) = (self.bci, mnemonic.unwrap_or("<illegal>"));
        format!("{problem}\nException Details:\n  Location:\n    {class}.{name}{descriptor} @{bci}: {mnemonic}\n")
    }

    fn reject<T>(&self, problem: impl Display) -> Checked<T, H> {
        Err(VerifyError::Rejected(self.describe(problem)))
    }

    #[cold]
    fn reject_because<T>(&self, problem: impl Display, reason: impl Display) -> Checked<T, H> {
        Err(VerifyError::Rejected(format!("{}  Reason:\n    {reason}\n", self.describe(problem))))
    }

    #[cold]
    fn mismatch<T>(&self, problem: impl Display, found: Type<'_>, wanted: impl Display) -> Checked<T, H> {
        self.reject_because(problem, format_args!("Type {found} is not assignable to {wanted}"))
    }

    /// A table does not suit the code. HotSpot leaves that to the old verifier where it may.
    fn misfit<T>(&self, problem: impl Display) -> Checked<T, H> {
        if self.context.class.major == version::JAVA_6 { self.reject(problem) } else { self.malformed(problem) }
    }

    #[cold]
    fn malformed<T>(&self, problem: impl Display) -> Checked<T, H> {
        let (class, name, descriptor) = (self.context.class.name(), self.name(), self.descriptor());
        Err(VerifyError::Malformed(format!("{problem} in method {class}.{name}{descriptor}")))
    }
}

//! Reads the `StackMapTable` attribute (JVMS 4.7.4).

use std::rc::Rc;

use super::types::Type;
use super::{Checked, Checker, Hierarchy};
use crate::reader::{Reader, Truncated};
use crate::{Kind, op, tag};

/// The frame that the stack map declares for one bci. Wide values fill two slots, as in a running frame.
pub(super) struct Declared<'a> {
    pub bci: u32,
    /// Locals beyond these are unusable. Most frames repeat the locals of the one before, and share them.
    pub locals: Rc<[Type<'a>]>,
    pub stack: Vec<Type<'a>>,
    pub is_this_fresh: bool,
}

enum Problem {
    /// A frame lies where no instruction starts.
    Offset,
    /// A frame can be read, but does not suit the code.
    Misfit(&'static str),
    Format(&'static str),
}

impl From<Truncated> for Problem {
    fn from(_: Truncated) -> Self {
        Problem::Format("access beyond the end of attribute")
    }
}

impl<'a, H: Hierarchy> Checker<'_, 'a, H> {
    pub(super) fn read_stack_map(&self, parameters: Vec<Type<'a>>) -> Checked<Vec<Declared<'a>>, H> {
        let table = self.code.attributes_named(self.context.class, "StackMapTable").next();
        let Some(mut table) = table.filter(|table| table.remaining() != 0) else { return Ok(Vec::new()) };
        match self.frames(&mut table, parameters.into()) {
            Ok(frames) => Ok(frames),
            Err(Problem::Offset) => self.reject("StackMapTable error: bad offset"),
            Err(Problem::Misfit(problem)) => self.misfit(format_args!("StackMapTable format error: {problem}")),
            Err(Problem::Format(problem)) => self.malformed(format_args!("StackMapTable format error: {problem}")),
        }
    }

    fn frames(&self, table: &mut Reader<'_>, mut locals: Rc<[Type<'a>]>) -> Result<Vec<Declared<'a>>, Problem> {
        let count = table.u16()?;
        let mut frames = Vec::with_capacity(table.remaining().min(count.into()));
        let mut earliest = 0;
        for _ in 0..count {
            let form = table.u8()?;
            let delta = match form {
                0..=127 => u16::from(form % 64),
                128..=246 => return Err(Problem::Format("reserved frame type")),
                _ => table.u16()?,
            };
            let mut stack = Vec::new();
            match form {
                64..=127 | 247 => stack = self.types(table, 1, &[])?,
                248..=250 => locals = chop(&locals, 251 - form).ok_or(Problem::Misfit("bad chop"))?.into(),
                252..=254 => locals = self.types(table, u16::from(form) - 251, &locals)?.into(),
                255 => {
                    let count = table.u16()?;
                    locals = self.types(table, count, &[])?.into();
                    let count = table.u16()?;
                    stack = self.types(table, count, &[])?;
                }
                _ => {}
            }
            if locals.len() > self.code.max_locals.into() || stack.len() > self.code.max_stack.into() {
                return Err(Problem::Misfit("bad type array size"));
            }
            let bci = earliest + u32::from(delta);
            if !self.is_start(bci as usize) {
                return Err(Problem::Offset);
            }
            earliest = bci + 1;
            let is_this_fresh = locals.iter().chain(&stack).any(|&slot| slot == Type::UninitializedThis);
            frames.push(Declared { bci, locals: locals.clone(), stack, is_this_fresh });
        }
        if table.remaining() == 0 { Ok(frames) } else { Err(Problem::Format("wrong attribute size")) }
    }

    /// `before`, followed by the slots of `count` types from the table.
    fn types(&self, table: &mut Reader<'_>, count: u16, before: &[Type<'a>]) -> Result<Vec<Type<'a>>, Problem> {
        let pool = &self.context.class.pool;
        let mut slots = before.to_vec();
        for _ in 0..count {
            let value = match table.u8()? {
                0 => Type::Top,
                1 => Type::INT,
                2 => Type::Number(Kind::Float),
                3 => Type::Number(Kind::Double),
                4 => Type::Number(Kind::Long),
                5 => Type::Null,
                6 => Type::UninitializedThis,
                7 => match table.u16()? {
                    index if pool.tag(index) == tag::CLASS => Type::named(pool.class_name(index)),
                    _ => return Err(Problem::Format("bad class index")),
                },
                8 => match table.u16()? {
                    bci if self.is_start(bci) && self.code.bytes[usize::from(bci)] == op::NEW => {
                        Type::Uninitialized(bci)
                    }
                    _ => return Err(Problem::Misfit("bad offset for Uninitialized")),
                },
                _ => return Err(Problem::Format("bad verification type")),
            };
            slots.extend(value.slots());
        }
        Ok(slots)
    }
}

/// The locals without their last `count` values.
fn chop<'s, 'a>(mut locals: &'s [Type<'a>], count: u8) -> Option<&'s [Type<'a>]> {
    for _ in 0..count {
        if *locals.split_off_last()? == Type::Upper {
            locals.split_off_last();
        }
    }
    Some(locals)
}

//! The annotations of a redefined class, as the library reads them.
//!
//! The library looks up the indices in any annotation in one pool for the whole class, however old the `Method` that
//! holds it. So that pool is the first version's, and the constants of later versions' annotations are added to it.

use std::borrow::Cow;

use cortado_classfile::{AnnotationAttribute, Constant, Span};

use crate::{Class, Version};

/// A constant that an annotation can name. Floating-point numbers are kept as their bits.
#[derive(Clone, PartialEq)]
pub enum Literal {
    /// In modified UTF-8.
    Text(Box<[u8]>),
    Integer(i32),
    Float(u32),
    Long(i64),
    Double(u64),
}

/// Those that follow the first version's pool.
pub(super) type Literals = Vec<Literal>;

impl Version {
    /// The body of an attribute, if there is one, in terms of the class's pool.
    pub fn annotations(&self, attribute: AnnotationAttribute, span: Span) -> Option<Cow<'static, [u8]>> {
        let body = self.file?.bytes(span)?;
        let renumber = |index| self.literal(index).and_then(|literal| self.class().index_of(literal)).unwrap_or(0);
        Some(if self.is_first() { body.into() } else { attribute.renumbered(body, renumber).into() })
    }

    fn literal(&self, index: u16) -> Option<Literal> {
        Some(match self.pool().get(index) {
            Constant::Text(_) => Literal::Text(self.pool().raw_text(index).into()),
            Constant::Integer(value) => Literal::Integer(value),
            Constant::Float(value) => Literal::Float(value.to_bits()),
            Constant::Long(value) => Literal::Long(value),
            Constant::Double(value) => Literal::Double(value.to_bits()),
            _ => return None,
        })
    }
}

impl Class {
    /// The constant at an index past the end of the first version's pool.
    pub fn added_literal(&self, index: usize) -> Option<Literal> {
        let position = index.checked_sub(self.pool().len())?;
        self.history.lock().literals.get(position).cloned()
    }

    fn index_of(&self, literal: Literal) -> Option<u16> {
        let literals = &mut self.history.lock().literals;
        let position = literals.iter().position(|known| *known == literal).unwrap_or(literals.len());
        let index = u16::try_from(self.pool().len() + position).ok()?;
        literals.extend((position == literals.len()).then_some(literal));
        Some(index)
    }
}

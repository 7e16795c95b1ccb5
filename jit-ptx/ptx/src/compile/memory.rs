//! Loads, stores and type tests, which all go to the image and all enter the footprint.

use cortado_api::{ClassId, SubtypeTest};
use cortado_graph::ir::{Access, BinaryOp, Cell, Location, NodeId, Null, Op, Type};
use cortado_heap::layout;

use super::entry::{Reference, Value};
use super::lower::{Lowered, Lowering};
use super::writer::{Class, Operand, compute, emit};
use crate::footprint::{Cells, Source, Use};

pub fn suffix(cell: Cell) -> &'static str {
    match cell {
        Cell::I8 => "s8",
        Cell::U8 => "u8",
        Cell::I16 => "s16",
        Cell::U16 => "u16",
        Cell::I32 | Cell::Compressed => "u32",
        Cell::I64 | Cell::Address => "u64",
        Cell::F32 => "f32",
        Cell::F64 => "f64",
    }
}

/// `None` for the class and the length, which every copy has.
fn cells_of(access: Access) -> Lowered<Option<Cells>> {
    match access.location {
        _ if access.volatile => Err("it accesses a volatile variable".into()),
        Location::Header | Location::Length => Ok(None),
        Location::Element => Ok(Some(Cells::Elements { cell: access.cell })),
        Location::Field { .. } => Ok(Some(Cells::Field { offset: access.offset.cast_unsigned(), cell: access.cell })),
        Location::Immutable | Location::Raw | Location::Any => {
            Err("it accesses memory that is neither a field nor an element".into())
        }
    }
}

impl Lowering<'_, '_> {
    /// The mirror whose static field a node accesses.
    fn statics(&self, node: NodeId) -> Option<Source> {
        let (Op::Load { access } | Op::Store { access, .. }) = self.graph.op(node) else { return None };
        let mirror = self.graph.integer(self.graph.input(node, 0))?;
        matches!(access.location, Location::Field { .. }).then_some(Source::Statics(mirror.cast_unsigned()))
    }

    pub fn declare_statics(&mut self) {
        for node in self.graph.nodes() {
            if let Some(source) = self.statics(node) {
                self.entry.input(source, Type::Reference);
            }
        }
    }

    /// Null has an address too, of a header that is all zero.
    fn object(&mut self, node: NodeId) -> Lowered<Reference> {
        let mut value = self.value(node);
        if value.reference.is_none() && self.graph.ty(node) == Type::Reference {
            let variable = self.entry.footprint.add_variable();
            value = self.entry.reference(value.operand, variable);
        }
        value.reference.ok_or_else(|| "it accesses memory outside the heap".into())
    }

    /// The variable that an access goes through, and its address as an operand.
    fn place(&mut self, node: NodeId, access: Access) -> Lowered<(usize, String)> {
        let Reference { mut address, variable } = match self.statics(node) {
            Some(source) => self.entry.input(source, Type::Reference).reference.expect("a mirror is an object"),
            None => self.object(self.graph.input(node, 0))?,
        };
        if let Some(index) = self.graph.input(node, 1).present().map(|index| self.operand(index)) {
            let form = if index.class() == Class::Int { "wide.s32" } else { "lo.s64" };
            address = compute!(self.entry.out, Class::Long, "mad.{form}", index, 1 << access.shift, address);
        }
        Ok((variable, format!("[{address}+{}]", access.offset)))
    }

    pub fn load(&mut self, node: NodeId, access: Access) -> Lowered<Value> {
        let (cells, (variable, address), suffix) = (cells_of(access)?, self.place(node, access)?, suffix(access.cell));
        let operand = compute!(self.entry.out, Class::of(access.cell.ty()), "ld.global.{suffix}", address);
        let Some(cells) = cells else { return Ok(operand.into()) };
        if access.cell != Cell::Compressed {
            self.entry.footprint.add_use(variable, Use::Read(cells));
            return Ok(operand.into());
        }
        let loaded = self.entry.footprint.follow(variable, cells);
        Ok(self.entry.reference(operand, loaded))
    }

    pub fn store(&mut self, node: NodeId, access: Access) -> Lowered {
        let cells = cells_of(access)?.filter(|_| access.cell != Cell::Compressed).ok_or("it stores a reference")?;
        let ((variable, address), value) = (self.place(node, access)?, self.operand(self.graph.input(node, 2)));
        self.entry.footprint.add_use(variable, Use::Write(cells));
        emit!(self.entry.out, "st.global.{} {address}, {value}", suffix(access.cell));
        Ok(())
    }

    pub fn is_instance(&mut self, object: NodeId, class: NodeId, how: SubtypeTest, null: Null) -> Lowered<Operand> {
        let class = self.graph.integer(class).ok_or("it tests for a class that is not known in advance")?;
        let (Reference { address, variable }, operand) = (self.object(object)?, self.operand(object));
        let (out, footprint) = (&self.entry.out, &mut *self.entry.footprint);
        let word = |offset| compute!(out, Class::Int, "ld.global.u32", format_args!("[{address}+{offset}]"));
        let is_instance = if how == SubtypeTest::Exact {
            out.compare("eq", word(0), ((class as u32) << layout::CLASS_SHIFT).cast_signed())
        } else {
            let bit = footprint.test_bit(ClassId(class as u32)).ok_or("it tests for more than 32 classes")?;
            footprint.add_use(variable, Use::TestClass);
            out.compare("ne", compute!(out, Class::Int, "and.b32", word(layout::HASH_OFFSET), bit), 0)
        };
        Ok(if null == Null::Passes {
            out.binary(BinaryOp::Or, is_instance, out.compare("eq", operand, 0))
        } else {
            is_instance
        })
    }
}

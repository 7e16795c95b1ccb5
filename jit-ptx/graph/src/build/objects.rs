//! Fields, array elements and allocation.

use cortado_api::abi::ImplicitException;
use cortado_api::{Assumption, ClassId, FieldInfo, Initialisation, KnownValue, TrapReason};
use cortado_classfile::{Access as Modifiers, Kind, descriptor};
use cortado_heap::layout;

use super::{Activation, Builder, Built};
use crate::fold::{Check, Verdict, constant_of, known_load, stamp_of_class};
use crate::ir::{Access, BinaryOp, Cell, Location, NodeId, Op, OpKind, Stamp, Test};

/// An array of up to so many rows is allocated in line.
const FEW_ROWS: i64 = 8;

fn access_of(field: &FieldInfo<'_>) -> Access {
    let access = Access::at(field.offset as i32, Cell::of(field.kind), Location::Field { class: field.class });
    Access { volatile: field.access.contains(Modifiers::VOLATILE), ..access }
}

fn stable_dimensions(field: &FieldInfo<'_>) -> usize {
    if field.is_stable { descriptor::dimensions(field.descriptor) } else { 0 }
}

impl<'a> Builder<'a> {
    pub(super) fn load(&mut self, access: Access, address: [NodeId; 2], stamp: Stamp) -> NodeId {
        let base_stamp = self.stamp(address[0]);
        let known = known_load(&mut self.graph, self.vm, access, address[0], base_stamp);
        known.or_else(|| self.facts.content(self.path.scope, access, address)).unwrap_or_else(|| {
            let value = self.append(Op::Load { access }, &address, stamp);
            if access.location.is_immutable() {
                self.facts.learn_content(self.path.scope, access, address, value);
            }
            value
        })
    }

    pub(super) fn load_at(
        &mut self,
        base: NodeId,
        offset: i32,
        cell: Cell,
        location: Location,
        stamp: Stamp,
    ) -> NodeId {
        self.load(Access::at(offset, cell, location), [base, NodeId::ABSENT], stamp)
    }

    pub(super) fn store(&mut self, access: Access, [base, index]: [NodeId; 2], value: NodeId) {
        let barrier = access.cell == Cell::Compressed;
        self.append(Op::Store { access, barrier }, &[base, index, value], Stamp::Void);
    }

    fn field(&mut self) -> Built<FieldInfo<'a>> {
        self.resolved(self.vm.resolve_field(self.top.method, self.top.bci))
    }

    pub(super) fn load_field(&mut self, field: &FieldInfo<'_>, base: NodeId) -> NodeId {
        if let Some(target) = self.call_site_target(field, base) {
            return target;
        }
        let stamp = match field.kind {
            Kind::Reference => stamp_of_class(self.vm, field.declared_class),
            kind => Stamp::of_cell(Cell::of(kind)),
        };
        let value = self.load(access_of(field), [base, NodeId::ABSENT], stamp);
        self.note_stability(value, stable_dimensions(field))
    }

    /// The target of a constant call site counts as constant, until it is set.
    fn call_site_target(&mut self, field: &FieldInfo<'_>, base: NodeId) -> Option<NodeId> {
        let site = constant_of(&self.graph, base).filter(|_| field.name == "target" && self.speculates())?;
        let is_site = self.vm.jdk_class("java/lang/invoke/CallSite") == Some(field.class);
        (is_site && self.kernel.is_none() && self.vm.is_subtype(self.vm.class_of(site), field.class)).then_some(())?;
        let KnownValue::Object(target) = self.vm.read(site, field.offset, field.kind)? else { return None };
        self.vm.is_steady(site).then_some(())?;
        self.assume(Assumption::CallSiteTarget { class: field.class, site, offset: field.offset, target });
        Some(self.known(KnownValue::Object(target)))
    }

    fn note_stability(&mut self, value: NodeId, dimensions: usize) -> NodeId {
        if dimensions > 0 && constant_of(&self.graph, value).is_some() {
            self.stable_arrays.insert(value, dimensions);
        }
        value
    }

    /// Stores truncate by themselves, but only to whole bytes.
    fn stored_form(&mut self, value: NodeId, kind: Kind) -> NodeId {
        if kind == Kind::Boolean { self.narrow(value, kind) } else { value }
    }

    pub(super) fn get_field(&mut self) -> Built<NodeId> {
        let (field, object) = (self.field()?, self.pop_object()?);
        Ok(self.load_field(&field, object))
    }

    pub(super) fn put_field(&mut self) -> Built {
        let field = self.field()?;
        let (value, object) = (self.pop(field.kind), self.pop_object()?);
        let value = self.store_field(&field, object, value);
        // Inlining can then see what a new lambda or record holds.
        if field.is_trusted_final && self.graph.kind(object) == OpKind::NewInstance {
            let value = self.narrow(value, field.kind);
            self.remember_field(&field, object, value);
        }
        Ok(())
    }

    /// Returns the value in the form that was stored.
    pub(super) fn store_field(&mut self, field: &FieldInfo<'_>, base: NodeId, value: NodeId) -> NodeId {
        let value = self.stored_form(value, field.kind);
        self.store(access_of(field), [base, NodeId::ABSENT], value);
        value
    }

    /// Records what a field that never changes holds.
    pub(super) fn remember_field(&mut self, field: &FieldInfo<'_>, object: NodeId, value: NodeId) {
        self.facts.learn_content(self.path.scope, access_of(field), [object, NodeId::ABSENT], value);
    }

    /// An instance field of one of the JDK's small classes.
    pub(super) fn find_field(&self, class: ClassId, name: &str) -> Option<FieldInfo<'a>> {
        let offsets = (layout::HEADER_BYTES as u32..256).step_by(4);
        offsets.filter_map(|offset| self.vm.field_at(class, offset)).find(|field| field.name == name)
    }

    fn statics_of(&mut self, class: ClassId) -> NodeId {
        self.graph.long(self.vm.class(class).mirror as i64)
    }

    pub(super) fn get_static(&mut self) -> Built<NodeId> {
        let field = self.field()?;
        self.initialise(field.class)?;
        let class = self.vm.class(field.class);
        // The three standard streams are final, but the VM sets them (JLS 17.5.4).
        let is_stream = class.name == "java/lang/System" && matches!(field.name, "in" | "out" | "err");
        let is_final = field.access.contains(Modifiers::FINAL) && !is_stream;
        if class.initialisation == Initialisation::Done
            && (is_final || field.is_stable)
            && let Some(value) = self.vm.read(self.vm.mirror_constant(field.class), field.offset, field.kind)
        {
            let value = self.known(value);
            if is_final || !self.is_zero(value) {
                return Ok(self.note_stability(value, stable_dimensions(&field)));
            }
        }
        let base = self.statics_of(field.class);
        Ok(self.load_field(&field, base))
    }

    fn is_zero(&self, value: NodeId) -> bool {
        self.graph.constant(value).is_some_and(|constant| constant.bits() == Some(0))
    }

    pub(super) fn put_static(&mut self) -> Built {
        let field = self.field()?;
        self.initialise(field.class)?;
        let (value, base) = (self.pop(field.kind), self.statics_of(field.class));
        self.store_field(&field, base, value);
        Ok(())
    }

    pub(super) fn initialise(&mut self, class: ClassId) -> Built {
        let Initialisation::Pending { flag, started } = self.vm.class(class).initialisation else { return Ok(()) };
        if self.activations().any(|frame: &Activation<'_>| frame.is_static() && frame.info.class == class) {
            return Ok(());
        }
        if !started && self.speculates() && !self.has_trapped(TrapReason::Unresolved) {
            return self.deoptimise(TrapReason::Unresolved);
        }
        let (state, exceptions) = (self.state_before(), self.stub_exceptions());
        self.append(Op::InitialiseClass { class, flag, exceptions }, &[state], Stamp::Void);
        Ok(())
    }

    pub(super) fn length(&mut self, array: NodeId) -> NodeId {
        if self.graph.kind(array) == OpKind::NewArray {
            return self.graph.input(array, 2);
        }
        self.load(Access::LENGTH, [array, NodeId::ABSENT], Stamp::LENGTH)
    }

    /// Pops an index and an array, and checks them.
    fn pop_element(&mut self) -> Built<[NodeId; 2]> {
        let (index, array) = (self.pop(Kind::Int), self.pop_object()?);
        let length = self.length(array);
        self.require(Check::new(Test::Below, index, length), ImplicitException::ArrayIndex)?;
        Ok([array, index])
    }

    pub(super) fn array_load(&mut self, kind: Kind) -> Built<NodeId> {
        let [array, index] = self.pop_element()?;
        let access = Access::element(Cell::of(kind));
        let class = self.stamp(array).class().map(|class| self.vm.class(class));
        if let Some(&dimensions) = self.stable_arrays.get(&array)
            && let Some((array, index)) = constant_of(&self.graph, array).zip(self.graph.integer(index))
            && let Ok(offset) = u32::try_from(i64::from(access.offset) + (index << access.shift))
            && let Some(value) = class.and_then(|class| self.vm.read(array, offset, class.element?))
        {
            let value = self.known(value);
            if !self.is_zero(value) {
                return Ok(self.note_stability(value, dimensions - 1));
            }
        }
        let stamp = match kind {
            Kind::Reference => stamp_of_class(self.vm, class.and_then(|class| class.component)),
            _ => Stamp::of_cell(access.cell),
        };
        Ok(self.load(access, [array, index], stamp))
    }

    pub(super) fn array_store(&mut self, kind: Kind) -> Built {
        let mut value = self.pop(kind);
        let [array, index] = self.pop_element()?;
        if kind == Kind::Reference {
            self.store_check(array, value)?;
        } else if kind == Kind::Byte {
            let is_boolean = self.is_exactly(array, self.vm.primitive_array(Kind::Boolean));
            let (bit, is_boolean) = (self.graph.binary_with(BinaryOp::And, value, 1), self.decide(is_boolean));
            value = match is_boolean {
                Verdict::Always(is_boolean) => [value, bit][usize::from(is_boolean)],
                Verdict::Depends(check) => self.graph.select(check, bit, value),
            };
        }
        self.store(Access::element(Cell::of(kind)), [array, index], value);
        Ok(())
    }

    pub(super) fn new_instance(&mut self, class: ClassId) -> NodeId {
        let (state, exceptions, size) =
            (self.state_before(), self.stub_exceptions(), self.vm.class(class).instance_size);
        self.append(Op::NewInstance { class, size, exceptions }, &[state], Stamp::exactly(class))
    }

    pub(super) fn new_array(&mut self, class: ClassId, length: NodeId) -> NodeId {
        let (id, element) = (self.graph.int(class.0 as i32), self.vm.class(class).element.unwrap_or(Kind::Reference));
        self.allocate_array(id, Cell::of(element), length, Stamp::exactly(class))
    }

    pub(super) fn allocate_array(&mut self, class: NodeId, element: Cell, length: NodeId, stamp: Stamp) -> NodeId {
        let (state, exceptions) = (self.state_before(), self.stub_exceptions());
        let array = self.append(Op::NewArray { element, exceptions }, &[state, class, length], stamp);
        self.refine(length, Stamp::LENGTH);
        array
    }

    pub(super) fn new_multi_array(&mut self, index: u16, dimensions: usize) -> Built<NodeId> {
        let class = self.class_at(index)?;
        let mut inputs = vec![self.state_before()];
        inputs.extend(self.path.slots.drain(self.path.slots.len() - dimensions..));
        if let [_, rows, columns] = inputs[..]
            && let Some(count @ 1..=FEW_ROWS) = self.graph.integer(rows)
            && let Some(row_class) = self.vm.class(class).component
        {
            let table = self.new_array(class, rows);
            for index in 0..count as i32 {
                let (row, index) = (self.new_array(row_class, columns), self.graph.int(index));
                self.store(Access::element(Cell::Compressed), [table, index], row);
            }
            return Ok(table);
        }
        Ok(self.append(Op::NewMultiArray { class, exceptions: self.stub_exceptions() }, &inputs, Stamp::exactly(class)))
    }

    /// The id of the class of an object that is not null.
    pub(super) fn class_id(&mut self, object: NodeId) -> NodeId {
        let header = self.load_at(object, 0, Cell::I32, Location::Header, Stamp::of_cell(Cell::I32));
        self.graph.binary_with(BinaryOp::ShiftRightUnsigned, header, layout::CLASS_SHIFT.into())
    }

    /// The address of a class's dispatch block.
    pub(super) fn dispatch_block(&mut self, class: NodeId) -> NodeId {
        let table = self.graph.long(self.vm.target().class_table.into());
        let access = Access { shift: 3, ..Access::at(0, Cell::I64, Location::Immutable) };
        self.load(access, [table, class], Stamp::of_cell(Cell::I64))
    }

    pub(super) fn load_immutable(&mut self, base: NodeId, offset: i32, cell: Cell) -> NodeId {
        let stamp = if cell == Cell::I32 { Stamp::LENGTH } else { Stamp::of_cell(cell) };
        self.load_at(base, offset, cell, Location::Immutable, stamp)
    }
}

//! Constants, fields, arrays, allocation and type tests.

use cortado_api::abi::Stub;
use cortado_api::profile::types;
use cortado_api::{ClassId, ConstantSlot, FieldInfo, Initialisation, KnownValue, Loadable};
use cortado_classfile::{Access, Kind};
use cortado_heap::layout::ARRAY_LENGTH;

use super::stack::Item;
use super::{Translator, Unresolved};
use crate::asm::*;
use crate::masm::{OutOfLine, SCRATCH, element, id, stub_argument, thread_argument};

impl Translator<'_> {
    pub(super) fn class(&self, index: u16) -> Result<ClassId, Unresolved> {
        self.vm.resolve_class(self.method, index).ok_or(Unresolved)
    }

    /// Comes first in an instruction, as it may collect.
    pub(super) fn initialise(&mut self, class: ClassId) {
        if let Initialisation::Pending { flag, .. } = self.vm.class(class).initialisation {
            self.flush();
            let pending = self.masm.test_initialised(flag);
            self.rarely(pending, |this| this.call_stub(Stub::InitialiseClass, &[id(class)]));
        }
    }

    pub(super) fn check_null(&mut self, object: Reg) {
        self.masm.cmp(true, object, 0);
        self.interpret_if(Condition::Equal);
    }

    /// A register with the reference that is `slots` from the top, checked for null.
    pub(super) fn non_null(&mut self, slots: usize, temporary: Reg) -> Reg {
        let object = self.register(self.stack.peek(slots), temporary);
        self.check_null(object);
        object
    }

    pub(super) fn load_slot(&mut self, to: Reg, slot: ConstantSlot) {
        let slot = self.masm.fixed(slot.0, to);
        self.masm.load_value(Kind::Reference, to, slot);
        self.check_null(to);
    }

    pub(super) fn constant(&mut self, index: u16) -> Result<(), Unresolved> {
        let (kind, item) = match self.vm.resolve_loadable(self.method, index).ok_or(Unresolved)? {
            Loadable::Value(KnownValue::Int(value)) => (Kind::Int, Item::Constant(value.into())),
            Loadable::Value(KnownValue::Long(value)) => (Kind::Long, Item::Constant(value)),
            Loadable::Value(KnownValue::Float(value)) => (Kind::Float, Item::float(value)),
            Loadable::Value(KnownValue::Double(value)) => (Kind::Double, Item::double(value)),
            Loadable::Value(KnownValue::Null) => (Kind::Reference, Item::Constant(0)),
            Loadable::Value(KnownValue::Object(_)) => return Err(Unresolved),
            Loadable::Class(class) => (Kind::Reference, Item::Constant(self.vm.class(class).mirror as i64)),
            Loadable::Slot(slot) => {
                self.load_slot(RAX, slot);
                self.push_from(Kind::Reference, RAX);
                return Ok(());
            }
        };
        self.push(kind, item);
        Ok(())
    }

    /// The field's address, and how many slots its holder takes under `value_slots` others.
    fn field_address(&mut self, field: &FieldInfo, value_slots: usize) -> (Mem, usize) {
        if field.access.contains(Access::STATIC) {
            self.initialise(field.class);
            (self.masm.fixed(self.vm.class(field.class).mirror + u64::from(field.offset), RSI), 0)
        } else {
            (self.non_null(value_slots + 1, RSI).at(field.offset as i32), 1)
        }
    }

    pub(super) fn get_field(&mut self) -> Result<(), Unresolved> {
        let field = self.vm.resolve_field(self.method, self.bci).ok_or(Unresolved)?;
        let (address, holder_slots) = self.field_address(&field, 0);
        self.stack.drop(holder_slots);
        self.push_loaded(field.kind, address);
        Ok(())
    }

    pub(super) fn put_field(&mut self) -> Result<(), Unresolved> {
        let field = self.vm.resolve_field(self.method, self.bci).ok_or(Unresolved)?;
        let (address, holder_slots) = self.field_address(&field, field.kind.slots());
        self.store_top(field.kind, address, field.access.contains(Access::VOLATILE));
        self.stack.drop(holder_slots);
        Ok(())
    }

    fn push_loaded(&mut self, kind: Kind, address: Mem) {
        if matches!(kind, Kind::Float | Kind::Double) {
            let result = self.push_float_register(kind);
            self.masm.load_float(kind == Kind::Double, result, address);
        } else {
            let result = self.push_register(kind);
            self.masm.load_value(kind, result, address);
        }
    }

    /// Pops a value into the heap.
    fn store_top(&mut self, kind: Kind, address: Mem, volatile: bool) {
        let operand = self.stack.pop(kind);
        let is_object = kind == Kind::Reference && operand.item != Item::Constant(0);
        let value = match operand.item {
            Item::Float(register) if !volatile => {
                return self.masm.store_float(kind == Kind::Double, address, register);
            }
            _ if is_object => self.register(operand, RAX).into(),
            Item::Constant(bits) if kind == Kind::Boolean => (bits as i32 & 1).into(),
            _ if kind == Kind::Boolean => {
                self.load(false, RAX, operand);
                self.masm.narrow(kind, RAX);
                RAX.into()
            }
            _ => self.register_or_immediate(operand, RAX),
        };
        self.masm.store_value(kind, address, value, volatile);
        if kind == Kind::Reference {
            self.masm.write_barrier(address);
        }
    }

    pub(super) fn array_length(&mut self) {
        let array = self.non_null(1, RSI);
        self.stack.drop(1);
        self.push_loaded(Kind::Int, array.at(ARRAY_LENGTH as i32));
    }

    /// Checks the array and the index that lie under `value_slots` others. Gives the array and the element.
    fn checked_element(&mut self, kind: Kind, value_slots: usize) -> (Reg, Mem) {
        let array = self.non_null(value_slots + 2, RSI);
        self.load(false, RDI, self.stack.peek(value_slots + 1));
        self.masm.cmp(false, RDI, array.at(ARRAY_LENGTH as i32));
        self.interpret_if(Condition::AboveOrEqual);
        (array, element(kind, array, RDI))
    }

    pub(super) fn array_load(&mut self, kind: Kind) {
        let (_, address) = self.checked_element(kind, 0);
        self.stack.drop(2);
        self.push_loaded(kind, address);
    }

    pub(super) fn array_store(&mut self, kind: Kind) {
        let (array, address) = self.checked_element(kind, kind.slots());
        let value = self.stack.peek(kind.slots());
        if kind == Kind::Reference {
            self.unless_null(|this| {
                this.masm.test_array_store(array, RAX);
                this.interpret_if(Condition::NotEqual);
            });
        }
        if kind == Kind::Byte && !matches!(value.item, Item::Constant(0 | 1)) {
            self.load(false, RAX, value);
            self.masm.load_class(SCRATCH, array);
            self.masm.cmp(false, SCRATCH, id(self.vm.primitive_array(Kind::Boolean)));
            self.masm.rarely(Condition::Equal, |masm| masm.narrow(Kind::Boolean, RAX));
            self.masm.store_value(kind, address, RAX.into(), false);
            self.stack.drop(1);
        } else {
            self.store_top(kind, address, false);
        }
        self.stack.drop(2);
    }

    /// Profiles the reference on top, which goes to `rdx`. Unless it is null, `test` then runs with its class in
    /// [`SCRATCH`]; it must not change the stack.
    fn unless_null(&mut self, test: impl FnOnce(&mut Self)) {
        self.load(true, RDX, self.stack.peek(1));
        self.masm.cmp(true, RDX, 0);
        self.with_slow_path(
            |this, null| {
                this.masm.jump_if(Condition::Equal, null);
                this.record_class(RDX);
                test(this);
            },
            |this| this.count(types::NULLS),
        );
    }

    /// Tests the class in [`SCRATCH`]. Overwrites `rax`.
    pub(super) fn test_subtype(&mut self, class: ClassId) {
        self.masm.test_subtype(class, self.vm.class(class).subtype_test, RAX);
    }

    /// Null passes without resolving the class, so the interpreter may never resolve it either.
    fn test_named_class(&mut self, index: u16, then: impl FnOnce(&mut Self)) {
        self.unless_null(|this| match this.class(index) {
            Ok(class) => {
                this.test_subtype(class);
                then(this);
            }
            Err(Unresolved) => this.interpret(),
        });
    }

    pub(super) fn check_cast(&mut self, index: u16) {
        self.test_named_class(index, |this| this.interpret_if(Condition::NotEqual));
    }

    pub(super) fn instance_of(&mut self, index: u16) {
        self.test_named_class(index, |this| this.masm.set(Condition::Equal, RDX));
        self.stack.drop(1);
        self.push_from(Kind::Int, RDX);
    }

    pub(super) fn new_instance(&mut self, index: u16) -> Result<(), Unresolved> {
        let class = self.class(index)?;
        let info = self.vm.class(class);
        if info.access.intersects(Access::ABSTRACT | Access::INTERFACE) {
            return Err(Unresolved);
        }
        self.initialise(class);
        self.flush();
        self.allocate(Stub::NewInstance, &[id(class)], |this, slow| match info.instance_size {
            Some(size) => this.masm.allocate_instance(RAX, class, size, slow),
            None => this.masm.jump(slow),
        });
        Ok(())
    }

    pub(super) fn new_array(&mut self, class: ClassId, element: Kind) {
        let length = self.stack.pop(Kind::Int);
        self.flush();
        let length = self.register_or_immediate(length, RCX);
        self.allocate(Stub::NewArray, &[id(class), length], |this, slow| {
            this.masm.allocate_array(RAX, id(class), element, length, slow);
        });
    }

    /// Pushes the object that `inline` leaves in `rax`, or else the one that the stub makes.
    fn allocate(&mut self, stub: Stub, arguments: &[Source], inline: impl FnOnce(&mut Self, Label)) {
        self.with_slow_path(inline, |this| {
            this.call_stub(stub, arguments);
            this.masm.mov(true, RAX, stub_argument(0));
        });
        self.push_from(Kind::Reference, RAX);
    }

    pub(super) fn new_multi_array(&mut self, class: ClassId, dimensions: usize) {
        for dimension in (0..dimensions).rev() {
            let length = self.stack.pop(Kind::Int);
            self.write_word(thread_argument(dimension), length);
        }
        self.flush();
        self.call_stub(Stub::NewMultiArray, &[id(class), (dimensions as i32).into()]);
        self.push_from(Kind::Reference, stub_argument(0));
    }
}

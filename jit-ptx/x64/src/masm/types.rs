//! Subtype tests and method selection. They start from a class id in [`SCRATCH`], and use it up.

use cortado_api::abi::{DISPLAY_DEPTH, InterfaceEntry, Stub, dispatch};
use cortado_api::{ClassId, SubtypeTest};
use cortado_heap::layout::CLASS_SHIFT;

use super::{CALLEE, MacroAssembler, OutOfLine, SCRATCH, stub_argument};
use crate::asm::*;

/// Few classes have this many superclasses.
const USUAL_DEPTH: i32 = DISPLAY_DEPTH as i32 / 2;
const ENTRY_SHIFT: u8 = size_of::<InterfaceEntry>().trailing_zeros() as u8;
const ENTRY_METHODS: i32 = std::mem::offset_of!(InterfaceEntry, methods) as i32;

impl MacroAssembler {
    pub fn load_class(&mut self, to: Reg, object: Reg) {
        self.mov(false, to, object.at(0));
        self.shift(Shift::Unsigned, false, to, CLASS_SHIFT as u8);
    }

    /// The upper half of `class` is zero.
    pub fn load_dispatch(&mut self, to: Reg, class: Reg) {
        let table = Mem::absolute(self.target.class_table);
        self.mov(true, to, table.indexed(class, 3));
    }

    /// Sets the flags to equal if the class is `other` or a subtype of it. Only an interface needs `temporary`.
    pub fn test_subtype(&mut self, other: ClassId, test: SubtypeTest, temporary: Reg) {
        let id = other.0 as i32;
        match test {
            SubtypeTest::Exact => self.cmp(false, SCRATCH, id),
            SubtypeTest::Display(depth) => {
                self.load_dispatch(SCRATCH, SCRATCH);
                self.cmp(false, SCRATCH.at(dispatch::DISPLAY + 4 * i32::from(depth)), id);
            }
            SubtypeTest::Interface => {
                self.load_dispatch(SCRATCH, SCRATCH);
                self.find_interface(id.into(), temporary);
                self.cmp(false, temporary.at(0), id);
            }
            SubtypeTest::General => {
                let done = self.label();
                self.cmp(false, SCRATCH, id);
                self.rarely(Condition::NotEqual, |masm| {
                    masm.store(true, stub_argument(0), SCRATCH);
                    masm.mov_source(false, SCRATCH, id.into());
                    masm.store(true, stub_argument(1), SCRATCH);
                    masm.mov(false, SCRATCH, stub_argument(0));
                    masm.load_dispatch(SCRATCH, SCRATCH);
                    masm.search_supertypes(done);
                });
                self.bind(done);
            }
        }
    }

    /// Sets the flags to equal if the class is a subtype of the one in `other`, which is overwritten.
    pub fn test_variable_subtype(&mut self, other: Reg) {
        self.cmp(false, SCRATCH, other);
        let done = self.label();
        self.jump_if(Condition::Equal, done);
        self.store(true, stub_argument(0), SCRATCH);
        self.load_dispatch(SCRATCH, SCRATCH);
        self.cmp(false, SCRATCH.at(dispatch::DISPLAY), other);
        self.rarely(Condition::NotEqual, |masm| {
            for depth in 1..USUAL_DEPTH {
                masm.cmp(false, SCRATCH.at(dispatch::DISPLAY + 4 * depth), other);
                masm.jump_if(Condition::Equal, done);
            }
            masm.store(true, stub_argument(1), other);
            masm.find_interface(other.into(), other);
            masm.mov(false, other, other.at(0));
            masm.cmp(false, other, stub_argument(1));
            masm.jump_if(Condition::Equal, done);
            masm.search_supertypes(done);
        });
        self.bind(done);
    }

    /// Ends a test whose classes are in the stub's arguments. Only a deep class or an array of references, with its
    /// dispatch block in [`SCRATCH`], has supertypes that are still to be tried.
    fn search_supertypes(&mut self, done: Label) {
        let search = self.label();
        for word in [dispatch::DISPLAY + 4 * USUAL_DEPTH, dispatch::COMPONENT] {
            self.cmp(false, SCRATCH.at(word), 0);
            self.jump_if(Condition::NotEqual, search);
        }
        self.cmp(true, SCRATCH, 0);
        self.jump_if(Condition::NotEqual, done);
        self.bind(search);
        self.call_stub(Stub::IsSubtype, &[]);
        self.cmp(false, stub_argument(0), 1);
    }

    /// Sets the flags to equal if the array may hold objects of the class.
    pub fn test_array_store(&mut self, array: Reg, temporary: Reg) {
        self.load_class(temporary, array);
        self.load_dispatch(temporary, temporary);
        self.mov(false, temporary, temporary.at(dispatch::COMPONENT));
        self.test_variable_subtype(temporary);
    }

    /// Finds the only entry in which the dispatch block in [`SCRATCH`] could have an interface.
    fn find_interface(&mut self, interface: Source, entry: Reg) {
        self.mov_source(false, entry, interface);
        self.alu(Alu::And, false, entry, SCRATCH.at(dispatch::INTERFACE_MASK));
        self.shift(Shift::Left, false, entry, ENTRY_SHIFT);
        self.alu(Alu::Add, true, entry, SCRATCH.at(dispatch::INTERFACES));
    }

    /// Puts a virtual method of the class in [`CALLEE`].
    pub fn select_virtual(&mut self, offset: u32) {
        self.load_dispatch(SCRATCH, SCRATCH);
        self.mov(true, CALLEE, SCRATCH.at(offset as i32));
    }

    /// Puts an interface method of the class in [`CALLEE`], or jumps to `missing`. Overwrites `rax`.
    pub fn select_interface(&mut self, interface: ClassId, offset: u32, missing: Option<Label>) {
        self.load_dispatch(SCRATCH, SCRATCH);
        self.find_interface((interface.0 as i32).into(), RAX);
        if let Some(missing) = missing {
            self.cmp(false, RAX.at(0), interface.0 as i32);
            self.jump_if(Condition::NotEqual, missing);
        }
        self.mov(false, RAX, RAX.at(ENTRY_METHODS));
        self.mov(true, CALLEE, SCRATCH.at(offset as i32).indexed(RAX, 0));
    }
}

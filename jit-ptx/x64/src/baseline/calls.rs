//! The invoke instructions.

use cortado_api::Selection;
use cortado_api::profile::types;
use cortado_classfile::{Access, InvokeKind, Kind, descriptor};

use super::{Translator, Unresolved};
use crate::asm::*;
use crate::masm::{ARGUMENT_REGISTERS, SCRATCH, thread_argument};

impl Translator<'_> {
    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Result<(), Unresolved> {
        let call = self.vm.resolve_call(self.method, self.bci).ok_or(Unresolved)?;
        let signature = self.info.pool.descriptor_of(index);
        let receiver = (kind != InvokeKind::Static).then_some(Kind::Reference);
        let (parameter_slots, result) = descriptor::shape(signature);
        let slots = parameter_slots + usize::from(receiver.is_some());
        let base = self.stack.depth() - slots;

        if call.selection == Selection::Direct {
            let callee = self.vm.method(call.method);
            if callee.access.contains(Access::STATIC) {
                self.initialise(callee.class);
            }
        }
        self.flush_to(base);
        let (mut slot, mut count) = (base, 0);
        for kind in receiver.into_iter().chain(descriptor::parameters(signature).map(Kind::of)) {
            match ARGUMENT_REGISTERS.get(count) {
                Some(&register) => self.load(true, register, self.stack.at(slot)),
                None => self.write_word(thread_argument(count), self.stack.at(slot)),
            }
            (slot, count) = (slot + kind.slots(), count + 1);
        }
        if let Some(appendix) = call.appendix {
            let register = ARGUMENT_REGISTERS.get(count).copied().unwrap_or(RAX);
            self.load_slot(register, appendix);
            if register == RAX {
                self.masm.store(true, thread_argument(count), RAX);
            }
        }

        let object = ARGUMENT_REGISTERS[0];
        if receiver.is_some() {
            self.check_null(object);
        }
        if let Some(interface) = call.receiver_check {
            self.masm.load_class(SCRATCH, object);
            self.test_subtype(interface);
            self.interpret_if(Condition::NotEqual);
        }
        let records_types = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface);
        if records_types && call.selection != Selection::Direct {
            self.record_class(object);
        } else {
            self.count(if records_types { types::OTHERS } else { 0 });
            if call.selection != Selection::Direct {
                self.masm.load_class(SCRATCH, object);
            }
        }
        match call.selection {
            Selection::Direct => self.masm.load_method(call.method),
            Selection::Virtual { offset } => self.masm.select_virtual(offset),
            Selection::Interface { interface, offset } => {
                let missing = self.exit();
                self.masm.select_interface(interface, offset, Some(missing));
            }
        }
        let return_address = self.masm.call_method();
        self.site(return_address, base);
        self.stack.drop(slots);
        if result != Kind::Void {
            self.push_from(result, RAX);
        }
        Ok(())
    }
}

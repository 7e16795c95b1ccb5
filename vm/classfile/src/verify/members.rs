//! The type rules of field access and invocation, with the check on protected members (JVMS 4.10.1.8).

use super::frame::BAD_OPERAND;
use super::types::{OBJECT, Reference, Type};
use super::{Checked, Checker, Hierarchy, VerifyError};
use crate::parse::version;
use crate::{Instruction, InvokeKind, Kind, MemberRef, decode, descriptor, tag};

impl<'a, H: Hierarchy> Checker<'_, 'a, H> {
    fn this(&self) -> Type<'a> {
        Type::Object(self.context.this)
    }

    pub(super) fn field(&self, index: u16) -> Checked<MemberRef<'a>, H> {
        let pool = &self.context.class.pool;
        let field = pool.member(index);
        if pool.tag(index) == tag::FIELD && !field.class_name.starts_with('[') {
            Ok(field)
        } else {
            self.bad_entry(index)
        }
    }

    pub(super) fn get_field(&mut self, index: u16) -> Checked<(), H> {
        let field = self.field(index)?;
        let object = self.pop(Type::class(field.class_name))?;
        self.check_protected(field, object)?;
        self.push(Type::of(field.descriptor))
    }

    pub(super) fn put_field(&mut self, index: u16) -> Checked<(), H> {
        let (field, class) = (self.field(index)?, self.context.class);
        self.pop(Type::of(field.descriptor))?;
        // A constructor may set the fields that its own class declares before it calls another constructor.
        let is_declared =
            |name, descriptor| class.pool.text(name) == field.name && class.pool.text(descriptor) == field.descriptor;
        if self.frame.stack.last() == Some(&Type::UninitializedThis)
            && field.class_name == class.name()
            && class.fields.iter().any(|own| is_declared(own.name, own.descriptor))
        {
            self.frame.stack.pop();
            return Ok(());
        }
        let object = self.pop(Type::class(field.class_name))?;
        self.check_protected(field, object)
    }

    /// A protected member of a superclass in another package may be used only on this class's own instances.
    fn check_protected(&mut self, member: MemberRef<'a>, object: Type<'a>) -> Checked<(), H> {
        let (this, is_method) = (self.this(), member.descriptor.starts_with('('));
        if object == this || member.class_name.starts_with('[') {
            return Ok(());
        }
        let declarer =
            self.context.hierarchy.foreign_protected(member.class_name, member.name, member.descriptor, is_method);
        let Some(declarer) = declarer.map_err(VerifyError::Lookup)? else { return Ok(()) };
        // Arrays make `clone` public.
        let is_array_clone = member.name == "clone"
            && Reference::named(member.class_name) == OBJECT
            && matches!(object, Type::Object(array) if array.dimensions != 0);
        // `Object` passes for any interface, which must not open its protected members to one.
        if is_array_clone || object != Type::Object(OBJECT) && self.context.is_assignable(object, this)? {
            return Ok(());
        }
        self.mismatch(format_args!("Bad access to protected data {declarer}.{}", member.name), object, this)
    }

    /// An operand byte of the current instruction.
    fn operand(&self, position: usize) -> u8 {
        self.code.bytes[self.bci as usize + position]
    }

    fn pop_arguments(&mut self, method: &'a str) -> Checked<(), H> {
        let Some(base) = self.frame.stack.len().checked_sub(descriptor::parameter_slots(method)) else {
            return self.reject("Operand stack underflow");
        };
        let mut slot = base;
        for wanted in descriptor::parameters(method).map(Type::of) {
            let found = self.frame.stack[slot];
            if !self.context.is_assignable(found, wanted)? {
                return self.mismatch(BAD_OPERAND, found, wanted);
            }
            slot += wanted.slots().count();
        }
        self.frame.stack.truncate(base);
        Ok(())
    }

    fn push_result(&mut self, method: &'a str) -> Checked<(), H> {
        let result = descriptor::result(method);
        if Kind::of(result) == Kind::Void { Ok(()) } else { self.push(Type::of(result)) }
    }

    pub(super) fn invoke_dynamic(&mut self, index: u16, reserved: u16) -> Checked<(), H> {
        let pool = &self.context.class.pool;
        let call = pool.dynamic(index);
        if pool.tag(index) != tag::INVOKE_DYNAMIC {
            return self.bad_entry(index);
        }
        if reserved != 0 {
            return self.reject("Third and fourth operand bytes of invokedynamic must be zero");
        }
        if call.name.starts_with('<') {
            return self.reject("Illegal call to internal method");
        }
        self.pop_arguments(call.descriptor)?;
        self.push_result(call.descriptor)
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Checked<(), H> {
        let class = self.context.class;
        let is_interface = class.pool.tag(index) == tag::INTERFACE_METHOD;
        let is_fit = match kind {
            InvokeKind::Interface => is_interface,
            InvokeKind::Special | InvokeKind::Static if is_interface => class.major >= version::JAVA_8,
            _ => class.pool.tag(index) == tag::METHOD,
        };
        if !is_fit {
            return self.bad_entry(index);
        }
        let method = class.pool.member(index);
        let is_constructor = kind == InvokeKind::Special && method.name == "<init>";
        if method.name.starts_with('<') && !is_constructor {
            return self.reject("Illegal call to internal method");
        }
        match kind {
            InvokeKind::Interface => self.check_interface_operands(method)?,
            InvokeKind::Special if !is_constructor => self.check_special_owner(method, is_interface)?,
            _ => {}
        }
        self.pop_arguments(method.descriptor)?;
        match kind {
            InvokeKind::Static => {}
            InvokeKind::Special if is_constructor => self.initialize(method)?,
            InvokeKind::Special => _ = self.pop(self.this())?,
            InvokeKind::Interface => _ = self.pop(Type::named(method.class_name))?,
            InvokeKind::Virtual => {
                let object = self.pop(Type::named(method.class_name))?;
                self.check_protected(method, object)?;
            }
        }
        self.push_result(method.descriptor)
    }

    fn check_interface_operands(&self, method: MemberRef<'a>) -> Checked<(), H> {
        if usize::from(self.operand(3)) != descriptor::parameter_slots(method.descriptor) + 1 {
            return self.reject("Inconsistent args count operand in invokeinterface");
        }
        if self.operand(4) == 0 { Ok(()) } else { self.reject("Fourth operand byte of invokeinterface must be zero") }
    }

    /// `invokespecial` reaches this class, its superclasses and its direct superinterfaces.
    fn check_special_owner(&mut self, method: MemberRef<'a>, is_interface: bool) -> Checked<(), H> {
        let class = self.context.class;
        let mut direct = class.interfaces.iter().chain([&class.this_class, &class.super_class]);
        if direct.any(|&index| class.pool.class_name(index) == method.class_name) {
            Ok(())
        } else if !self.context.is_assignable(self.this(), Type::named(method.class_name))? {
            self.reject("Bad invokespecial instruction: current class isn't assignable to reference class.")
        } else if is_interface {
            self.reject("Bad invokespecial instruction: interface method reference is in an indirect superinterface.")
        } else {
            Ok(())
        }
    }

    fn initialize(&mut self, constructor: MemberRef<'a>) -> Checked<(), H> {
        let (class, owner) = (self.context.class, Type::named(constructor.class_name));
        let object = self.pop_kind(Kind::Reference)?;
        match object {
            Type::UninitializedThis if owner == self.this() || Some(constructor.class_name) == class.super_name() => {
                self.frame.replace(object, self.this());
                self.frame.is_this_fresh = false;
                Ok(())
            }
            Type::UninitializedThis => self.mismatch("Bad <init> method call", owner, self.this()),
            Type::Uninitialized(bci) => {
                let (made, _) = decode(&self.code.bytes, bci.into());
                if !matches!(made, Instruction::New(index) if class.pool.class_name(index) == constructor.class_name) {
                    return self.reject("Call to wrong <init> method");
                }
                self.frame.replace(object, owner);
                self.check_protected(constructor, owner)
            }
            _ => self.mismatch("Bad operand type when invoking <init>", object, "an uninitialized object"),
        }
    }
}

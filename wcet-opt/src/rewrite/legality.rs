//! Whether a method's code means the same in another method.

use cortado_classfile::descriptor::package_of;
use cortado_classfile::{Access, ClassFile, Instruction, InvokeKind, Kind, MemberRef, descriptor, instructions, tag};

use super::{Inlined, Purpose};
use crate::analysis::Outline;
use crate::program::ClassId;
use crate::{MethodId, Program};

const CALLER_SENSITIVE: &str = "Ljdk/internal/reflect/CallerSensitive;";

fn require(holds: bool, reason: &str) -> Inlined<()> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

impl Program {
    pub(super) fn may_move(
        &mut self,
        callee: MethodId,
        outline: &Outline,
        into: ClassId,
        purpose: Purpose,
    ) -> Inlined<()> {
        let (class, flow, code) = (self.class(callee.class), &outline.graph.flow, &outline.body.code);
        let leaves_operands = flow.reverse_postorder().iter().any(|&block| {
            matches!(flow.instructions(code, block).last(), Some((bci, Instruction::Return(kind)))
                if flow.stack_at(code, &class.pool, bci).len() != kind.slots())
        });
        require(!self.method(callee).access.contains(Access::SYNCHRONIZED), "it is synchronized")?;
        require(self.names(callee)[1] != "<init>", "it is a constructor")?;
        require(!leaves_operands, "it returns with operands on its stack")?;
        let mut all = instructions(&code.bytes).map(|(_, instruction)| instruction);
        if !self.is_own(callee.class) {
            // The JVM that runs the jar has a class library of its own, with which only plain arithmetic must agree.
            let is_plain = self.method(callee).access.contains(Access::STATIC) && code.handlers.is_empty();
            return require(
                is_plain && all.all(|it| is_arithmetic(&class, it)),
                "it is the JDK's, and more than arithmetic",
            );
        } else if callee.class == into || purpose == Purpose::Jit {
            return Ok(());
        }
        require(class.major <= self.class(into).major, "its class file is newer than the caller's")?;
        for handler in code.handlers.iter().filter(|handler| handler.catch_type != 0) {
            self.may_name(into, class.pool.class_name(handler.catch_type))?;
        }
        all.try_for_each(|instruction| self.may_run(into, &class, instruction))
    }

    /// Whether a static call could be what runs one of the program's initialisers.
    pub(super) fn call_may_initialise(&mut self, class: ClassId, caller: ClassId) -> bool {
        let started = self.ancestry(caller);
        let mut supertypes = self.supertypes(class).into_iter().filter(|id| self.is_own(*id) && !started.contains(id));
        !started.contains(&class) && supertypes.any(|id| self.declared_method(id, "<clinit>", "()V").is_some())
    }

    /// A static field that `user` can read to initialise the class, which is the one with this id.
    pub(super) fn initialising_field<'a>(
        &mut self,
        class: &'a ClassFile,
        id: ClassId,
        user: ClassId,
    ) -> Option<MemberRef<'a>> {
        class.fields.iter().filter(|field| field.access.contains(Access::STATIC)).find_map(|field| {
            let (name, descriptor) = (class.pool.text(field.name), class.pool.text(field.descriptor));
            let member = MemberRef { class_name: class.name(), name, descriptor, ..MemberRef::default() };
            self.may_use(user, member, id, field.access).ok().map(|()| member)
        })
    }

    fn may_run(&mut self, user: ClassId, owner: &ClassFile, instruction: Instruction<'_>) -> Inlined<()> {
        use Instruction as I;
        const MISSING: &str = "it names a class or a member that is missing";
        let pool = &owner.pool;
        match instruction {
            I::Constant(index) if pool.tag(index) != tag::CLASS => Ok(()),
            I::Constant(index)
            | I::New(index)
            | I::NewReferenceArray(index)
            | I::NewMultiArray(index, _)
            | I::CheckCast(index)
            | I::InstanceOf(index) => self.may_name(user, pool.class_name(index)),
            I::GetField(index) | I::GetStatic(index) | I::PutField(index) | I::PutStatic(index) => {
                let (holder, position) = self.field(pool.member(index)).ok_or(MISSING)?;
                let (access, writes) = (
                    self.class(holder).fields[position].access,
                    matches!(instruction, I::PutField(_) | I::PutStatic(_)),
                );
                require(!(writes && access.contains(Access::FINAL)), "it sets a final field")?;
                self.may_use(user, pool.member(index), holder, access)
            }
            I::Invoke(_, index) if pool.member(index).class_name.starts_with('[') => {
                self.may_name(user, pool.member(index).class_name)
            }
            I::Invoke(kind, index) => {
                let member = pool.member(index);
                let method =
                    self.find(member.class_name).and_then(|id| self.resolve_method(id, member.name, member.descriptor));
                let method = method.ok_or(MISSING)?;
                let asks_for_caller = self
                    .class(method.class)
                    .annotation_types(self.method(method).annotations)
                    .any(|it| it == CALLER_SENSITIVE);
                require(
                    kind != InvokeKind::Special || member.name == "<init>",
                    "it makes a call that only its own class may",
                )?;
                require(!asks_for_caller, "it calls a method that asks who its caller is")?;
                self.may_use(user, member, method.class, self.method(method).access)
            }
            I::InvokeDynamic { .. } => Err("it has an `invokedynamic`, which cannot leave its class".into()),
            _ => Ok(()),
        }
    }

    pub(super) fn may_name(&mut self, user: ClassId, class: &str) -> Inlined<()> {
        let element = class.trim_start_matches('[');
        let name = if element.len() < class.len() { descriptor::class_name(element) } else { class };
        let is_accessible = (element.len() < class.len() && element.len() == 1)
            || package_of(name) == package_of(self.class(user).name())
            || self.find(name).is_some_and(|id| self.class(id).access.contains(Access::PUBLIC));
        if is_accessible { Ok(()) } else { Err(format!("the caller has no access to {}", name.replace('/', "."))) }
    }

    /// A protected member counts as package-private: the rules for subclasses depend on the code around the use.
    fn may_use(&mut self, user: ClassId, member: MemberRef<'_>, holder: ClassId, access: Access) -> Inlined<()> {
        fn host(class: &ClassFile) -> &str {
            class.pool.class_name(if class.nest_host == 0 { class.this_class } else { class.nest_host })
        }
        self.may_name(user, member.class_name)?;
        let (user, holder) = (self.class(user), self.class(holder));
        let is_accessible = match access.contains(Access::PRIVATE) {
            true => host(&user) == host(&holder),
            false => access.contains(Access::PUBLIC) || package_of(user.name()) == package_of(holder.name()),
        };
        if is_accessible {
            Ok(())
        } else {
            Err(format!("the caller has no access to {}.{}", holder.name().replace('/', "."), member.name))
        }
    }
}

fn is_arithmetic(class: &ClassFile, instruction: Instruction<'_>) -> bool {
    use Instruction as I;
    match instruction {
        I::Constant(index) => (tag::INTEGER..=tag::DOUBLE).contains(&class.pool.tag(index)),
        I::Int(_) | I::Long(_) | I::Float(_) | I::Double(_) | I::Load(..) | I::Store(..) | I::Increment(..) => true,
        I::Shuffle(_) | I::Arithmetic(..) | I::Negate(_) | I::Convert(..) | I::Compare { .. } => true,
        I::If(..) | I::Goto(_) => true,
        // A method without a result, such as `reachabilityFence`, means more than its code says.
        I::Return(kind) => !matches!(kind, Kind::Void | Kind::Reference),
        _ => false,
    }
}

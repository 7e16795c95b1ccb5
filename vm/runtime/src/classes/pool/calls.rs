//! Method references and dynamic call sites.

use cortado_api::Selection;
use cortado_classfile::{Constant, op};

use crate::classes::pool::cache::slot_offset;
use crate::classes::pool::{self, CallSite, Resolved};
use crate::classes::{Signature, access, constraints, lookup};
use crate::exceptions::{LinkError, link_error};
use crate::{ClassRef, Invoker, Method, Mutator, Throws, Version, vm};

/// A resolved method reference or call site, ready for any invoke instruction.
pub(crate) struct Call {
    /// The resolved method, or the invoker that stands in for it.
    pub method: &'static Method,
    /// What the instruction takes from the operand stack and leaves there.
    pub signature: Signature,
    pub has_receiver: bool,
    /// For `invokevirtual` and `invokeinterface`.
    pub selection: Selection,
    /// An interface that the receiver of `invokeinterface` must implement, beyond what `selection` tests.
    pub receiver_check: Option<ClassRef>,
    /// The target of `invokespecial`.
    pub special: Result<&'static Method, Box<LinkError>>,
    /// The calling interface, which the receiver of `invokespecial` must implement. The verifier cannot show that.
    pub special_check: Option<ClassRef>,
    /// The offset among the caller's constants of one more argument.
    pub appendix: Option<usize>,
}

fn as_call(resolved: Resolved) -> &'static Call {
    let Resolved::Call(call) = resolved else { unreachable!("a method entry resolves to a call") };
    call
}

/// The method at `index` in the pool of `owner`.
pub fn method(t: &mut Mutator, owner: &'static Version, index: u16) -> Throws<&'static Method> {
    let member = owner.pool().member(index);
    let declaration = lookup::polymorphic(pool::class(t, owner, member.class)?, member.name);
    declaration.map_or_else(|| call(t, owner, index).map(|call| call.method), Ok)
}

pub(crate) fn call(t: &mut Mutator, owner: &'static Version, index: u16) -> Throws<&'static Call> {
    if let Some(Resolved::Call(call)) = owner.resolved(index).get() {
        return Ok(call);
    }
    let member = owner.pool().member(index);
    let named = pool::class(t, owner, member.class)?;
    if needs_invoker(named, member.name, member.descriptor) {
        let resolved = owner.resolved(index).resolve(t, |t| {
            let invoker = vm().library.link_polymorphic(t, owner.class(), named, member.name, member.descriptor)?;
            publish_invoker(t, owner, invoker, Signature::new(member.descriptor, true), owner.constant_offset(index))
                .map(|publish| move |t: &Mutator| publish(t, true))
        });
        return resolved.map(as_call);
    }
    let method = find(owner, index, named).map_err(|error| error.throw(t))?;
    access::load_nest_hosts(t, owner.class(), method.class(), method.access)?;
    link(t, owner, index, named, method).map_err(|error| error.throw(t))
}

/// Like [`call`], where that runs no Java code and raises nothing.
pub(crate) fn quiet_call(t: &Mutator, owner: &'static Version, index: u16) -> Option<&'static Call> {
    if let Some(Resolved::Call(call)) = owner.resolved(index).get() {
        return Some(call);
    }
    let member = owner.pool().member(index);
    let named = pool::quiet_class(t, owner, member.class)
        .filter(|named| !needs_invoker(named, member.name, member.descriptor))?;
    link(t, owner, index, named, find(owner, index, named).ok()?).ok()
}

/// Links the `invokedynamic` instruction of `site`, whose constant is at `index`.
pub(crate) fn call_site(
    t: &mut Mutator,
    owner: &'static Version,
    site: &'static CallSite,
    index: u16,
) -> Throws<&'static Call> {
    let resolved = site.entry.resolve(t, |t| {
        let invoker = vm().library.link_call_site(t, owner, index)?;
        let signature = Signature::new(owner.pool().descriptor_of(index), false);
        publish_invoker(t, owner, invoker, signature, slot_offset(site.first_slot))
            .map(|publish| move |t: &Mutator| publish(t, false))
    });
    resolved.map(as_call)
}

fn needs_invoker(named: ClassRef, name: &str, descriptor: &str) -> bool {
    lookup::polymorphic(named, name).is_some() && lookup::linker(named, name, descriptor).is_none()
}

fn publish_invoker(
    t: &mut Mutator,
    owner: &'static Version,
    Invoker { method, appendix }: Invoker,
    signature: Signature,
    offset: usize,
) -> Throws<impl FnOnce(&Mutator, bool) -> Resolved + use<>> {
    let holder = t.handle(method.class().mirror_obj());
    method.class().initialise(t)?;
    Ok(move |t: &Mutator, has_receiver| {
        owner.keeper().set_object(offset, appendix.map(|appendix| appendix.obj(t)));
        owner.keeper().set_object(offset + 4, Some(holder.obj(t)));
        Resolved::from(Call {
            method,
            signature,
            has_receiver,
            selection: Selection::Direct,
            receiver_check: None,
            special: Ok(method),
            special_check: None,
            appendix: appendix.map(|_| offset),
        })
    })
}

/// The method that a reference names in its resolved class, whether or not the owner may call it.
pub fn named_method(t: &mut Mutator, owner: &'static Version, index: u16, named: ClassRef) -> Throws<&'static Method> {
    find(owner, index, named).map_err(|error| error.throw(t))
}

fn find(owner: &'static Version, index: u16, named: ClassRef) -> Result<&'static Method, LinkError> {
    let member = owner.pool().member(index);
    match (matches!(owner.pool().get(index), Constant::InterfaceMethod(_)), named.is_interface()) {
        (true, false) => link_error!("IncompatibleClassChangeError", "Found class {named}, but interface was expected"),
        (false, true) => link_error!("IncompatibleClassChangeError", "Found interface {named}, but class was expected"),
        _ => match lookup::linker(named, member.name, member.descriptor) {
            Some(linker) => Ok(linker),
            None => lookup::required_method(named, member.name, member.descriptor),
        },
    }
}

fn link(
    t: &Mutator,
    owner: &'static Version,
    index: u16,
    named: ClassRef,
    method: &'static Method,
) -> Result<&'static Call, LinkError> {
    let caller = owner.class();
    access::method_access(t, caller, named, method)?;
    constraints::agree_on(t, method.descriptor, caller.loader, method.class().loader)?;
    let selection = method.selection();
    let has_receiver = !method.is_static();
    let call = Call {
        method,
        signature: match method.linker {
            Some(_) => Signature::new(owner.pool().descriptor_of(index), has_receiver),
            None => method.signature().clone(),
        },
        has_receiver,
        selection,
        receiver_check: Some(named).filter(|named| {
            let is_tested = matches!(selection, Selection::Interface { interface, .. } if interface == named.id);
            has_receiver && named.is_interface() && !is_tested
        }),
        special: special_target(caller, named, method).map_err(Box::new),
        special_check: Some(caller).filter(|caller| caller.is_interface() && !method.is_constructor()),
        appendix: None,
    };
    Ok(as_call(owner.resolved(index).publish(|| call.into())))
}

/// What `invokespecial` runs. A call of a superclass's method starts from the direct superclass.
fn special_target(owner: ClassRef, named: ClassRef, method: &'static Method) -> Result<&'static Method, LinkError> {
    let is_super_call = method.is_virtual() && !named.is_interface() && named != owner && owner.is_subtype_of(named);
    let start = owner.superclass.filter(|_| is_super_call).unwrap_or(named);
    let target =
        if start == named { method } else { lookup::method(start, method.name, method.descriptor).unwrap_or(method) };
    let is_inherited_default = target.class().is_interface() && target.class() != start && !target.is_abstract();
    // Only a supertype can be named by `invokespecial`, so the search is spared for other calls.
    if is_inherited_default && owner.is_subtype_of(named) { lookup::select_default(start, target) } else { Ok(target) }
}

impl Call {
    /// Whether the invoke instruction `opcode` may be applied to it.
    #[inline]
    pub fn suits(&self, opcode: u8) -> bool {
        let wants_receiver = !matches!(opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC);
        self.has_receiver == wants_receiver && (opcode != op::INVOKESPECIAL || self.special.is_ok())
    }

    /// The error for an instruction that it does not suit.
    pub fn unsuitable(&self) -> LinkError {
        let expectation = if self.has_receiver { "Expected static" } else { "Expecting non-static" };
        let message = format!("{expectation} method '{}'", self.method);
        self.special.clone().err().map_or(LinkError { class: "IncompatibleClassChangeError", message }, |error| *error)
    }

    /// What the instruction calls, unless a table selects another method.
    #[inline]
    pub fn direct_target(&self, opcode: u8) -> &'static Method {
        match self.special {
            Ok(target) if opcode == op::INVOKESPECIAL => target,
            _ => self.method,
        }
    }
}

impl Method {
    /// The site of the `invokedynamic` instruction at `bci`.
    pub(crate) fn call_site(&self, bci: u32) -> &CallSite {
        let sites = self.body().call_sites;
        &sites[sites.partition_point(|site| site.bci < bci)]
    }
}

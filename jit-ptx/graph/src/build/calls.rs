//! Invokes: finding their targets as closely as is possible or likely, and calling them.

use std::mem::offset_of;

use cortado_api::abi::{InterfaceEntry, dispatch};
use cortado_api::profile::TypeProfile;
use cortado_api::{
    Assumption, CallInfo, ClassId, Initialisation, KnownValue, Linker, MethodRef, Selection, TrapReason,
};
use cortado_classfile::{Access as Modifiers, BlockId, Instruction, InvokeKind, Kind, descriptor};

use super::{Activation, Builder, Built, Path, Stop, carry_on};
use crate::fold::{Check, constant_of};
use crate::ir::{Access, BinaryOp, Cell, Exceptions, Location, NodeId, Null, Op, OpKind, Stamp, Test, Type};

/// A receiver class with a smaller share of the calls is not worth a test of its own.
const LEAST_SHARE: f64 = 0.25;
const MAX_STORED_CLASSES: usize = 5;

/// An invoke whose arguments have been popped.
#[derive(Clone, Copy)]
pub(super) struct Invoke<'b> {
    pub arguments: &'b [NodeId],
    /// The field descriptor of the result, or `V`.
    pub result: &'b str,
    /// How often it runs for each entry of the compiled code.
    pub frequency: f64,
    /// The class that the instruction names, unless the call goes through a linker.
    pub named_class: Option<ClassId>,
}

/// The paths on which a call returns, each with the result on its stack.
pub(super) type Returns = Built<Vec<Path>>;

pub(super) fn profile_of(classes: impl Iterator<Item = ClassId>) -> TypeProfile {
    let mut profile = TypeProfile::default();
    for class in classes {
        match profile.classes.iter_mut().find(|(seen, _)| *seen == class) {
            Some((_, count)) => *count += 1,
            None => profile.classes.push((class, 1)),
        }
    }
    profile.classes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    profile
}

impl Activation<'_> {
    /// How often an invoke runs for each entry of the compiled code.
    pub(super) fn call_frequency(&self, block: BlockId, bci: u32) -> f64 {
        let relative = match self.profile {
            Some(profile) if !self.info.is_lambda_form && (profile.entries() > 1 || self.is_running_loop) => {
                let single = || profile.counts(bci).next().filter(|_| profile.at(bci).len() == 1);
                let count = single().map_or_else(|| profile.types(bci).total(), u64::from);
                count as f64 / f64::from(profile.entries().max(1))
            }
            _ => 8f64.powi(self.outline.loop_depth(block) as i32),
        };
        self.frequency * relative.max(self.least_share())
    }
}

impl Builder<'_> {
    pub(super) fn invoke(&mut self, instruction: Instruction<'_>) -> Returns {
        let (index, has_receiver) = match instruction {
            Instruction::Invoke(kind, index) => (index, kind != InvokeKind::Static),
            Instruction::InvokeDynamic { index, .. } => (index, false),
            _ => unreachable!("{instruction:?} is no invoke"),
        };
        let call = self.resolved(self.vm.resolve_call(self.top.method, self.top.bci))?;
        let (pool, target) = (self.top.info.pool, self.vm.method(call.method));
        let site = pool.descriptor_of(index);
        let first = self.path.slots.len() - descriptor::parameter_slots(site) - usize::from(has_receiver);
        let mut arguments: Vec<NodeId> = self.path.slots.drain(first..).filter_map(NodeId::present).collect();
        if let Some(slot) = call.appendix {
            let appendix = self.resolved(self.vm.slot_value(slot))?;
            arguments.push(self.known(KnownValue::Object(appendix)));
        }
        if has_receiver {
            self.null_check(arguments[0])?;
        }
        if target.access.contains(Modifiers::STATIC) {
            self.initialise(target.class)?;
        }
        let is_selected = call.selection != Selection::Direct;
        let named_class =
            is_selected.then(|| self.vm.resolve_class(self.top.method, pool.member(index).class)).flatten();
        let (result, frequency) = (descriptor::result(site), self.top.call_frequency(self.top.block, self.top.bci));
        self.call(call, Invoke { arguments: &arguments, result, frequency, named_class })
    }

    fn call(&mut self, call: CallInfo, invoke: Invoke<'_>) -> Returns {
        if let Some(interface) = call.receiver_check {
            // The test for the one class that was seen makes that for the interface needless.
            if let Some(profile) =
                self.complete_type_profile().filter(|_| invoke.named_class.is_some() && self.kernel.is_none())
                && let [(seen, _)] = profile.classes[..]
                && self.stamp(invoke.arguments[0]).class().is_none_or(|known| self.vm.is_subtype(seen, known))
            {
                let is_as_seen = self.is_exactly(invoke.arguments[0], seen);
                self.guard(is_as_seen, TrapReason::TypeProfile)?;
            }
            let implements = self.is_instance(invoke.arguments[0], interface, Null::Fails);
            self.guard(implements, TrapReason::ClassCheck)?;
        }
        if call.selection == Selection::Direct {
            return self.call_directly(call.method, invoke);
        }
        if let Some(target) = self.only_target(call, invoke)? {
            return self.call_directly(target, invoke);
        }
        let mut returns = Vec::new();
        let rest = self.call_profiled_targets(call, invoke, &mut returns).and_then(|()| {
            let method = self.select_at_run_time(call, invoke.arguments[0])?;
            self.emit_call(None, &[method], invoke)
        });
        returns.extend(carry_on(rest)?.into_iter().flatten());
        Ok(returns)
    }

    /// What a call selects for a receiver of exactly this class, if it does not throw.
    fn target_for(&self, call: CallInfo, class: ClassId) -> Option<MethodRef> {
        let holder = match call.selection {
            Selection::Interface { interface, .. } => interface,
            _ => self.vm.method(call.method).class,
        };
        self.vm.is_subtype(class, holder).then(|| self.vm.select(class, call.method))?
    }

    /// The target, if the receiver's class or the hierarchy of the loaded classes leaves one.
    fn only_target(&mut self, call: CallInfo, invoke: Invoke<'_>) -> Built<Option<MethodRef>> {
        let (object, method) = (invoke.arguments[0], call.method);
        if let Some(exact) = self.stamp(object).exact_class() {
            return Ok(self.target_for(call, exact));
        }
        let named = invoke.named_class.unwrap_or(self.vm.method(method).class);
        let known = self.stamp(object).class().filter(|&class| self.vm.is_subtype(class, named));
        let receiver = known.unwrap_or(named);
        // Nothing has yet checked that the receiver implements an interface, and a profile gives a cheaper test.
        let needs_test = known.is_none() && self.is_interface(receiver);
        let is_monomorphic =
            || self.kernel.is_none() && self.complete_type_profile().is_some_and(|profile| profile.classes.len() == 1);
        if needs_test && (self.has_trapped(TrapReason::ClassCheck) || is_monomorphic()) {
            return Ok(None);
        }
        let Some(target) = self.vm.unique_target(receiver, method) else { return Ok(None) };
        self.assume(Assumption::UniqueTarget { receiver, method, target });
        if needs_test {
            let holder = self.vm.method(target).class;
            let tested = if self.vm.is_subtype(holder, receiver) { holder } else { receiver };
            let implements = self.is_instance(object, tested, Null::Fails);
            self.guard(implements, TrapReason::ClassCheck)?;
        }
        Ok(Some(target))
    }

    /// Tests for the commonest receivers, and calls their targets. The current path is left with the others.
    fn call_profiled_targets(&mut self, call: CallInfo, invoke: Invoke<'_>, returns: &mut Vec<Path>) -> Built {
        let sampled = self.sampled_types(invoke.arguments[0]);
        let stored = self.stored_types(invoke.arguments[0]);
        let is_complete = sampled.is_some() || stored.is_none() && self.complete_type_profile().is_some();
        let least_share = if stored.is_some() { 0.0 } else { LEAST_SHARE };
        let profile = sampled.or(stored).or_else(|| self.type_profile().filter(|_| invoke.named_class.is_some()));
        let Some(profile) = profile else { return Ok(()) };
        let (receiver, mut remaining) = (invoke.arguments[0], profile.total() as f64);
        let is_possible = |class| self.stamp(receiver).class().is_none_or(|known| self.vm.is_subtype(class, known));
        let seen = profile.classes.iter().filter(|&&(class, count)| count > 0 && is_possible(class));
        let seen: Vec<_> =
            seen.filter_map(|&(class, n)| Some((class, f64::from(n), self.target_for(call, class)?))).collect();
        let is_complete = is_complete && !seen.is_empty();
        for (index, &(class, count, target)) in seen.iter().enumerate() {
            let share = count / profile.total() as f64;
            let (has_class, invoke) =
                (self.is_exactly(receiver, class), Invoke { frequency: invoke.frequency * share, ..invoke });
            let mut call_target = |builder: &mut Self| {
                returns.extend(builder.call_directly(target, invoke)?);
                Err(Stop::Ended)
            };
            if is_complete && index + 1 == seen.len() {
                self.guard(has_class, TrapReason::TypeProfile)?;
                return call_target(self);
            } else if is_complete || share >= least_share {
                self.when(has_class, count / (remaining + 1.0), call_target)?;
                remaining -= count;
            }
        }
        Ok(())
    }

    /// The classes in a small array of this code's own making, if the receiver comes from it and some are new objects.
    /// They say more than the profile of a method such as `Objects.hash`, which has seen every caller's arrays.
    fn stored_types(&self, receiver: NodeId) -> Option<TypeProfile> {
        let graph = &self.graph;
        let array = (graph.kind(receiver) == OpKind::Load).then(|| graph.input(receiver, 0))?;
        (graph.kind(array) == OpKind::NewArray && graph.integer(graph.input(array, 2)).is_some()).then_some(())?;
        let stores =
            graph.usages(array).iter().filter(|&&it| graph.kind(it) == OpKind::Store && graph.input(it, 0) == array);
        let values: Vec<NodeId> = stores.map(|&store| graph.input(store, 2)).collect();
        let has_new = values.iter().any(|&value| matches!(graph.kind(value), OpKind::Box | OpKind::NewInstance));
        let mut profile = profile_of(values.iter().filter_map(|&value| self.stamp(value).exact_class()));
        profile.others = values.len() as u32 - profile.total() as u32;
        (has_new && profile.classes.len() <= MAX_STORED_CLASSES).then_some(profile)
    }

    /// Loads the target's `MethodRef` from the receiver's dispatch block.
    fn select_at_run_time(&mut self, call: CallInfo, receiver: NodeId) -> Built<NodeId> {
        let class = self.class_id(receiver);
        let block = self.dispatch_block(class);
        let (offset, methods) = match call.selection {
            Selection::Virtual { offset } => (offset, NodeId::ABSENT),
            Selection::Interface { interface, offset } => (offset, self.interface_methods(block, interface)?),
            Selection::Direct => unreachable!("a direct call selects nothing"),
        };
        // The entry exists only for the right receivers, so the load must stay where it is.
        Ok(self.load(Access::at(offset as i32, Cell::I64, Location::Any), [block, methods], Stamp::any(Type::Long)))
    }

    /// Where the methods of an interface start in a dispatch block.
    fn interface_methods(&mut self, block: NodeId, interface: ClassId) -> Built<NodeId> {
        let table = self.load_immutable(block, dispatch::INTERFACES, Cell::I64);
        let mask = self.load_immutable(block, dispatch::INTERFACE_MASK, Cell::I32);
        let id = self.graph.int(interface.0 as i32);
        let index = self.graph.binary(BinaryOp::And, mask, id);
        let column = |builder: &mut Self, offset: usize| {
            let access = Access::at(offset as i32, Cell::I32, Location::Immutable);
            builder.load(
                Access { shift: size_of::<InterfaceEntry>().ilog2() as u8, ..access },
                [table, index],
                Stamp::LENGTH,
            )
        };
        let found = column(self, offset_of!(InterfaceEntry, interface));
        self.guard(Check::new(Test::Equal, found, id), TrapReason::ClassCheck)?;
        Ok(column(self, offset_of!(InterfaceEntry, methods)))
    }

    pub(super) fn call_directly(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Returns {
        let info = self.vm.method(method);
        if let Some(linker) = info.linker {
            return self.call_through(linker, method, invoke);
        }
        if self.try_intrinsic(method, invoke)? {
            return Ok(vec![self.take_path()]);
        }
        match self.outline_to_inline(method, invoke) {
            Some(outline) => self.inline(method, outline, invoke),
            None => self.emit_call(Some(method), &[], invoke),
        }
    }

    /// Looks through a method-handle primitive whose handle or member is constant.
    fn call_through(&mut self, linker: Linker, method: MethodRef, invoke: Invoke<'_>) -> Returns {
        if linker == Linker::Native {
            return self.emit_call(Some(method), &[], invoke);
        }
        let all = invoke.arguments;
        let (named, arguments) =
            if linker == Linker::InvokeBasic { (all[0], all) } else { (all[all.len() - 1], &all[..all.len() - 1]) };
        let call = constant_of(&self.graph, named).and_then(|object| self.vm.linker_target(linker, object));
        let is_ready = |call: &CallInfo| {
            let target = self.vm.method(call.method);
            let is_initialised = self.vm.class(target.class).initialisation == Initialisation::Done;
            is_initialised || !target.access.contains(Modifiers::STATIC)
        };
        let Some(call) = call.filter(is_ready) else { return self.emit_call(Some(method), &[], invoke) };
        if !matches!(linker, Linker::InvokeBasic | Linker::Static) {
            self.null_check(arguments[0])?;
        }
        self.call(call, Invoke { arguments, named_class: None, ..invoke })
    }

    /// A real call of `method`, or else of the one that `selected` holds.
    pub(super) fn emit_call(&mut self, method: Option<MethodRef>, selected: &[NodeId], invoke: Invoke<'_>) -> Returns {
        self.refuse_call_in_kernel(method)?;
        let stamp = match Kind::of(invoke.result) {
            Kind::Reference => self.verified_stamp(self.vm.class_of_descriptor(self.top.method, invoke.result)),
            Kind::Void => Stamp::Void,
            Kind::Boolean => Stamp::BOOLEAN,
            kind => Stamp::of_cell(Cell::of(kind)),
        };
        let (state, exceptions) = (self.state_at(self.top.bci, true), self.call_exceptions());
        let call =
            self.append(Op::Call { method, exceptions }, &[&[state], selected, invoke.arguments].concat(), stamp);
        if exceptions == Exceptions::Catch {
            let catch = self.graph.add(Op::Catch, &[], Stamp::NON_NULL);
            let heads = [self.begin(1.0 - self.graph.probability(catch)), catch];
            let mut paths = self.fan_out(&heads);
            self.extend(paths.pop(), |builder| builder.throw(catch))?;
            self.resume(paths.pop())?;
        }
        if stamp != Stamp::Void {
            self.push(call);
        }
        Ok(vec![self.take_path()])
    }
}

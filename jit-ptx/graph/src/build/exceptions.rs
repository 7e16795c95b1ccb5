//! Checks that throw, and the way of an exception to its handler.

use cortado_api::TrapReason;
use cortado_api::abi::ImplicitException;
use cortado_classfile::{Catch, Kind};

use super::{Activation, Builder, Built, Stop};
use crate::fold::Check;
use crate::ir::{Exceptions, NodeId, Null, Op, Stamp, Test};

/// How often a check is taken to fail once it has been seen to.
const FAILURE_PROBABILITY: f64 = 0.001;

impl Activation<'_> {
    fn handlers(&self) -> &[Catch] {
        self.outline.flow.handlers(self.block)
    }
}

impl Builder<'_> {
    pub(super) fn is_null(&mut self, object: NodeId) -> Check {
        Check::new(Test::Equal, object, self.graph.null())
    }

    pub(super) fn null_check(&mut self, object: NodeId) -> Built {
        let is_null = self.is_null(object);
        self.require(is_null.negated(), ImplicitException::NullPointer)
    }

    /// Pops a reference, which must not be null.
    pub(super) fn pop_object(&mut self) -> Built<NodeId> {
        let object = self.pop(Kind::Reference);
        self.null_check(object).map(|()| object)
    }

    /// Goes on where the check holds. Elsewhere the code deoptimises or, if that has happened before, throws.
    pub(super) fn require(&mut self, check: Check, exception: ImplicitException) -> Built {
        let (reason, class_name) = match exception {
            ImplicitException::NullPointer => (TrapReason::NullCheck, "java/lang/NullPointerException"),
            ImplicitException::ArrayIndex => (TrapReason::RangeCheck, "java/lang/ArrayIndexOutOfBoundsException"),
            ImplicitException::DivisionByZero => (TrapReason::DivisionByZero, "java/lang/ArithmeticException"),
            ImplicitException::ClassCast => (TrapReason::ClassCheck, "java/lang/ClassCastException"),
            ImplicitException::ArrayStore => (TrapReason::ClassCheck, "java/lang/ArrayStoreException"),
        };
        if !self.has_trapped(reason) {
            return self.guard(check, reason);
        }
        self.when(check.negated(), FAILURE_PROBABILITY, |builder| {
            builder.require_handlers()?;
            let [a, b] = match (exception, check.condition.test) {
                (ImplicitException::ArrayIndex, _) | (_, Test::Subtype) => [check.a, check.b],
                (_, Test::InstanceOf { .. }) => [builder.class_id(check.a), check.b],
                _ => [builder.graph.int(0); 2],
            };
            let (state, exceptions) = (builder.state_before(), builder.stub_exceptions());
            // With its class known the handler is too, and if that ignores the exception it is never made.
            let stamp = builder.vm.jdk_class(class_name).map_or(Stamp::NON_NULL, Stamp::exactly);
            let thrown = builder.append(Op::NewException { exception, exceptions }, &[state, a, b], stamp);
            builder.throw(thrown)
        })
    }

    /// Where an exception goes from a stub called for the current instruction.
    pub(super) fn stub_exceptions(&self) -> Exceptions {
        let intercepts = |frame: &Activation<'_>| frame.lock != NodeId::ABSENT || !frame.handlers().is_empty();
        if self.activations().any(intercepts) { Exceptions::Deoptimise } else { Exceptions::Unwind }
    }

    /// Where an exception goes from a call made by the current instruction.
    pub(super) fn call_exceptions(&self) -> Exceptions {
        let has_seen = |frame: &Activation<'_>| self.vm.has_trapped(frame.method, frame.bci, TrapReason::Exception);
        match self.stub_exceptions() {
            _ if self.kernel.is_some() => Exceptions::Unwind,
            Exceptions::Deoptimise if self.activations().any(has_seen) && self.knows_handlers() => Exceptions::Catch,
            other => other,
        }
    }

    fn knows_handlers(&self) -> bool {
        self.activations().all(|frame| {
            let mut types = frame.handlers().iter().map(|catch| catch.catch_type);
            types.all(|index| index == 0 || self.vm.resolve_class(frame.method, index).is_some())
        })
    }

    /// Leaves the current instruction, which is about to throw, to the interpreter unless [`Self::throw`] can do it.
    pub(super) fn require_handlers(&mut self) -> Built {
        self.resolved((self.kernel.is_none() && self.knows_handlers()).then_some(()))
    }

    /// Sends an exception from the current instruction to the handlers, and what they leave to the caller.
    pub(super) fn throw(&mut self, exception: NodeId) -> Built {
        self.path.slots.truncate(self.top.locals());
        self.path.slots.push(exception);
        let outline = self.top.outline.clone();
        for catch in outline.flow.handlers(self.top.block) {
            if catch.catch_type == 0 {
                return self.jump(catch.block);
            }
            let class = self.vm.resolve_class(self.top.method, catch.catch_type);
            let class = class.ok_or_else(|| Stop::Bailout("a handler's class is no longer resolved".into()))?;
            let matches = self.is_instance(exception, class, Null::Fails);
            self.when(matches, 0.7, |builder| builder.jump(catch.block))?;
        }
        if let Some(lock) = self.top.lock.present() {
            let state = self.state_at(self.top.bci, false);
            self.append(Op::MonitorExit, &[state, lock], Stamp::Void);
        }
        if self.callers.is_empty() {
            return self.finish(Op::Unwind, &[exception]);
        }
        self.path.slots = vec![exception];
        let path = self.take_path();
        self.top.throws.push(path);
        Err(Stop::Ended)
    }
}

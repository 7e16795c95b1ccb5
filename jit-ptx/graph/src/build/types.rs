//! Casts, type tests and the check of stores into arrays.

use cortado_api::abi::{ImplicitException, dispatch};
use cortado_api::profile::TypeProfile;
use cortado_api::{Assumption, ClassId, SubtypeTest, TrapReason};
use cortado_classfile::{Access, Kind};

use super::{Builder, Built};
use crate::fold::{Check, Verdict, stamp_of_class};
use crate::ir::{Cell, NodeId, Null, Stamp, Test};

/// An instruction that has seen fewer objects than this may well see other classes.
const MATURE_COUNT: u64 = 10;

impl Builder<'_> {
    pub(super) fn is_interface(&self, class: ClassId) -> bool {
        self.vm.class(class).access.contains(Access::INTERFACE)
    }

    /// What the verifier ensures about a value declared to be of `class`: nothing, if an interface is involved.
    pub(super) fn verified_stamp(&self, class: Option<ClassId>) -> Stamp {
        let innermost = std::iter::successors(class, |&class| self.vm.class(class).component).last();
        stamp_of_class(self.vm, class.filter(|_| innermost.is_some_and(|class| !self.is_interface(class))))
    }

    fn type_test(&mut self, object: NodeId, class: ClassId, how: SubtypeTest, null: Null) -> Check {
        Check::new(Test::InstanceOf { how, null }, object, self.graph.int(class.0 as i32))
    }

    pub(super) fn is_instance(&mut self, object: NodeId, class: ClassId, null: Null) -> Check {
        self.type_test(object, class, self.vm.class(class).subtype_test, null)
    }

    pub(super) fn is_exactly(&mut self, object: NodeId, class: ClassId) -> Check {
        self.type_test(object, class, SubtypeTest::Exact, Null::Fails)
    }

    /// The profile of the current instruction, if it may be relied on to list every class.
    pub(super) fn complete_type_profile(&self) -> Option<TypeProfile> {
        let profile = self.type_profile().filter(|profile| profile.others == 0 && profile.total() >= MATURE_COUNT)?;
        (!self.has_trapped(TrapReason::TypeProfile)).then_some(profile)
    }

    pub(super) fn type_profile(&self) -> Option<TypeProfile> {
        let profile = self.top.profile.filter(|_| self.speculates() && !self.top.info.is_lambda_form)?;
        Some(profile.types(self.top.bci))
    }

    /// The cheapest test that the profile and the loaded classes allow.
    fn speculative_test(&mut self, object: NodeId, class: ClassId, null: Null) -> Built<Check> {
        let check = self.is_instance(object, class, null);
        if !self.speculates() || matches!(self.decide(check), Verdict::Always(_)) {
            return Ok(check);
        }
        if let Some(profile) = self.complete_type_profile().filter(|_| self.kernel.is_none())
            && let [(seen, _)] = profile.classes[..]
        {
            let null = if profile.nulls == 0 { Null::Fails } else { Null::Passes };
            let is_as_seen = self.type_test(object, seen, SubtypeTest::Exact, null);
            if self.decide(is_as_seen) != Verdict::Always(false) {
                self.guard(is_as_seen, TrapReason::TypeProfile)?;
                return Ok(check);
            }
        }
        // The message of a failed cast names the class that was asked for.
        if self.vm.class(class).subtype_test != SubtypeTest::Exact
            && self.vm.class(class).element.is_none()
            && !self.has_trapped(TrapReason::ClassCheck)
            && let Some(subtype) = self.vm.unique_subtype(class)
        {
            self.assume(Assumption::UniqueSubtype { class, subtype });
            return Ok(self.type_test(object, subtype, SubtypeTest::Exact, null));
        }
        Ok(check)
    }

    /// The class that an instruction tests for. Null needs none, so it alone goes on while that is unresolved.
    fn tested_class(&mut self, object: NodeId, index: u16) -> Built<Option<ClassId>> {
        let class = self.vm.resolve_class(self.top.method, index);
        if class.is_none() {
            let is_null = self.is_null(object);
            self.guard(is_null, TrapReason::Unresolved)?;
        }
        Ok(class)
    }

    pub(super) fn check_cast(&mut self, index: u16) -> Built<NodeId> {
        let object = self.pop(Kind::Reference);
        if let Some(class) = self.tested_class(object, index)? {
            let check = self.speculative_test(object, class, Null::Passes)?;
            self.require(check, ImplicitException::ClassCast)?;
        }
        Ok(object)
    }

    pub(super) fn instance_of(&mut self, index: u16) -> Built<NodeId> {
        let object = self.pop(Kind::Reference);
        let Some(class) = self.tested_class(object, index)? else { return Ok(self.graph.int(0)) };
        let mut check = self.speculative_test(object, class, Null::Fails)?;
        // One check for null then serves a whole chain of tests.
        let saw_no_null = self.type_profile().is_some_and(|seen| seen.nulls == 0 && seen.total() >= MATURE_COUNT);
        if saw_no_null
            && self.kernel.is_none()
            && !self.has_trapped(TrapReason::NullCheck)
            && self.stamp(object) != Stamp::Null
        {
            let is_null = self.is_null(object);
            self.guard(is_null.negated(), TrapReason::NullCheck)?;
        }
        if let Some(exact) = self.stamp(object).exact_class()
            && self.vm.is_subtype(exact, class)
        {
            check = self.is_null(object).negated();
        }
        Ok(self.truth(check))
    }

    pub(super) fn store_check(&mut self, array: NodeId, value: NodeId) -> Built {
        if self.stamp(value) == Stamp::Null {
            return Ok(());
        }
        // An array nearly always has just the class that it is declared with.
        if let Stamp::Object { class: Some(declared), exact, .. } = self.stamp(array)
            && let Some(component) = self.vm.class(declared).component
            && (exact || self.speculates() && !self.has_trapped(TrapReason::TypeProfile))
        {
            let is_as_declared = self.is_exactly(array, declared);
            self.guard(is_as_declared, TrapReason::TypeProfile)?;
            if self.vm.class(component).superclass.is_none() {
                return Ok(());
            }
            let check = self.speculative_test(value, component, Null::Passes)?;
            return self.require(check, ImplicitException::ArrayStore);
        }
        let array_class = self.class_id(array);
        let block = self.dispatch_block(array_class);
        let component = self.load_immutable(block, dispatch::COMPONENT, Cell::I32);
        let object = self.vm.jdk_class("java/lang/Object").map_or(0, |class| class.0);
        let (takes_all, is_null) =
            (Check::new(Test::Equal, component, self.graph.int(object as i32)), self.is_null(value));
        self.when(takes_all.negated(), 0.5, |builder| {
            builder.when(is_null.negated(), 0.9, |builder| {
                let class = builder.class_id(value);
                builder.require(Check::new(Test::Subtype, class, component), ImplicitException::ArrayStore)
            })
        })
    }
}

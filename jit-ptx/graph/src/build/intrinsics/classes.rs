//! Questions about classes, and arrays of a class that is given as an object.

use cortado_api::abi::dispatch;
use cortado_api::{ClassId, TrapReason};
use cortado_classfile::Kind;
use cortado_heap::layout;

use super::{Builder, Replaced};
use crate::fold::{Check, constant_of};
use crate::ir::{Access, BinaryOp, Cell, Location, NodeId, Null, Op, Stamp, Test};

impl Builder<'_> {
    /// The class that a constant mirror describes.
    pub(super) fn described(&self, mirror: NodeId) -> Option<ClassId> {
        self.vm.described_class(constant_of(&self.graph, mirror)?)
    }

    /// The primitive type that a class stands for. No class in a package has such a name, and any other has a superclass.
    fn primitive(&self, class: ClassId) -> Option<Kind> {
        let info = self.vm.class(class);
        Kind::ALL.into_iter().find(|kind| info.superclass.is_none() && kind.name() == info.name)
    }

    fn described_id(&mut self, mirror: NodeId) -> NodeId {
        match self.described(mirror) {
            Some(class) => self.graph.int(class.0 as i32),
            None => self.load_immutable(mirror, layout::MIRROR_CLASS as i32, Cell::I32),
        }
    }

    pub(super) fn class_of(&mut self, object: NodeId) -> NodeId {
        if let Some(class) = self.stamp(object).exact_class() {
            return self.mirror(class);
        }
        let class = self.class_id(object);
        let block = self.dispatch_block(class);
        let stamp = self.vm.jdk_class("java/lang/Class").map_or(Stamp::NON_NULL, Stamp::exactly);
        self.load_at(block, dispatch::MIRROR, Cell::Address, Location::Immutable, stamp)
    }

    /// The object from which [`Self::class_of`] has loaded this mirror.
    fn instance_behind(&self, mirror: NodeId) -> Option<NodeId> {
        let graph = &self.graph;
        let access = |node| if let Op::Load { access } = *graph.op(node) { Some(access) } else { None };
        access(mirror).filter(|it| it.location == Location::Immutable && it.offset == dispatch::MIRROR)?;
        let block = Some(graph.input(mirror, 0)).filter(|&block| access(block).is_some())?;
        let (header, _) = graph.as_binary_with(graph.input(block, 1).present()?, BinaryOp::ShiftRightUnsigned)?;
        (access(header)?.location == Location::Header).then(|| graph.input(header, 0))
    }

    pub(super) fn class_intrinsic(&mut self, name: &str, arguments: &[NodeId]) -> Replaced {
        let Some(&mirror) = arguments.first().filter(|&&first| self.graph.stamp(first).is_reference()) else {
            return Ok(None);
        };
        let class = self.described(mirror);
        let object_class = class.filter(|&class| self.primitive(class).is_none());
        Ok(Some(match (name, &arguments[1..], class, object_class) {
            ("isInstance", &[object], _, Some(class)) => {
                let is_instance = self.is_instance(object, class, Null::Fails);
                self.truth(is_instance)
            }
            ("isInstance", &[object], None, _) => {
                let (is_null, no) = (self.is_null(object), self.graph.int(0));
                self.value_when(is_null.negated(), 0.9, no, |builder| {
                    let (own, wanted) = (builder.class_id(object), builder.described_id(mirror));
                    Ok(builder.truth(Check::new(Test::Subtype, own, wanted)))
                })?
            }
            ("cast", &[object], _, Some(class)) if self.may_leave_cases() => {
                let passes = self.is_instance(object, class, Null::Passes);
                self.guard(passes, TrapReason::Intrinsic).map(|()| object)?
            }
            ("isAssignableFrom", &[other], _, Some(class)) if let Some(object) = self.instance_behind(other) => {
                let is_instance = self.is_instance(object, class, Null::Fails);
                self.truth(is_instance)
            }
            ("isAssignableFrom", &[other], ..) if self.may_leave_cases() => {
                self.guard_non_null(other)?;
                let (other, own) = (self.described_id(other), self.described_id(mirror));
                self.truth(Check::new(Test::Subtype, other, own))
            }
            ("isPrimitive", [], Some(_), _) => self.graph.int(object_class.is_none().into()),
            ("isInterface", [], Some(class), _) => self.graph.int(self.is_interface(class).into()),
            ("isArray", [], Some(class), _) => self.graph.int(self.vm.class(class).element.is_some().into()),
            ("isArray", [], None, _) => {
                let field =
                    self.vm.jdk_class("java/lang/Class").and_then(|class| self.find_field(class, "componentType"));
                let Some(field) = field else { return Ok(None) };
                let component = self.load_field(&field, mirror);
                let is_null = self.is_null(component);
                self.truth(is_null.negated())
            }
            _ => return Ok(None),
        }))
    }

    /// `Array.newArray`, for a constant class or for the component type of an array class, as in `Arrays.copyOf`.
    pub(super) fn new_array_of(&mut self, component: NodeId, length: NodeId) -> Replaced {
        let array_mirror = self.array_mirror_of(component);
        let known = self.described(component).and_then(|class| match self.primitive(class) {
            Some(Kind::Void) => None,
            Some(kind) => Some(self.vm.primitive_array(kind)),
            None => self.vm.array_of(class),
        });
        let known =
            known.or_else(|| self.described(array_mirror?).filter(|&class| self.vm.class(class).element.is_some()));
        if !self.may_leave_cases() || known.is_none() && array_mirror.is_none() {
            return Ok(None);
        }
        let zero = self.graph.int(0);
        self.guard(Check::new(Test::Less, length, zero).negated(), TrapReason::Intrinsic)?;
        let (None, Some(array_mirror)) = (known, array_mirror) else {
            return Ok(known.map(|class| self.new_array(class, length)));
        };
        let class = self.described_id(array_mirror);
        let block = self.dispatch_block(class);
        let element_class = self.load_immutable(block, dispatch::COMPONENT, Cell::I32);
        self.guard(Check::new(Test::Equal, element_class, zero).negated(), TrapReason::Intrinsic)?;
        Ok(Some(self.allocate_array(class, Cell::Compressed, length, Stamp::NON_NULL)))
    }

    /// The mirror from which `component` was loaded as its component type.
    fn array_mirror_of(&self, component: NodeId) -> Option<NodeId> {
        let &Op::Load { access: Access { location: Location::Field { class }, offset, .. } } = self.graph.op(component)
        else {
            return None;
        };
        let is_component_type = self.vm.class(class).name == "java/lang/Class"
            && self.graph.stamp(self.graph.input(component, 0)).is_reference()
            && self.vm.field_at(class, offset as u32)?.name == "componentType";
        is_component_type.then(|| self.graph.input(component, 0))
    }
}

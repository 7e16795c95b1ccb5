//! `jdk.internal.misc.Unsafe`.

use cortado_api::{FieldInfo, Initialisation, MethodInfo};
use cortado_classfile::{Access as Modifiers, Kind};

use super::{Builder, Replaced};
use crate::fold::Check;
use crate::ir::{Access, Cell, Location, NodeId, Op, Stamp, Test, Update};

const KINDS: [(&str, Kind); 9] = [
    ("Reference", Kind::Reference),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
];

impl<'a> Builder<'a> {
    pub(super) fn unsafe_intrinsic(&mut self, info: &MethodInfo<'_>, arguments: &[NodeId]) -> Replaced {
        Ok(match (info.name, arguments) {
            ("fullFence", [_]) => Some(self.effect(Op::Fence { full: true }, &[])),
            ("loadFence" | "storeFence" | "storeStoreFence", [_]) => Some(self.effect(Op::Fence { full: false }, &[])),
            ("allocateInstance", &[_, mirror]) => {
                let class = self.described(mirror).filter(|&class| {
                    let info = self.vm.class(class);
                    info.initialisation == Initialisation::Done && info.instance_size.is_some() && info.can_virtualise
                });
                class.map(|class| self.new_instance(class))
            }
            (name, &[_, base, offset, ref values @ ..]) if info.descriptor.starts_with("(Ljava/lang/Object;J") => {
                self.raw_access(name, [base, offset], values)
            }
            _ => None,
        })
    }

    pub(super) fn raw_location(&self) -> Location {
        if self.kernel.is_none() { Location::Raw } else { Location::Any }
    }

    /// The ordinary field that is at a constant offset in an object, as method handles and `VarHandle`s name it.
    fn field_named_by(&self, [base, offset]: [NodeId; 2], kind: Kind) -> Option<FieldInfo<'a>> {
        let class = self.stamp(base).class().filter(|_| self.stamp(base).is_non_null())?;
        let field = self.vm.field_at(class, self.graph.integer(offset)?.try_into().ok()?)?;
        (field.kind == kind && self.vm.class(field.class).name != "java/lang/ref/Reference").then_some(field)
    }

    /// The accessors are named by a verb, a type and an ordering.
    fn raw_access(&mut self, name: &str, address: [NodeId; 2], values: &[NodeId]) -> Option<NodeId> {
        let (verb, kind, ordering) = KINDS
            .iter()
            .find_map(|&(word, kind)| name.split_once(word).map(|(verb, ordering)| (verb, kind, ordering)))?;
        let cell = Cell::of(kind);
        let is_plain = matches!(ordering, "" | "Unaligned");
        if let Some(field) = self.field_named_by(address, kind).filter(|_| is_plain) {
            match (verb, values) {
                ("get", []) => return Some(self.load_field(&field, address[0])),
                ("put", &[value]) if !field.access.contains(Modifiers::FINAL) => {
                    self.store_field(&field, address[0], value);
                    return Some(NodeId::ABSENT);
                }
                _ => {}
            }
        }
        let base = self.stamp(address[0]);
        let element = base.class().and_then(|class| self.vm.class(class).element);
        let is_raw = is_plain
            && kind != Kind::Reference
            && (base == Stamp::Null || element.is_some_and(|it| it != Kind::Reference));
        let access = Access::at(0, cell, if is_raw { self.raw_location() } else { Location::Any });
        let update = match (verb, values) {
            ("get", []) => {
                let volatile = matches!(ordering, "Volatile" | "Acquire" | "Opaque");
                let value = self.load(Access { volatile, ..access }, address, Stamp::of_cell(cell));
                let is_zero = Check::new(Test::Equal, value, self.graph.int(0));
                return Some(if kind == Kind::Boolean { self.truth(is_zero.negated()) } else { value });
            }
            ("put", &[value]) => {
                self.store(Access { volatile: ordering == "Volatile", ..access }, address, value);
                return Some(NodeId::ABSENT);
            }
            _ if !matches!(kind, Kind::Int | Kind::Long | Kind::Reference) => return None,
            ("getAndAdd", [_]) => Update::Add,
            ("getAndSet", [_]) => Update::Swap,
            ("compareAndExchange", [_, _]) => Update::CompareAndExchange,
            ("compareAndSet" | "weakCompareAndSet", [_, _]) => Update::CompareAndSet,
            _ => return None,
        };
        let stamp = if update == Update::CompareAndSet { Stamp::BOOLEAN } else { Stamp::of_cell(cell) };
        Some(self.append(Op::Atomic { access, update }, &[&address, values].concat(), stamp))
    }
}

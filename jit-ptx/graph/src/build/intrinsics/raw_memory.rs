//! `jdk.internal.misc.Unsafe`.

use cortado_api::{Initialisation, MethodInfo};
use cortado_classfile::Kind;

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

impl Builder<'_> {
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

    /// The accessors are named by a verb, a type and an ordering.
    fn raw_access(&mut self, name: &str, address: [NodeId; 2], values: &[NodeId]) -> Option<NodeId> {
        let (verb, kind, ordering) = KINDS
            .iter()
            .find_map(|&(word, kind)| name.split_once(word).map(|(verb, ordering)| (verb, kind, ordering)))?;
        let cell = Cell::of(kind);
        let access = Access::at(0, cell, Location::Any);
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

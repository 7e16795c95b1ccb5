//! What `Thread` and `VirtualThread` keep in the VM's record of a thread.

use cortado_api::MethodInfo;
use cortado_api::abi::thread;

use super::Builder;
use crate::ir::{Access, Cell, Location, NodeId, Op, Stamp};

impl Builder<'_> {
    pub(super) fn thread_intrinsic(&mut self, info: &MethodInfo<'_>, arguments: &[NodeId]) -> Option<NodeId> {
        let a_thread = Stamp::Object { class: Some(info.class), exact: false, non_null: true };
        Some(match (info.name, arguments) {
            ("currentThread", []) => self.append(Op::CurrentThread, &[], a_thread),
            ("currentCarrierThread", []) => self.load_root(thread::CARRIER_THREAD, a_thread),
            ("setCurrentThread", &[_, current]) => self.store_root(thread::CURRENT_THREAD, current),
            ("scopedValueCache", []) => {
                let class = self.vm.jdk_class("java/lang/Object").and_then(|object| self.vm.array_of(object));
                self.load_root(thread::SCOPED_VALUE_CACHE, Stamp::Object { class, exact: false, non_null: false })
            }
            ("setScopedValueCache", &[cache]) => self.store_root(thread::SCOPED_VALUE_CACHE, cache),
            ("onSpinWait", []) => self.effect(Op::Pause, &[]),
            // Nothing listens to these, and nothing looks for bindings on the stack.
            ("ensureMaterializedForStackWalk", _) => NodeId::ABSENT,
            (name, _) if name.starts_with("notifyJvmti") => NodeId::ABSENT,
            _ => return None,
        })
    }

    /// The record is taken afresh for each access, since a virtual thread changes its carrier.
    fn root(&mut self, offset: i32) -> (Access, [NodeId; 2]) {
        let record = self.append(Op::ThreadState, &[], Stamp::of_cell(Cell::I64));
        (Access::at(offset, Cell::Address, Location::Any), [record, NodeId::ABSENT])
    }

    fn load_root(&mut self, offset: i32, stamp: Stamp) -> NodeId {
        let (access, address) = self.root(offset);
        self.load(access, address, stamp)
    }

    fn store_root(&mut self, offset: i32, value: NodeId) -> NodeId {
        let (access, address) = self.root(offset);
        self.store(access, address, value);
        NodeId::ABSENT
    }
}

//! Compiled code from request to removal. What to compile is the controller's business, and how is the compilers'.

mod arena;
mod cached;
pub mod call_sites;
mod code;
mod compilation;
pub(crate) mod direct_calls;
mod journal;
mod offload;
mod queue;
mod sampling;
mod sweep;
mod tiers;
mod view;

use std::io;
use std::sync::atomic::AtomicU32;

use cortado_api::abi::Target;
use cortado_api::{
    CompileRequest, Compiler, Constraints, Controller, Event, Level, MathFunction, MethodRef, ObjectConstant,
    Offloader, Policy,
};
use cortado_heap::low_memory;
use parking_lot::Mutex;

pub(crate) use self::arena::Arena;
use self::code::CodeCache;
pub(crate) use self::code::Installed;
use self::offload::{Leases, Resting};
use self::queue::Queue;
pub(crate) use self::tiers::Tiers;
use crate::execution::{JavaFrame, entry};
use crate::objects::RootCell;
use crate::{Method, vm};

/// The room for profiles and object constants.
const DATA_BYTES: usize = 96 << 20;

type Plugins = (Option<Box<dyn Compiler>>, Option<Box<dyn Compiler>>, Box<dyn Controller>, Option<Box<dyn Offloader>>);

pub(crate) struct Jit {
    baseline: Option<Box<dyn Compiler>>,
    optimiser: Option<Box<dyn Compiler>>,
    offloader: Option<Box<dyn Offloader>>,
    resting: Resting,
    leases: Leases,
    highest_level: Level,
    controller: Mutex<Box<dyn Controller>>,
    policy: Policy,
    target: Target,
    code: CodeCache,
    data: Arena,
    queue: Queue,
    /// The compilations that the code cache has refused since it was last swept.
    lacking_room: Mutex<Vec<CompileRequest>>,
    /// How often classes have been redefined. A compilation that sees this change is dropped.
    redefinitions: AtomicU32,
    /// The constants of compilations under way, which keep their objects alive.
    compiler_constants: Mutex<hashbrown::HashSet<ObjectConstant>>,
    /// The cell of [`Self::placeholder`].
    placeholder: ObjectConstant,
}

impl Jit {
    pub fn new(
        (baseline, optimiser, controller, offloader): Plugins,
        highest_level: Level,
        perf_map: bool,
        collector: Constraints,
        class_table: u32,
    ) -> io::Result<Self> {
        let data = Arena::new(low_memory::reserve(DATA_BYTES)?, DATA_BYTES, size_of::<usize>());
        let table = [&entry::stub_addresses()[..], &MathFunction::ALL.map(|it| it.native() as usize)].concat();
        let stubs = data.allocate(size_of_val(&table[..])).expect("the arena is empty");
        // SAFETY: the memory has just been allocated with this size.
        unsafe { (stubs as *mut usize).copy_from_nonoverlapping(table.as_ptr(), table.len()) };
        Ok(Self {
            baseline,
            optimiser,
            offloader,
            resting: Resting::default(),
            leases: Leases::default(),
            highest_level,
            policy: controller.policy(),
            controller: Mutex::new(controller),
            target: Target {
                stubs: stubs as u32,
                class_table,
                reference_shift: cortado_heap::reference_shift(),
                collector,
            },
            code: CodeCache::new(perf_map)?,
            placeholder: ObjectConstant(data.allocate(size_of::<usize>()).expect("the arena is empty") as u32),
            data,
            queue: Queue::default(),
            lacking_room: Mutex::default(),
            redefinitions: AtomicU32::new(0),
            compiler_constants: Mutex::default(),
        })
    }

    /// The addresses and conventions that all code is compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    pub fn is_enabled(&self) -> bool {
        self.baseline.is_some()
    }

    /// The heat at which a method may get baseline code; `u32::MAX` for never.
    pub fn baseline_threshold(&self) -> u32 {
        if self.is_enabled() { self.policy.baseline_threshold } else { u32::MAX }
    }

    pub fn code_usage(&self) -> cortado_api::HeapUsage {
        self.code.arena.usage()
    }

    /// The code that contains `address`.
    #[inline]
    pub fn code_at(&self, address: usize) -> Option<&'static Installed> {
        self.code.find(address)
    }

    /// Tells the controller, and queues what it plans. Returns whether it planned anything.
    fn report(&self, event: Event) -> bool {
        if self.optimiser.is_none() {
            return false;
        }
        // SAFETY: the controller is told to forget a method before its class is freed.
        let names = |method: MethodRef| unsafe { Method::from_ref(method) }.full_name();
        let (mut controller, mut plans) = (self.controller.lock(), Vec::new());
        controller.observe(event, &mut plans, &vm().diagnostics, &names);
        // Still under the lock, so that a method's unloading cannot come between the plan and the queue.
        plans.iter().for_each(|&plan| self.queue.add(plan));
        !plans.is_empty()
    }

    /// A constant for a compilation that will be dropped. It is a mirror, so it need not be a root.
    fn placeholder(&self) -> ObjectConstant {
        constant_cell(self.placeholder).set(Some(crate::Class::object().mirror_obj()));
        self.placeholder
    }
}

/// `package.Class.method (File.java:line)`.
fn place(at: JavaFrame) -> String {
    format!("{}.{} ({})", at.method.class(), at.method.name, source_line(at))
}

/// The place of a method's start, or of one of its loops.
fn entry_place(method: &'static Method, loop_entry: Option<u32>) -> String {
    let kind = if loop_entry.is_some() { "the loop in " } else { "" };
    format!("{kind}{}", place(JavaFrame { method, bci: loop_entry.unwrap_or(0) }))
}

/// `File.java:line`.
fn source_line(JavaFrame { method, bci }: JavaFrame) -> String {
    let file = method.version().source_file().unwrap_or("Unknown Source");
    let line = method.line_at(bci).map(|line| format!(":{line}")).unwrap_or_default();
    format!("{file}{line}")
}

pub(crate) fn constant_cell<'a>(constant: ObjectConstant) -> &'a RootCell {
    // SAFETY: a constant is the address of a cell in the data arena, which is never unmapped.
    unsafe { &*(constant.0 as usize as *const RootCell) }
}

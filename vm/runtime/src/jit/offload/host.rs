//! The running thread as the offloader sees it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cortado_api::journal::Happening;
use cortado_api::{
    Assumption, ClassId, Host, Kept, Lease, LiveField, LiveHeap, MethodRef, ObjectConstant, Solitude, VmView,
};
use cortado_classfile::Kind;
use hashbrown::HashSet;

use super::leases::Terms;
use super::linking;
use crate::classes::lookup;
use crate::execution::{JavaFrame, SharedFrame};
use crate::jit::view::{Findings, View, has_member};
use crate::jit::{Jit, constant_cell, source_line};
use crate::{Class, Handle, Method, Mutator, Obj, threads, vm};

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Loop(JavaFrame),
    /// The terminal operation.
    Stream(&'static Method),
}

pub(super) struct ThreadHost<'a> {
    jit: &'a Jit,
    t: &'a mut Mutator,
    frame: SharedFrame,
    subject: Subject,
    view: View<'a>,
    kept: Vec<Handle>,
    start: Instant,
    /// The instructions that it has tried to link.
    linked: HashSet<(MethodRef, u32)>,
}

impl Subject {
    fn method(self) -> &'static Method {
        let (Self::Loop(JavaFrame { method, .. }) | Self::Stream(method)) = self;
        method
    }
}

impl ThreadHost<'_> {
    /// Serves one call of the offloader about `frame`, which is the thread's innermost.
    pub fn serve<R>(
        jit: &Jit,
        t: &mut Mutator,
        frame: SharedFrame,
        subject: Subject,
        call: impl FnOnce(&mut dyn Host) -> R,
    ) -> R {
        t.scoped(|t| {
            let view = View::new(jit, t.thread(), subject.method()).for_kernels();
            let mut host = ThreadHost {
                jit,
                t,
                frame,
                subject,
                view,
                kept: Vec::new(),
                start: Instant::now(),
                linked: HashSet::new(),
            };
            let result = call(&mut host);
            host.view.release_constants(&[]);
            result
        })
    }

    fn object(&self, address: u64) -> Obj<'_> {
        // SAFETY: the offloader passes only objects that it has had from this host since the last safepoint.
        unsafe { Obj::from_bits(address) }.expect("the offloader passed null for an object")
    }
}

impl LiveHeap for ThreadHost<'_> {
    fn class_of(&self, object: u64) -> ClassId {
        self.view.note(self.object(object).class()).id
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        Class::by_id(class).is_subtype_of(Class::by_id(other))
    }

    fn describe(&self, class: ClassId) -> (&str, Option<ClassId>) {
        let class = Class::by_id(class);
        (&class.name, class.superclass.map(|parent| parent.id))
    }

    fn length(&self, object: u64) -> Option<u32> {
        Some(self.object(object)).filter(|object| object.class().is_array()).map(|array| array.length() as u32)
    }

    fn read(&self, object: u64, offset: u32, kind: Kind) -> Option<u64> {
        let (object, offset) = (self.object(object), offset as usize);
        has_member(object, offset, kind).then(|| object.load(offset, kind))
    }

    fn fields(&self, object: u64) -> Vec<LiveField<'_>> {
        let object = self.object(object);
        let fields = object.class().ancestry().flat_map(Class::fields).filter(|field| !field.is_static());
        fields
            .map(|it| LiveField { name: it.name, descriptor: it.descriptor, value: object.load(it.offset, it.kind) })
            .collect()
    }

    fn address_of(&self, constant: ObjectConstant) -> u64 {
        Obj::to_bits(constant_cell(constant).get(self.t))
    }

    fn find_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodRef> {
        let class = Class::by_id(class);
        let mut supertypes = class.ancestry().chain(class.all_interfaces.iter().copied());
        let declared = supertypes.find_map(|supertype| supertype.declared_method(name, descriptor))?;
        lookup::select(class, declared).ok().map(Method::as_ref)
    }
}

impl Host for ThreadHost<'_> {
    fn view(&self) -> &dyn VmView {
        &self.view
    }

    fn place(&self) -> String {
        source_line(match self.subject {
            Subject::Loop(header) => header,
            Subject::Stream(method) => (self.t.frames().flat_map(|frame| frame.activations()))
                .find(|caller| !caller.method.class().loader.is_jdk)
                .unwrap_or(JavaFrame { method, bci: 0 }),
        })
    }

    fn values(&self) -> Vec<u64> {
        let mut values = Vec::new();
        match self.subject {
            Subject::Loop(at) => {
                values.extend((0..at.method.bytecode().max_locals).map(|it| self.frame.get(it.into())))
            }
            Subject::Stream(method) => method.signature().each_argument(|_, slot| values.push(self.frame.get(slot))),
        }
        values
    }

    fn set_locals(&mut self, locals: &[u64]) {
        assert_eq!(locals.len(), self.subject.method().bytecode().max_locals.into());
        locals.iter().enumerate().for_each(|(slot, &bits)| self.frame.set(slot, bits));
    }

    fn keep(&mut self, object: u64) -> Kept {
        self.kept.push(self.t.handle(self.object(object)));
        Kept(self.kept.len() - 1)
    }

    fn address(&self, kept: Kept) -> u64 {
        self.kept[kept.0].obj(self.t).address() as u64
    }

    fn blocking(&mut self, body: &mut dyn FnMut()) {
        self.t.blocking(body);
    }

    fn pinning(&mut self, objects: &[u64], body: &mut dyn FnMut()) {
        objects.iter().for_each(|&object| self.t.pin(self.object(object)));
        self.t.blocking(body);
        objects.iter().rev().for_each(|&object| self.t.unpin(self.object(object)));
    }

    fn link_ahead(&mut self) -> bool {
        let mut requests = self.view.to_link.take();
        requests.retain(|&(method, bci)| self.linked.insert((method.as_ref(), bci)));
        requests.iter().for_each(|(method, _)| _ = self.t.handle(method.version().keeper()));
        requests.into_iter().filter(|&(method, bci)| linking::link_ahead(self.t, JavaFrame { method, bci })).count() > 0
    }

    fn stop_request(&self) -> &'static AtomicBool {
        &threads::STOP_REQUESTED
    }

    fn alone(&self) -> Option<Box<dyn Solitude>> {
        Some(Box::new(self.t.try_stop_others()?))
    }

    fn busy_threads(&self) -> usize {
        let is_busy = |thread: &&crate::Thread| {
            thread.running.load(Relaxed) && !thread.is_compiler.load(Relaxed) && !std::ptr::eq(*thread, self.t.thread())
        };
        threads::all_threads().into_iter().filter(is_busy).count()
    }

    fn lease(&mut self, assumptions: &[Assumption], constants: &[ObjectConstant]) -> Lease {
        let mut constants = constants.to_vec();
        constants.sort_unstable();
        constants.dedup();
        self.view.release_constants(&constants);
        let is_current = !self.view.is_outdated();
        let Findings { versions, code_owners, .. } = self.view.findings();
        let code_owners = is_current.then_some(code_owners);
        self.jit.leases.grant(Terms { assumptions: assumptions.to_vec(), constants, versions, code_owners })
    }

    fn renew(&mut self, lease: Lease) -> bool {
        self.jit.leases.renew(self.t, lease)
    }

    fn end_lease(&mut self, lease: Lease) {
        self.jit.end_lease(lease);
    }

    fn record_run(&mut self, on_device: bool) {
        if let Some(journal) = &vm().diagnostics.journal {
            journal.record(self.start.elapsed(), Happening::Kernel { place: self.place(), on_device });
        }
        match on_device {
            true => _ = vm().stats.gpu_sites.lock().insert(self.place()),
            false => vm().stats.loops_on_cores.add(1),
        }
    }
}

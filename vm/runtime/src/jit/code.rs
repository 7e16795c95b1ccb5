//! The code cache, and the record of each piece of code in it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use cortado_api::{
    Assumption, ClassId, CompileRequest, CompiledCode, DirectCall, FrameState, Level, NullCheck, ObjectConstant,
    OptimisedSite, Root, Site,
};
use cortado_heap::low_memory;
use parking_lot::Mutex;

use crate::continuations::Layouts;
use crate::jit::arena::Arena;
use crate::jit::view::Findings;
use crate::jit::{constant_cell, direct_calls};
use crate::objects::{RootCell, new_array};
use crate::{Class, Method, Mutator, Throws, Version};

const CACHE_BYTES: usize = 256 << 20;
/// Code starts at multiples of this, and the index has an entry for each.
const GRANULE: usize = 128;

pub(crate) struct Installed {
    pub start: usize,
    pub size: usize,
    pub method: &'static Method,
    pub request: CompileRequest,
    sites: Box<[Site]>,
    /// The `return_offset` of each site, apart, so that a search touches few cache lines.
    site_offsets: Box<[u32]>,
    states: Box<[FrameState]>,
    entries: Box<[(u32, u32)]>,
    null_checks: Box<[NullCheck]>,
    pub(super) direct_calls: Box<[DirectCall]>,
    pub(super) assumptions: Box<[Assumption]>,
    pub(super) constants: Box<[ObjectConstant]>,
    /// The versions of classes that the code names and that can be unloaded.
    pub(super) versions: Box<[&'static Version]>,
    /// The classes whose code may be part of this.
    pub(super) inlines_from: Box<[ClassId]>,
    /// How often baseline code has left for the interpreter at an instruction that could now be compiled.
    pub(super) exits: AtomicU32,
    /// The pool indices and call sites that were unresolved when the code was compiled.
    pub(super) unresolved: Box<[Unresolved]>,
    /// Nothing enters the code any more.
    pub(super) retired: AtomicBool,
    /// An assumption has failed, and the frames are about to be deoptimised.
    pub(super) condemned: AtomicBool,
    /// Every frame has been deoptimised.
    pub(super) invalid: AtomicBool,
    /// An array of the constants and classes, which each frozen frame of the code holds. While it lives, the code stays.
    pub keeper: RootCell,
    pub layouts: OnceLock<Box<Layouts>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unresolved {
    Entry(u16),
    CallSite { bci: u32 },
}

impl Installed {
    #[inline]
    pub fn site_at(&self, return_address: usize) -> &Site {
        let offset = (return_address - self.start) as u32;
        let index = self.site_offsets.binary_search(&offset);
        &self.sites[index.unwrap_or_else(|_| panic!("the code of {} has no site at {offset:#x}", self.method))]
    }

    /// Gives the code a keeper, which lasts while the current thread has a frame of the code.
    #[inline]
    pub fn ensure_keeper(&self, t: &mut Mutator) -> Throws<()> {
        if self.keeper.untracked().is_some() { Ok(()) } else { self.make_keeper(t) }
    }

    #[cold]
    fn make_keeper(&self, t: &mut Mutator) -> Throws<()> {
        static PUBLISHING: Mutex<()> = Mutex::new(());
        let class = Class::object().array_class(t)?;
        let keeper = new_array(t, class, (self.constants.len() + self.versions.len()) as i32)?.obj(t);
        let constants = self.constants.iter().map(|&constant| constant_cell(constant).get(t));
        let kept = constants.chain(self.versions.iter().map(|version| Some(version.keeper())));
        kept.enumerate().for_each(|(index, object)| keeper.set_element(index, object));
        let _one_at_a_time = PUBLISHING.lock();
        self.keeper.set(self.keeper.get(t).or(Some(keeper)));
        Ok(())
    }

    /// The frames of a site, innermost first.
    pub fn states_of(&'static self, site: &OptimisedSite) -> impl Iterator<Item = &'static FrameState> + use<> {
        let state = |index: u32| &self.states[index as usize];
        std::iter::successors(Some(state(site.state)), move |inner| inner.caller.map(state))
    }

    /// Where baseline code can be entered at `bci`.
    pub fn entry_at(&self, bci: u32) -> Option<usize> {
        let index = self.entries.binary_search_by_key(&bci, |entry| entry.0).ok()?;
        Some(self.start + self.entries[index].1 as usize)
    }

    /// Where to go on after the instruction at this address has faulted in the null page.
    pub fn failed_null_check(&self, address: usize) -> Option<usize> {
        let offset = (address - self.start) as u32;
        let check = self.null_checks.iter().find(|check| (check.start..check.end).contains(&offset))?;
        Some(self.start + check.failed as usize)
    }

    /// Whether optimised code is that of `method`, or has a site in an inlined copy of it.
    pub fn contains(&self, method: &Method) -> bool {
        self.request.method == method.as_ref() || self.states.iter().any(|state| state.method == method.as_ref())
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Relaxed)
    }

    #[inline]
    pub fn is_invalid(&self) -> bool {
        self.invalid.load(Relaxed)
    }

    pub fn condemn(&self) {
        self.condemned.store(true, Relaxed);
    }

    /// Visits what a running frame of the code keeps alive.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&mut Root)) {
        self.constants.iter().for_each(|&constant| constant_cell(constant).visit(visit));
        self.versions.iter().for_each(|version| version.keeper_cell().visit(visit));
        self.keeper.visit(visit);
    }
}

pub(super) struct CodeCache {
    pub arena: Arena,
    /// The code in each granule.
    index: &'static [AtomicPtr<Installed>],
    pub all: Mutex<Vec<&'static Installed>>,
    perf_map: Option<File>,
}

impl CodeCache {
    pub fn new(perf_map: bool) -> io::Result<Self> {
        let granules = CACHE_BYTES / GRANULE;
        let index = low_memory::reserve(granules * size_of::<usize>())?;
        Ok(Self {
            arena: Arena::new(low_memory::reserve_executable(CACHE_BYTES)?, CACHE_BYTES, GRANULE),
            // SAFETY: the memory is zeroed, of this size, and never unmapped.
            index: unsafe { std::slice::from_raw_parts(index as *const _, granules) },
            all: Mutex::default(),
            perf_map: perf_map.then(|| File::create(format!("/tmp/perf-{}.map", std::process::id()))).transpose()?,
        })
    }

    #[inline]
    pub fn find(&self, address: usize) -> Option<&'static Installed> {
        let entry = self.index.get(address.wrapping_sub(self.arena.range.start) / GRANULE)?;
        // SAFETY: an entry is cleared before its code is freed.
        unsafe { entry.load(Acquire).as_ref() }
    }

    /// Room for the code, and for a return address just past its last instruction.
    fn footprint(size: usize) -> usize {
        size + 1
    }

    fn set_index(&self, code: &Installed, value: *const Installed) {
        let entries = &self.index[(code.start - self.arena.range.start) / GRANULE..];
        entries[..Self::footprint(code.size).div_ceil(GRANULE)]
            .iter()
            .for_each(|entry| entry.store(value.cast_mut(), Release));
    }

    /// Copies code in. `None` if the cache is full.
    pub fn add(
        &self,
        method: &'static Method,
        request: CompileRequest,
        code: CompiledCode,
        Findings { versions, code_owners, unresolved }: Findings,
    ) -> Option<&'static Installed> {
        let size = code.bytes.len();
        let start = self.arena.allocate(Self::footprint(size))?;
        // SAFETY: the arena has just handed out this memory, and no thread is running in it.
        unsafe { std::ptr::copy_nonoverlapping(code.bytes.as_ptr(), start as *mut u8, size) };
        let installed = &*Box::leak(Box::new(Installed {
            start,
            size,
            method,
            request,
            site_offsets: code.sites.iter().map(|site| site.return_offset).collect(),
            sites: code.sites.into(),
            states: code.states.into(),
            entries: code.entries.into(),
            null_checks: code.null_checks.into(),
            direct_calls: code.direct_calls.into(),
            assumptions: code.assumptions.into(),
            constants: code.constants.into(),
            versions: versions.into(),
            inlines_from: if request.level > Level::Baseline { code_owners.into() } else { Box::default() },
            exits: AtomicU32::new(0),
            unresolved: unresolved.into(),
            retired: AtomicBool::new(false),
            condemned: AtomicBool::new(false),
            invalid: AtomicBool::new(false),
            keeper: RootCell::new(),
            layouts: OnceLock::new(),
        }));
        self.set_index(installed, installed);
        direct_calls::link(installed);
        self.all.lock().push(installed);
        if let Some(mut map) = self.perf_map.as_ref() {
            let name = format!("{}.{}", method.class(), method.name).replace(char::is_control, "?");
            let line = format!("{start:x} {size:x} {name} [{}]\n", request.level.name());
            // The map is only an aid to profiling.
            _ = map.write_all(line.as_bytes());
        }
        Some(installed)
    }

    /// # Safety
    /// The code must have been taken out of `all`, and nothing else may refer to it.
    pub unsafe fn free(&self, code: &'static Installed) {
        direct_calls::unlink(code);
        self.set_index(code, std::ptr::null());
        self.arena.release(code.start, Self::footprint(code.size));
        // SAFETY: `add` made the box, and the caller vouches that this is the last reference.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(code).cast_mut()) });
    }
}

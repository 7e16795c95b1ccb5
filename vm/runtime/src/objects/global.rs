//! Handles that outlive a call and may cross threads.

use std::collections::BTreeMap;

use cortado_api::Root;
use parking_lot::Mutex;

use crate::objects::RootCell;
use crate::{Handle, Mutator, Obj};

const CHUNK: usize = 256;

struct Pool {
    /// By address.
    chunks: BTreeMap<usize, &'static [RootCell; CHUNK]>,
    free: Vec<&'static RootCell>,
}

/// The strong pool and the weak one.
static POOLS: [Mutex<Pool>; 2] = [const { Mutex::new(Pool { chunks: BTreeMap::new(), free: Vec::new() }) }; 2];

/// A root that lasts until it is released.
#[derive(Clone, Copy)]
pub struct Global {
    cell: &'static RootCell,
    weak: bool,
}

impl Global {
    pub fn new(object: Obj<'_>) -> Self {
        Self::take(object, false)
    }

    /// A root that is cleared once its object is otherwise unreachable.
    pub fn weak(object: Obj<'_>) -> Self {
        Self::take(object, true)
    }

    fn take(object: Obj<'_>, weak: bool) -> Self {
        let mut pool = POOLS[usize::from(weak)].lock();
        let cell = pool.free.pop().unwrap_or_else(|| {
            let chunk = &*Box::leak(Box::new([const { RootCell::new() }; CHUNK]));
            pool.chunks.insert(chunk.as_ptr() as usize, chunk);
            pool.free.extend(&chunk[1..]);
            &chunk[0]
        });
        cell.set(Some(object));
        Self { cell, weak }
    }

    /// The global that `handle` belongs to, if it is one.
    pub fn find(handle: Handle) -> Option<Self> {
        let address = Handle::into_raw(Some(handle)) as usize;
        [false, true].into_iter().find_map(|weak| {
            let pool = POOLS[usize::from(weak)].lock();
            let (start, chunk) = pool.chunks.range(..=address).next_back()?;
            let cell = chunk.get((address - start) / size_of::<RootCell>())?;
            Some(Self { cell, weak })
        })
    }

    pub fn is_weak(self) -> bool {
        self.weak
    }

    pub fn handle(self) -> Handle {
        self.cell.handle()
    }

    pub fn get(self, t: &Mutator) -> Option<Obj<'_>> {
        self.cell.get(t)
    }

    pub fn release(self, _running: &Mutator) {
        self.cell.set(None);
        POOLS[usize::from(self.weak)].lock().free.push(self.cell);
    }
}

pub(crate) fn visit_globals(weak: bool, visit: &mut dyn FnMut(&mut Root)) {
    let pool = POOLS[usize::from(weak)].lock();
    let cells = pool.chunks.values().copied().flatten();
    cells.filter(|cell| cell.untracked().is_some()).for_each(|cell| cell.visit(visit));
}

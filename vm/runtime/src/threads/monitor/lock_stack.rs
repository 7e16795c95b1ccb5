//! The objects that a thread has locked. Machine code pushes and pops them too, as `ThreadState` describes.

use cortado_api::abi::REENTERED;

use crate::Mutator;

impl Mutator {
    /// The lock stack, oldest first.
    #[inline]
    pub(crate) fn locks(&self) -> &mut [usize] {
        let memory = &mut self.local().lock_memory[1..];
        let depth = (self.state().lock_top - memory.as_ptr() as usize) / size_of::<usize>();
        &mut memory[..depth]
    }

    /// Makes the lock stack `depth` entries deep, with room for one more.
    #[inline]
    pub(crate) fn set_lock_depth(&self, depth: usize) {
        let memory = &mut self.local().lock_memory;
        if memory.len() < depth + 2 {
            memory.resize(2 * (depth + 2), 0);
        }
        self.state().lock_top = &raw const memory[1 + depth] as usize;
        self.state().lock_end = memory.as_ptr_range().end as usize;
    }

    /// Marks each entry of the lock stack whose object an older entry holds.
    pub(crate) fn restore_lock_marks(&self) {
        if self.locks().len() > 1 {
            let mut held = hashbrown::HashSet::new();
            self.locks().iter_mut().filter(|entry| !held.insert(**entry)).for_each(|entry| *entry |= REENTERED);
        }
    }
}

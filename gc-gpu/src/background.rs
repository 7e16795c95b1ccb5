//! Keeps the mirror up to date while the program runs, so that little is left to copy in a pause.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};

use cortado_heap::CardTable;
use parking_lot::{Mutex, MutexGuard};

use crate::mirror::Mirror;

#[derive(Default)]
pub struct State {
    pub mirror: Option<Mirror>,
    /// The changes to copy, and the part of the heap in which to look for them.
    chore: Option<(CardTable, Range<usize>)>,
}

#[derive(Default)]
pub struct Background {
    state: Arc<Mutex<State>>,
    thread: Option<Thread>,
}

impl Background {
    /// Waits for the stretch that is being copied, and calls off the rest.
    pub fn stop(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.chore = None;
        state
    }

    pub fn start(&mut self, changes: CardTable, extent: Range<usize>) {
        self.state.lock().chore = Some((changes, extent));
        if self.thread.is_none() {
            let state = Arc::downgrade(&self.state);
            // Without a thread, the copying is done in the pauses.
            let spawned = thread::Builder::new().name("gc-mirror".into()).spawn(move || serve(&state));
            self.thread = spawned.ok().map(|handle| handle.thread().clone());
        }
        self.thread.iter().for_each(Thread::unpark);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        drop(self.stop());
        self.state = Arc::default();
        self.thread.iter().for_each(Thread::unpark);
    }
}

fn serve(state: &Weak<Mutex<State>>) {
    while let Some(shared) = state.upgrade() {
        let mut guard = shared.lock();
        while let State { mirror: Some(mirror), chore: Some((changes, range)) } = &mut *guard
            && range.start < range.end
        {
            // The next pause starts a new mirror, or finds out why it cannot.
            if mirror.refresh(*changes, range).is_err() {
                guard.mirror = None;
            }
            MutexGuard::bump(&mut guard);
        }
        drop(guard);
        drop(shared);
        thread::park();
    }
}

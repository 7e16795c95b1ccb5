//! What a thread is to do at its next poll, or when it comes back from a native method: `Thread.stop` and
//! `Thread.suspend`, which old releases still have, and the error for a fault in optimised code.

use std::sync::atomic::Ordering::SeqCst;

use crate::objects::RootCell;
use crate::threads::StoppedWorld;
use crate::{Mutator, Obj, Thread, Throws, exceptions};

#[derive(Clone, Copy)]
pub enum Order<'t> {
    Throw(Obj<'t>),
    Suspend,
    Resume,
}

#[derive(Default)]
pub(crate) struct Orders {
    is_suspended: bool,
    has_faulted: bool,
    pub exception: RootCell,
}

impl StoppedWorld {
    /// False if the thread has not attached yet, or has ended.
    pub fn give(&self, thread: &'static Thread, order: Order<'_>) -> bool {
        let Some(target) = self.mutator_of(thread) else { return false };
        match order {
            Order::Throw(exception) => target.local().orders.exception.set(Some(exception)),
            Order::Suspend => target.local().orders.is_suspended = true,
            Order::Resume => target.local().orders.is_suspended = false,
        }
        thread.stack_limit().store(usize::MAX, SeqCst);
        thread.wakeup.unpark();
        true
    }
}

impl Mutator {
    /// Optimised code has skipped an access of a mapped file beyond its end.
    pub(crate) fn owe_access_error(&self) {
        self.local().orders.has_faulted = true;
        self.thread().stack_limit().store(usize::MAX, SeqCst);
    }

    /// Waits while the thread is suspended, and then throws what it has been told to.
    #[inline]
    pub(crate) fn obey(&mut self) -> Throws<()> {
        let Orders { is_suspended, has_faulted, exception } = &self.local().orders;
        if *is_suspended || *has_faulted || exception.untracked().is_some() { self.obey_slowly() } else { Ok(()) }
    }

    #[cold]
    fn obey_slowly(&mut self) -> Throws<()> {
        let thread = self.thread();
        while self.local().orders.is_suspended {
            self.blocking(|| thread.wakeup.park(None));
        }
        if std::mem::take(&mut self.local().orders.has_faulted) {
            return Err(exceptions::failed_access(self));
        }
        let thrown = self.local().orders.exception.get(self).map(|exception| self.throw(exception));
        self.local().orders.exception.set(None);
        thrown.map_or(Ok(()), Err)
    }
}

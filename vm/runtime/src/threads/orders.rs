//! `Thread.stop` and `Thread.suspend`, which old releases still have. A thread obeys at its next poll, or when it
//! comes back from a native method.

use std::sync::atomic::Ordering::SeqCst;

use crate::objects::RootCell;
use crate::threads::StoppedWorld;
use crate::{Mutator, Obj, Thread, Throws};

#[derive(Clone, Copy)]
pub enum Order<'t> {
    Throw(Obj<'t>),
    Suspend,
    Resume,
}

#[derive(Default)]
pub(crate) struct Orders {
    is_suspended: bool,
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
    /// Waits while the thread is suspended, and then throws what it has been told to.
    #[inline]
    pub(crate) fn obey(&mut self) -> Throws<()> {
        let Orders { is_suspended, exception } = &self.local().orders;
        if *is_suspended || exception.untracked().is_some() { self.obey_slowly() } else { Ok(()) }
    }

    #[cold]
    fn obey_slowly(&mut self) -> Throws<()> {
        let thread = self.thread();
        while self.local().orders.is_suspended {
            self.blocking(|| thread.wakeup.park(None));
        }
        let thrown = self.local().orders.exception.get(self).map(|exception| self.throw(exception));
        self.local().orders.exception.set(None);
        thrown.map_or(Ok(()), Err)
    }
}

//! A permit that one thread waits for.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Parker {
    permit: Mutex<bool>,
    granted: Condvar,
}

impl Parker {
    /// Takes the permit, waiting for it until `deadline`. Call it inside [`Mutator::blocking`](crate::Mutator).
    pub fn park(&self, deadline: Option<Instant>) {
        let mut permit = self.permit.lock();
        match deadline {
            Some(deadline) => _ = self.granted.wait_while_until(&mut permit, |permit| !*permit, deadline),
            None => self.granted.wait_while(&mut permit, |permit| !*permit),
        }
        *permit = false;
    }

    /// Takes the permit if it is there.
    pub fn try_park(&self) -> bool {
        std::mem::take(&mut self.permit.lock())
    }

    pub fn unpark(&self) {
        *self.permit.lock() = true;
        self.granted.notify_one();
    }
}

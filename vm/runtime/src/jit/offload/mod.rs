//! Offering loops and parallel streams to the offloader. Whatever it leaves undone, the frame goes on to do itself.

mod host;
mod leases;
mod linking;
mod loops;
mod streams;

use std::sync::atomic::Ordering::Relaxed;

use cortado_api::VmView;

pub(super) use self::leases::Leases;
pub(super) use self::loops::{Loop, Resting};
use crate::jit::Jit;
use crate::jit::view::View;
use crate::{ClassRef, Mutator};

/// The JDK's tools count too, such as the compiler that runs a source file, though the application's loader has them.
fn is_of_jdk(class: ClassRef) -> bool {
    class.loader.is_jdk || class.module.name().is_some_and(|name| name.starts_with("jdk."))
}

impl Jit {
    /// Marks the methods of a newly linked class that the offloader wants to hear of from their first call.
    pub fn prepare_for_offload(&self, t: &Mutator, class: ClassRef) {
        let Some(offloader) = &self.offloader else { return };
        let is_stream = class.loader.is_boot() && class.name.starts_with("java/util/stream/");
        if !is_stream && (is_of_jdk(class) || !offloader.is_eager()) {
            return;
        }
        for method in class.methods().iter().filter(|method| method.has_code()) {
            let view = View::new(self, t.thread(), method);
            if is_stream && offloader.watches(&view.method(method.as_ref())) {
                method.tiers().is_watched.store(true, Relaxed);
            } else if self.loops_of(&view, method).is_empty() {
                continue;
            }
            method.body().heat.store(u32::MAX, Relaxed);
        }
    }
}

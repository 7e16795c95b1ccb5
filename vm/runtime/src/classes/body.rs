//! What a method needs only once it is called. Most methods of most classes never are.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use cortado_classfile::{Code, Kind};

use crate::Method;
use crate::classes::Signature;
use crate::classes::pool::CallSite;
use crate::continuations::Layouts;
use crate::execution::ReferenceMaps;
use crate::jit::Tiers;

pub(crate) struct Body {
    /// Empty in a native or abstract method.
    code: Code,
    signature: Signature,
    /// The `invokedynamic` instructions, by ascending bci.
    pub call_sites: &'static [CallSite],
    /// Interpreted entries and loop turns since the controller last declined to compile the method.
    pub heat: AtomicU32,
    pub interpreted_calls: AtomicU32,
    pub tiers: OnceLock<Box<Tiers>>,
    pub reference_maps: OnceLock<Box<ReferenceMaps>>,
    pub layouts: OnceLock<Box<Layouts>>,
    /// The body from before its subroutines were inlined, which some thread may still be reading.
    original: Option<LazyBody>,
}

/// Null, or a box that only `drop` frees.
#[derive(Default)]
pub(super) struct LazyBody(AtomicPtr<Body>);

impl LazyBody {
    #[inline]
    fn get(&self) -> Option<&Body> {
        // SAFETY: a box that is taken out of here goes into its successor, and so lasts as long.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Takes the place of `earlier`, unless another thread has done so first.
    fn replace(&self, earlier: Option<&Body>, mut body: Box<Body>) {
        let earlier = earlier.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut();
        body.original = (!earlier.is_null()).then(|| LazyBody(earlier.into()));
        let body = Box::into_raw(body);
        if self.0.compare_exchange(earlier, body, AcqRel, Acquire).is_err() {
            // SAFETY: the box was not published, and the winner owns `earlier`.
            std::mem::forget(unsafe { Box::from_raw(body) }.original.take());
        }
    }
}

impl Drop for LazyBody {
    fn drop(&mut self) {
        if !self.0.get_mut().is_null() {
            // SAFETY: `replace` made the box.
            drop(unsafe { Box::from_raw(*self.0.get_mut()) });
        }
    }
}

impl Method {
    #[inline]
    pub(crate) fn body(&self) -> &Body {
        self.body.get().unwrap_or_else(|| self.first_body())
    }

    #[cold]
    fn first_body(&self) -> &Body {
        self.body.replace(None, self.body_with(self.version().file().code(self.declaration()).unwrap_or_default()));
        self.body.get().expect("this thread or another has set it")
    }

    fn body_with(&self, code: Code) -> Box<Body> {
        let mut signature = Signature::new(self.descriptor, !self.is_static());
        if self.linker.is_some() {
            signature.arguments = std::iter::repeat_n(Kind::Reference, usize::from(self.last_argument) + 1).collect();
        }
        Box::new(Body {
            code,
            signature,
            call_sites: self.version().call_sites_of(self.index),
            heat: AtomicU32::new(0),
            interpreted_calls: AtomicU32::new(0),
            tiers: OnceLock::new(),
            reference_maps: OnceLock::new(),
            layouts: OnceLock::new(),
            original: None,
        })
    }

    /// Replaces the code of a method that has not run yet. Only the first replacement counts.
    pub(super) fn rewrite(&self, code: Code) {
        let earlier = self.body();
        if earlier.original.is_none() {
            self.body.replace(Some(earlier), self.body_with(code));
        }
    }

    /// The code that runs. A native or abstract method has none.
    #[inline]
    pub fn code(&self) -> Option<&Code> {
        self.has_code().then(|| self.bytecode())
    }

    /// The code of a method that has a Java frame.
    #[inline]
    pub(crate) fn bytecode(&self) -> &Code {
        &self.body().code
    }

    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.body().signature
    }

    /// What the compilers have made of the method, if it has ever been warm.
    #[inline]
    pub(crate) fn existing_tiers(&self) -> Option<&Tiers> {
        self.body.get()?.tiers.get().map(Box::as_ref)
    }

    pub(crate) fn has_been_interpreted(&self) -> bool {
        self.body.get().is_some_and(|body| body.interpreted_calls.load(Relaxed) > 0)
    }

    pub fn line_at(&self, bci: u32) -> Option<u16> {
        self.code()?.line_at(bci)
    }
}

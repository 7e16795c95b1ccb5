//! The order in which soft, weak, final and phantom references are settled, for any kind of trace.

use cortado_api::Mutators;
use cortado_heap::layout::{REFERENT, SOFT_TIMESTAMP};
use cortado_heap::{ObjRef, ReferenceStrength, ShapeKind, Slot};

/// A trace that has been given its strong roots.
pub trait Trace {
    /// Where `object` will be when the trace ends, if it has been reached or is not being collected.
    fn survivor(&self, object: ObjRef) -> Option<ObjRef>;

    /// Makes what `slot` points to survive, and the slot follow it, by the time [`Self::close`] returns.
    fn keep(&mut self, slot: &Slot);

    /// Traces all that is strongly reachable so far. Returns the references whose referents it left alone.
    fn close(&mut self) -> Vec<ObjRef>;
}

pub fn referent<'a>(reference: ObjRef) -> &'a Slot {
    // SAFETY: a trace returns only `Reference` objects.
    unsafe { reference.slot(REFERENT) }
}

fn timestamp(soft_reference: ObjRef) -> i64 {
    // SAFETY: soft references have this field, and the VM is stopped.
    unsafe { soft_reference.at::<i64>(SOFT_TIMESTAMP).read() }
}

/// Finishes `trace`, and returns the references to enqueue.
/// `free` is how much room the heap has for softly reachable objects; with `None`, none of them is kept.
pub fn settle(trace: &mut impl Trace, mutators: &dyn Mutators, free: Option<usize>) -> Vec<ObjRef> {
    let holds_on = |reference, strength| match strength {
        ReferenceStrength::Soft => {
            free.is_some_and(|free| !mutators.soft_reference_expired(timestamp(reference), free))
        }
        ReferenceStrength::Final => mutators.was_enqueued(reference),
        ReferenceStrength::Weak | ReferenceStrength::Phantom => false,
    };
    let (mut weak, mut finals, mut phantom, mut dead) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    loop {
        let mut kept_more = false;
        for reference in trace.close() {
            let ShapeKind::Reference(strength) = reference.shape().kind else { continue };
            match strength {
                _ if holds_on(reference, strength) => {
                    trace.keep(referent(reference));
                    kept_more = true;
                }
                ReferenceStrength::Soft | ReferenceStrength::Weak => weak.push(reference),
                ReferenceStrength::Final => finals.push(reference),
                ReferenceStrength::Phantom => phantom.push(reference),
            }
        }
        if kept_more {
            continue;
        }
        clear_dead(trace, weak.drain(..), &mut dead);
        if finals.is_empty() {
            break;
        }
        // All are judged before any is revived, because finalizable objects may point to each other.
        dead.extend(finals.iter().filter(|&&reference| !has_survivor(trace, reference)));
        finals.drain(..).for_each(|reference| trace.keep(referent(reference)));
    }
    clear_dead(trace, phantom.into_iter(), &mut dead);
    let found_late = trace.close();
    debug_assert!(found_late.is_empty(), "keeping survivors reaches nothing new");
    dead
}

fn has_survivor(trace: &impl Trace, reference: ObjRef) -> bool {
    referent(reference).load().is_some_and(|object| trace.survivor(object).is_some())
}

fn clear_dead(trace: &mut impl Trace, references: impl Iterator<Item = ObjRef>, dead: &mut Vec<ObjRef>) {
    for reference in references {
        if has_survivor(trace, reference) {
            trace.keep(referent(reference));
        } else {
            referent(reference).store(None);
            dead.push(reference);
        }
    }
}

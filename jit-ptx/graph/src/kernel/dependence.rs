//! Whether one iteration of a launch may write what another reads or writes.

use cortado_api::Refusal;
use hashbrown::HashMap;

use super::bounds::{gcd, multiples_within};
use super::interpreter::Sighting;
use super::not_now;
use super::survey::Touch;
use crate::ir::Location;
use crate::passes::AliasClass;

/// The accesses to one object are compared in pairs, so there may not be too many.
const MAX_ACCESSES: usize = 1024;

pub(super) fn check(touches: &[Touch], count: u64) -> Result<(), Refusal> {
    let mut classes: HashMap<AliasClass, Vec<&Touch>> = HashMap::new();
    for touch in touches {
        classes.entry(AliasClass::of(touch.access)).or_default().push(touch);
    }
    for touches in classes.values().filter(|touches| touches.iter().any(|touch| touch.writes)) {
        let mut sightings: Vec<(&Sighting, &Touch)> = Vec::new();
        for &touch in touches {
            let Some(objects) = &touch.objects else {
                return not_now(format!("{} accesses unknown objects", touch.place));
            };
            sightings.extend(objects.sightings.iter().map(|sighting| (sighting, touch)));
        }
        sightings.sort_by_key(|(sighting, _)| sighting.object);
        for group in sightings.chunk_by(|a, b| a.0.object == b.0.object) {
            for &store in group.iter().filter(|(_, touch)| touch.writes) {
                if let Some((_, other)) =
                    group.iter().find(|&&other| group.len() > MAX_ACCESSES || may_meet(store, other, count))
                {
                    let verb = if other.writes { "writes" } else { "reads" };
                    return not_now(format!("{} may write what {} {verb} in another turn", store.1.place, other.place));
                }
            }
        }
    }
    Ok(())
}

/// Whether two accesses to one object may reach one cell from different iterations.
fn may_meet((first, a): (&Sighting, &Touch), (second, b): (&Sighting, &Touch), count: u64) -> bool {
    if first.iterations == second.iterations && first.iterations.0 == first.iterations.1 {
        return false;
    } else if a.access.location != Location::Element {
        return true;
    }
    let (a, b) = (a.index, b.index);
    let (own, other) = (a.during(first.iterations), b.during(second.iterations));
    let (modulus, offset) = (gcd(a.modulus, b.modulus), b.residue - a.residue);
    let grain = gcd(gcd(a.stride, b.stride), modulus);
    if own.1 < other.0 || other.1 < own.0 || grain != 0 && offset % grain != 0 {
        return false;
    } else if a.stride != b.stride || a.stride == 0 {
        return true;
    }
    // They meet if `stride * distance` is the difference of their rests, for a distance other than zero.
    let (low, high) = multiples_within(a.stride, (b.rest.0 - a.rest.1, b.rest.1 - a.rest.0));
    let furthest = i128::from(count) - 1;
    let period = if modulus != 0 && offset % modulus == 0 { modulus / grain } else { 1 };
    let (low, high) = multiples_within(period, (low.max(-furthest), high.min(furthest)));
    low <= high && (low, high) != (0, 0)
}

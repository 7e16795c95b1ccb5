//! Object layout and the mechanisms that collectors share. Knows no threads and no class files.
//!
//! The heap starts at a low address, so a compressed reference is an address shifted right, with no base to add.
//! Objects hold 32-bit [`Slot`]s; frames, registers and handles hold full addresses, with zero for null.

mod cards;
pub mod layout;
pub mod low_memory;
mod marks;
mod object;
mod regions;
mod reservation;
mod shape;

pub use cards::{CARD_BYTES, CardTable};
pub use marks::{MarkBits, mark_bit};
pub use object::{ObjRef, Slot, reference_shift, set_reference_shift};
pub use regions::{REGION_BYTES, Region, RegionKind, RegionMap};
pub use reservation::{
    HEAP_START, MAX_HEAP, address_space_for_heap, address_space_limit, free_address_space, release, reserve_heap,
};
pub use shape::{ClassId, ReferenceStrength, Shape, ShapeKind, shapes};

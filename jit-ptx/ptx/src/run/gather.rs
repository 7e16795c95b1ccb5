//! Finds the objects that a kernel can reach, and puts the cells that it accesses in the image.
//!
//! No collection may run meanwhile. Other threads may store: a kernel then sees either value, as a thread would.

use std::ops::Range;

use cortado_api::ClassId;
use cortado_graph::ir::Cell;
use cortado_graph::kernel::Extent;
use cortado_heap::{ObjRef, ShapeKind, Slot, layout};
use hashbrown::{HashMap, HashSet};

use super::image::Image;
use crate::footprint::{Cells, Footprint, Use};

/// Cells of one object that a kernel may write.
pub struct Target {
    /// Its address when it was gathered.
    pub object: usize,
    /// In the object.
    pub offset: usize,
    /// In the image.
    pub bytes: Range<usize>,
    pub cell_size: usize,
}

pub struct Gathering<'a> {
    footprint: &'a Footprint,
    is_subtype: &'a dyn Fn(ClassId, ClassId) -> bool,
    extents: &'a [Extent],
    image: &'a mut Image,
    places: HashMap<ObjRef, usize>,
    /// The objects that each variable can hold, and those of them that are still to be looked at.
    held: HashSet<(ObjRef, usize)>,
    work: Vec<(ObjRef, usize, usize)>,
    /// By their offset in the image, the arrays that are copied, and the cells that are targets.
    copied: HashSet<usize>,
    targeted: HashSet<usize>,
    /// References are read once, since a second read might find an object that has no copy. By offset in the image.
    followed: HashMap<usize, Range<usize>>,
    referents: Vec<(ObjRef, usize)>,
    targets: Vec<Target>,
}

/// Where the cells are, if the object has them. It need not: the kernel may test its class first.
fn extent(object: ObjRef, cells: Cells) -> Option<Range<usize>> {
    let shape = object.shape();
    let elements = |shift: u8| layout::ARRAY_ELEMENTS..layout::ARRAY_ELEMENTS + (object.length() << shift);
    match (cells, shape.kind) {
        (Cells::Elements { cell: cell @ Cell::Compressed }, ShapeKind::ReferenceArray) => Some(elements(cell.shift())),
        (Cells::Elements { cell }, ShapeKind::PrimitiveArray { element_shift }) => {
            (cell != Cell::Compressed && cell.shift() == element_shift).then(|| elements(element_shift))
        }
        (Cells::Elements { .. }, _) | (_, ShapeKind::PrimitiveArray { .. } | ShapeKind::ReferenceArray) => None,
        (Cells::Field { offset, cell }, _) => {
            let bytes = offset as usize..offset as usize + (1 << cell.shift());
            let is_slot = |offset: usize| object.has_slot(shape, object.at(offset & !(size_of::<Slot>() - 1)));
            let is_alike = [bytes.start, bytes.end - 1].map(is_slot) == [cell == Cell::Compressed; 2];
            (bytes.end <= object.size_with(shape) && is_alike).then_some(bytes)
        }
    }
}

impl<'a> Gathering<'a> {
    pub fn new(
        footprint: &'a Footprint,
        is_subtype: &'a dyn Fn(ClassId, ClassId) -> bool,
        extents: &'a [Extent],
        image: &'a mut Image,
    ) -> Self {
        image.begin();
        Self {
            footprint,
            is_subtype,
            extents,
            image,
            places: HashMap::new(),
            held: HashSet::new(),
            work: Vec::new(),
            copied: HashSet::new(),
            targeted: HashSet::new(),
            followed: HashMap::new(),
            referents: Vec::new(),
            targets: Vec::new(),
        }
    }

    /// Notes that a variable holds an object, and gives the reference that the device knows it by.
    pub fn root(&mut self, object: Option<ObjRef>, variable: usize) -> u32 {
        object.map_or(0, |object| {
            let place = self.place(object);
            self.hold(object, place, variable);
            reference_to(place)
        })
    }

    pub fn finish(mut self) -> Vec<Target> {
        let mut next = 0;
        // In the order of discovery, so that the objects of an array stay neighbours.
        while let Some(&(object, place, variable)) = self.work.get(next) {
            self.footprint.uses[variable].iter().for_each(|&usage| self.apply(object, place, usage));
            next += 1;
        }
        self.targets
    }

    fn place(&mut self, object: ObjRef) -> usize {
        *self.places.entry(object).or_insert_with(|| {
            let place = self.image.place(object.address(), object.size());
            self.image.put(place, &(object.class().0 << layout::CLASS_SHIFT).to_le_bytes());
            if matches!(object.shape().kind, ShapeKind::PrimitiveArray { .. } | ShapeKind::ReferenceArray) {
                self.image.put(place + layout::ARRAY_LENGTH, &(object.length() as u32).to_le_bytes());
            }
            place
        })
    }

    fn hold(&mut self, object: ObjRef, place: usize, variable: usize) {
        if self.held.insert((object, variable)) {
            self.work.push((object, place, variable));
        }
    }

    fn apply(&mut self, object: ObjRef, place: usize, usage: Use) {
        match usage {
            Use::Flow(variable) => self.hold(object, place, variable),
            Use::TestClass => {
                let classes = self.footprint.tested_classes.iter().rev();
                let answers =
                    classes.fold(0, |bits, &class| bits << 1 | u32::from((self.is_subtype)(object.class(), class)));
                self.image.put(place + layout::HASH_OFFSET, &answers.to_le_bytes());
            }
            Use::Read(cells) | Use::Write(cells) => {
                let (Cells::Field { cell, .. } | Cells::Elements { cell }) = cells;
                let reached =
                    |all: Range<usize>| match self.extents.iter().find(|it| it.array == object.address() as u64) {
                        Some(Extent { elements, .. }) => {
                            all.start + (elements.start << cell.shift())
                                ..all.end.min(all.start + (elements.end << cell.shift()))
                        }
                        None => all,
                    };
                let Some(bytes) = extent(object, cells).map(reached).filter(|bytes| !bytes.is_empty()) else { return };
                let (offset, start) = (bytes.start, place + bytes.start);
                if matches!(cells, Cells::Field { .. }) || self.copied.insert(start) {
                    // SAFETY: `extent` found these bytes in the object, which no collection moves meanwhile.
                    self.image.put(start, unsafe { std::slice::from_raw_parts(object.at(offset), bytes.len()) });
                }
                if usage == Use::Write(cells) && self.targeted.insert(start << 2 | usize::from(cell.shift())) {
                    let (bytes, cell_size) = (start..start + bytes.len(), 1 << cell.shift());
                    self.targets.push(Target { object: object.address(), offset, bytes, cell_size });
                }
            }
            Use::Follow(cells, variable) => {
                for index in extent(object, cells).map_or(0..0, |bytes| self.follow(object, place, bytes)) {
                    let (referent, place) = self.referents[index];
                    self.hold(referent, place, variable);
                }
            }
        }
    }

    /// Copies the references in some bytes of an object, and gives where `referents` lists their objects.
    fn follow(&mut self, object: ObjRef, place: usize, bytes: Range<usize>) -> Range<usize> {
        let (first, start) = (self.referents.len(), place + bytes.start);
        if bytes.is_empty() {
            return 0..0;
        }
        if let Some(known) = self.followed.get(&start) {
            return known.clone();
        }
        for offset in bytes.step_by(size_of::<Slot>()) {
            // SAFETY: `extent` found references in these bytes.
            let referent = unsafe { object.slot(offset) }.load().map(|referent| (referent, self.place(referent)));
            self.image.put(place + offset, &referent.map_or(0, |(_, place)| reference_to(place)).to_le_bytes());
            self.referents.extend(referent);
        }
        self.followed.insert(start, first..self.referents.len());
        first..self.referents.len()
    }
}

/// Meaningless beyond the image's capacity, which is checked before a launch.
fn reference_to(place: usize) -> u32 {
    (place / layout::ALIGNMENT) as u32
}

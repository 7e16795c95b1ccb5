//! The device's copy of part of the heap, and the host's record of what that copy holds.
//!
//! The image outlives a launch. A page is sent again only if comparing it with the heap shows that it has changed, so
//! arrays stay on the device whatever the host does between kernels, and a collection can at worst cost a copy.

use std::ops::Range;
use std::sync::Arc;

use cortado_gpu::{Address, Buffer, Device, Error, Result};
use cortado_heap::layout;
use hashbrown::HashMap;

const PAGE: usize = 4096;
/// Arrays of a page or more start their elements at a multiple of this, so that a warp's loads need few transactions.
const LINE: usize = 128;
/// References have 32 bits.
const CAPACITY: usize = layout::ALIGNMENT << 32;
/// What the image may keep of earlier kernels, beyond twice the largest one's needs.
const SPARE: usize = 64 << 20;

#[derive(Default)]
pub struct Image {
    bytes: Vec<u8>,
    /// For each page, whether the device has what `bytes` has.
    is_current: Vec<bool>,
    /// The pages that the next kernel needs, perhaps several times each.
    wanted: Vec<usize>,
    /// Where the object at an address was put. That it is still the same object is only a guess.
    places: HashMap<usize, Range<usize>>,
    buffer: Option<Buffer>,
    needed: usize,
    most_needed: usize,
}

impl Image {
    /// Starts to gather the objects of a kernel.
    pub fn begin(&mut self) {
        self.most_needed = self.most_needed.max(std::mem::take(&mut self.needed));
        if self.bytes.len() > 2 * self.most_needed + SPARE {
            self.forget();
        }
        self.wanted.clear();
        // Null refers to a header that is all zero.
        let null = self.place(0, layout::ARRAY_ELEMENTS);
        self.put(null, &[0; layout::ARRAY_ELEMENTS]);
    }

    /// Drops every object, and keeps the memory.
    fn forget(&mut self) {
        self.bytes.clear();
        self.is_current.clear();
        self.places.clear();
        self.most_needed = 0;
    }

    /// The offset of an object. Call it once for each, as two calls count as two objects' needs.
    pub fn place(&mut self, address: usize, size: usize) -> usize {
        self.needed += size;
        if let Some(place) = self.places.get(&address).filter(|place| place.len() >= size) {
            return place.start;
        }
        let alignment = if size >= PAGE { LINE } else { layout::ALIGNMENT };
        let start = (self.bytes.len() + layout::ARRAY_ELEMENTS).next_multiple_of(alignment) - layout::ARRAY_ELEMENTS;
        self.bytes.resize(start + size, 0);
        // The device has not seen the new part of the last page.
        self.is_current.truncate(start / PAGE);
        self.is_current.resize(self.bytes.len().div_ceil(PAGE), false);
        self.places.insert(address, start..start + size);
        start
    }

    /// Says what the next kernel must find at an offset.
    pub fn put(&mut self, mut offset: usize, mut contents: &[u8]) {
        while !contents.is_empty() {
            let (part, rest) = contents.split_at(contents.len().min(PAGE - offset % PAGE));
            let (page, held) = (offset / PAGE, &mut self.bytes[offset..offset + part.len()]);
            if !self.is_current[page] || held != part {
                held.copy_from_slice(part);
                self.is_current[page] = false;
            }
            if self.wanted.last() != Some(&page) {
                self.wanted.push(page);
            }
            (offset, contents) = (offset + part.len(), rest);
        }
    }

    /// Sends the device what it lacks, and gives the address of its copy.
    pub fn upload(&mut self, device: &Arc<dyn Device>) -> Result<Address> {
        if self.bytes.len() > CAPACITY {
            return Err(Error::OutOfMemory);
        }
        let size = self.bytes.len() as u64;
        let buffer = match self.buffer.take().filter(|buffer| buffer.size() >= size) {
            Some(buffer) => buffer,
            None => {
                self.is_current.fill(false);
                Buffer::new(device, size + size / 2).or_else(|_| Buffer::new(device, size))?
            }
        };
        let buffer = self.buffer.insert(buffer);
        self.wanted.retain(|&page| !self.is_current[page]);
        self.wanted.sort_unstable();
        for run in self.wanted.chunk_by(|&a, &b| b <= a + 1) {
            let pages = run[0]..run[run.len() - 1] + 1;
            let bytes = pages.start * PAGE..self.bytes.len().min(pages.end * PAGE);
            buffer.upload(bytes.start as u64, &self.bytes[bytes])?;
            self.is_current[pages].fill(true);
        }
        Ok(buffer.address())
    }

    /// Notes that the device may have changed these bytes, and that the host will not learn how.
    pub fn spoil(&mut self, bytes: Range<usize>) {
        self.is_current[bytes.start / PAGE..bytes.end.div_ceil(PAGE)].fill(false);
    }

    /// Takes over what the device has at an offset, and reports each cell that differs, by its start in `now`.
    pub fn accept(&mut self, offset: usize, now: &[u8], cell_size: usize, mut changed: impl FnMut(usize, &[u8])) {
        let before = &mut self.bytes[offset..offset + now.len()];
        match cell_size {
            1 => differences::<1>(before, now, &mut changed),
            2 => differences::<2>(before, now, &mut changed),
            4 => differences::<4>(before, now, &mut changed),
            _ => differences::<8>(before, now, &mut changed),
        }
        before.copy_from_slice(now);
    }
}

fn differences<const CELL: usize>(before: &[u8], now: &[u8], changed: &mut impl FnMut(usize, &[u8])) {
    let cells = before.as_chunks::<CELL>().0.iter().zip(now.as_chunks::<CELL>().0).enumerate();
    cells.filter(|(_, (before, now))| before != now).for_each(|(index, (_, now))| changed(index * CELL, now));
}

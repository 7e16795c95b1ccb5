//! One turn of the device at a trace: the host's side of `mark.ptx`.
//!
//! A turn changes nothing on the host until all its results have arrived, so one that fails is simply not taken.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cortado_gc::{Census, Pending, StoppedHeap, Turn};
use cortado_gpu::{Argument, Buffer, Device, Error, Kernel, Launch, PTX_HEADER, Result};
use cortado_heap::layout::*;
use cortado_heap::{HEAP_START, ObjRef, REGION_BYTES, Slot, reference_shift};

use crate::shapes::{Kind, SHAPE_BYTES, Shapes};

const THREADS_PER_BLOCK: u32 = 256;
/// More blocks would only make the barrier between levels slower.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 4;
/// The CPU scans about this many objects in the time that any level takes the device: a barrier and a chain of loads.
const PAYING_ENTRIES: usize = 4096;
/// What levels lack of that adds up, and what they have over makes up for it. Past this, the CPU gets the frontier.
/// So a launch takes a time in proportion to the objects that it marks, which also keeps it from a display's watchdog.
const LARGEST_SHORTFALL: usize = 32 * PAYING_ENTRIES;
/// The bits of the roots are uploaded in pieces of this many bytes.
const MARKS_PIECE: usize = 16 << 10;
/// Queues start with an entry for so many bytes of heap. They grow if they overflow.
const HEAP_BYTES_PER_ENTRY: usize = 256;

const ENTRY_BYTES: usize = size_of::<u64>();
const COUNT_SHIFT: usize = 33;
const ADDRESS_MASK: usize = (1 << COUNT_SHIFT) - 1;

/// Offsets in the control block. It starts with the lengths of three levels' queues.
mod control {
    pub const ARRIVALS: usize = 12;
    pub const DISCOVERED: usize = 16;
    pub const LEVELS: usize = 20;
    pub const OBJECT_TOTAL: usize = 24;
    pub const BYTES: usize = 32;
}

fn source() -> String {
    let constants = [
        ("$PAYING_ENTRIES", PAYING_ENTRIES),
        ("$LARGEST_SHORTFALL", LARGEST_SHORTFALL),
        ("$COUNT_SHIFT", COUNT_SHIFT),
        ("$ADDRESS_MASK", ADDRESS_MASK),
        ("$CLASS_SHIFT", CLASS_SHIFT as usize),
        ("$REGION_SHIFT", REGION_BYTES.ilog2() as usize),
        ("$SHAPE_BYTES", SHAPE_BYTES),
        ("$KIND_PLAIN", Kind::Plain as usize),
        ("$KIND_OBJECTS", Kind::Objects as usize),
        ("$KIND_REFERENCE", Kind::Reference as usize),
        ("$KIND_MIRROR", Kind::Mirror as usize),
        ("$ARRAY_LENGTH", ARRAY_LENGTH),
        ("$ARRAY_ELEMENTS", ARRAY_ELEMENTS),
        ("$MIRROR_SIZE", MIRROR_SIZE),
        ("$MIRROR_REFERENCES", MIRROR_REFERENCES),
        ("$REFERENT", REFERENT),
        ("$ARRIVALS", control::ARRIVALS),
        ("$DISCOVERED", control::DISCOVERED),
        ("$LEVELS", control::LEVELS),
        ("$OBJECT_TOTAL", control::OBJECT_TOTAL),
    ];
    let template = format!("{PTX_HEADER}{}", include_str!("mark.ptx"));
    constants.iter().fold(template, |text, (name, value)| text.replace(name, &value.to_string()))
}

/// What the device has done in one collection.
#[derive(Default)]
pub struct Account {
    pub upload: Duration,
    pub mark: Duration,
    pub download: Duration,
    pub objects: u64,
    pub turns: usize,
    pub overflows: usize,
}

pub struct Tracer {
    device: Arc<dyn Device>,
    kernel: Kernel,
    launch: Launch,
    /// The entries that each queue has room for.
    capacity: usize,
    /// Kept between turns, because the driver is slow to allocate and to free.
    scratch: Option<Scratch>,
    /// Receives the mark bits.
    staging: Vec<u8>,
}

/// The device memory of one launch.
struct Scratch {
    marks: Buffer,
    live: Buffer,
    queues: Buffer,
    control: Buffer,
}

/// The control block after a launch.
struct Ending {
    /// Which of the two queues has the frontier.
    queue: usize,
    frontier: usize,
    discovered: usize,
    objects: u64,
}

impl Tracer {
    pub fn new(device: &Arc<dyn Device>) -> Result<Self> {
        let (kernel, facts) = (device.load(&source(), "mark")?, device.facts());
        let resident = device.resident_blocks(kernel, THREADS_PER_BLOCK)?;
        // Blocks wait for each other, so there can be several only if all run at once.
        let launch = match resident.min(facts.multiprocessors * BLOCKS_PER_MULTIPROCESSOR) {
            blocks @ 2.. if facts.cooperative => Launch::cooperative(blocks, THREADS_PER_BLOCK),
            _ => Launch::linear(1, THREADS_PER_BLOCK),
        };
        Ok(Self { device: Arc::clone(device), kernel, launch, capacity: 0, scratch: None, staging: Vec::new() })
    }

    pub fn turn(
        &mut self,
        heap: StoppedHeap<'_>,
        (mirror, shapes): (&Buffer, &Shapes),
        frontier: &[Pending],
        account: &mut Account,
    ) -> Result<Turn> {
        // SAFETY: the CPU's trace waits for this turn, and the kernel marks only what slots point to.
        let marks = unsafe { heap.marks().bytes(heap.extent()) };
        let regions = heap.extent().len() / REGION_BYTES;
        let wanted = frontier.len().max(heap.used_bytes() / HEAP_BYTES_PER_ENTRY);
        self.capacity = self.capacity.max(wanted.next_power_of_two());
        let is_first = account.turns == 0;
        loop {
            let scratch = timed(&mut account.upload, || self.prepare(marks, regions, frontier, is_first))?;
            let ending = timed(&mut account.mark, || self.run(&scratch, mirror, shapes))?;
            let needed = ending.frontier.max(ending.discovered);
            if needed > self.capacity {
                self.capacity = 2 * needed;
                account.overflows += 1;
                continue;
            }
            let turn = timed(&mut account.download, || self.collect(&scratch, &ending, marks, regions))?;
            account.objects += ending.objects;
            account.turns += 1;
            self.scratch = Some(scratch);
            return Ok(turn);
        }
    }

    /// Frees what it holds on the device.
    pub fn release(&mut self) {
        self.scratch = None;
    }

    fn take_scratch(&mut self, mark_bytes: usize, regions: usize) -> Result<Scratch> {
        // The kernel counts entries in 32 bits, with room to run past the end.
        i32::try_from(self.capacity).map_err(|_| Error::OutOfMemory)?;
        let queue_bytes = self.queue_offset(3);
        let fits = |it: &Scratch| it.marks.size() >= mark_bytes as u64 && it.queues.size() == queue_bytes;
        if let Some(scratch) = self.scratch.take().filter(fits) {
            return Ok(scratch);
        }
        let room_to_grow = |bytes: usize| Buffer::new(&self.device, 2 * bytes as u64);
        Ok(Scratch {
            marks: room_to_grow(mark_bytes)?,
            live: room_to_grow(regions * ENTRY_BYTES)?,
            queues: Buffer::new(&self.device, queue_bytes)?,
            control: Buffer::new(&self.device, control::BYTES as u64)?,
        })
    }

    fn prepare(&mut self, marks: &[u8], regions: usize, frontier: &[Pending], is_first: bool) -> Result<Scratch> {
        let scratch = self.take_scratch(marks.len(), regions)?;
        scratch.live.fill(0, scratch.live.size(), 0)?;
        scratch.control.fill(0, scratch.control.size(), 0)?;
        if is_first {
            upload_root_marks(&scratch.marks, marks, frontier)?;
        } else {
            scratch.marks.upload(0, marks)?;
        }
        let entries: Vec<_> = frontier.iter().map(|&pending| encode(pending).to_le_bytes()).collect();
        scratch.queues.upload(0, entries.as_flattened())?;
        scratch.control.upload(0, &(frontier.len() as u32).to_le_bytes())?;
        self.device.synchronize()?;
        Ok(scratch)
    }

    fn run(&self, scratch: &Scratch, mirror: &Buffer, shapes: &Shapes) -> Result<Ending> {
        let before = |buffer: &Buffer, bytes: usize| Argument::U64(buffer.address().0.wrapping_sub(bytes as u64));
        let arguments = [
            before(mirror, HEAP_START),
            before(&scratch.marks, HEAP_START / ALIGNMENT / 8),
            before(&scratch.live, HEAP_START / REGION_BYTES * ENTRY_BYTES),
            (&shapes.entries).into(),
            (&shapes.offsets).into(),
            (&scratch.queues).into(),
            (&scratch.control).into(),
            Argument::U32(self.capacity as u32),
            Argument::U32(reference_shift()),
        ];
        self.device.launch(self.kernel, self.launch, &arguments)?;
        let mut block = [[0; 4]; control::BYTES / 4];
        scratch.control.download(0, block.as_flattened_mut())?;
        let word = |offset: usize| u32::from_le_bytes(block[offset / 4]) as usize;
        let levels = word(control::LEVELS);
        Ok(Ending {
            queue: levels % 2,
            frontier: word(levels % 3 * 4),
            discovered: word(control::DISCOVERED),
            objects: (word(control::OBJECT_TOTAL) | word(control::OBJECT_TOTAL + 4) << 32) as u64,
        })
    }

    fn collect(&mut self, scratch: &Scratch, ending: &Ending, marks: &mut [u8], regions: usize) -> Result<Turn> {
        let frontier = download_words(&scratch.queues, self.queue_offset(ending.queue), ending.frontier)?;
        let discovered = download_words(&scratch.queues, self.queue_offset(2), ending.discovered)?;
        let live_bytes = download_words(&scratch.live, 0, regions)?;
        self.staging.resize(marks.len(), 0);
        scratch.marks.download(0, &mut self.staging)?;
        marks.copy_from_slice(&self.staging);
        // SAFETY: the kernel made the entries from a mirror that is up to date, and discovers only whole objects.
        let (frontier, discovered) = unsafe {
            let frontier = frontier.into_iter().map(|entry| decode(entry)).collect();
            (frontier, discovered.into_iter().map(|entry| ObjRef::new(address_of(entry))).collect())
        };
        Ok(Turn { frontier, discovered, census: Census { live_bytes, objects: ending.objects } })
    }

    fn queue_offset(&self, queue: usize) -> u64 {
        (queue * self.capacity * ENTRY_BYTES) as u64
    }
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let (started, result) = (Instant::now(), work());
    *total += started.elapsed();
    result
}

/// Copies `marks` where only the objects of `frontier` are marked.
fn upload_root_marks(to: &Buffer, marks: &[u8], frontier: &[Pending]) -> Result<()> {
    to.fill(0, marks.len() as u64, 0)?;
    let piece = |&root| (address_of(encode(root)) - HEAP_START) / ALIGNMENT / 8 / MARKS_PIECE * MARKS_PIECE;
    let starts: BTreeSet<_> = frontier.iter().map(piece).collect();
    starts
        .into_iter()
        .try_for_each(|start| to.upload(start as u64, &marks[start..marks.len().min(start + MARKS_PIECE)]))
}

fn download_words(buffer: &Buffer, offset: u64, count: usize) -> Result<Vec<usize>> {
    let mut words = vec![[0; ENTRY_BYTES]; count];
    buffer.download(offset, words.as_flattened_mut())?;
    Ok(words.into_iter().map(usize::from_le_bytes).collect())
}

fn encode(pending: Pending) -> usize {
    match pending {
        Pending::Object(object) => object.address() / size_of::<Slot>(),
        Pending::Slots(slots) => (slots.as_ptr() as usize / size_of::<Slot>()) | slots.len() << COUNT_SHIFT,
    }
}

fn address_of(entry: usize) -> usize {
    (entry & ADDRESS_MASK) * size_of::<Slot>()
}

/// # Safety
/// The entry must stand for an object, or for slots of one.
unsafe fn decode(entry: usize) -> Pending {
    // SAFETY: the caller vouches for the address and the count.
    unsafe {
        match entry >> COUNT_SHIFT {
            0 => Pending::Object(ObjRef::new(address_of(entry))),
            count => Pending::Slots(std::slice::from_raw_parts(address_of(entry) as *const Slot, count)),
        }
    }
}

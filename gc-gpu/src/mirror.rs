//! The device's copy of the old space. It is valid for classes, lengths and references, and for nothing else.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cortado_gpu::{Buffer, Device, Kernel, Launch, PTX_HEADER, Result};
use cortado_heap::{CARD_BYTES, CardTable, HEAP_START};

/// How much of the heap is brought up to date in one go.
pub const STRETCH: usize = 4 << 20;
/// So many changed cards in a row get a copy of their own. Shorter runs are packed, and spread by a kernel.
const LONG_RUN: usize = 128;
const WORD: usize = size_of::<u64>();

pub struct Mirror {
    device: Arc<dyn Device>,
    scatter: Kernel,
    heap: Buffer,
    /// Room for the cards of a stretch, and for their places.
    packed_cards: Buffer,
    packed_places: Buffer,
    staging: Vec<u8>,
}

impl Mirror {
    pub fn load_kernel(device: &dyn Device) -> Result<Kernel> {
        device.load(&format!("{PTX_HEADER}{}", include_str!("scatter.ptx")), "scatter")
    }

    /// An empty mirror for the first `bytes` of the heap.
    pub fn new(device: &Arc<dyn Device>, scatter: Kernel, bytes: usize) -> Result<Self> {
        Ok(Self {
            device: Arc::clone(device),
            scatter,
            heap: Buffer::new(device, bytes as u64)?,
            packed_cards: Buffer::new(device, STRETCH as u64)?,
            packed_places: Buffer::new(device, (STRETCH / CARD_BYTES * WORD) as u64)?,
            staging: Vec::new(),
        })
    }

    pub fn buffer(&self) -> &Buffer {
        &self.heap
    }

    /// Copies the changed cards of the first stretch of `range`, and takes that stretch off it. Returns their size.
    ///
    /// The program may be running: what it stores meanwhile dirties a card, and so is copied again later.
    /// After an error the mirror has missed changes, and must be dropped.
    pub fn refresh(&mut self, changes: CardTable, range: &mut Range<usize>) -> Result<usize> {
        let stretch = range.start..range.end.min(range.start + STRETCH);
        range.start = stretch.end;
        let (mut changed, mut scattered) = (Vec::new(), Vec::new());
        changes.take_dirty(stretch, &mut changed);
        for run in changed.chunk_by(|left, right| left + CARD_BYTES == *right) {
            if run.len() < LONG_RUN {
                scattered.extend(run);
            } else {
                self.heap.upload(place(run[0]), gather(run, &mut self.staging))?;
            }
        }
        if !scattered.is_empty() {
            let places: Vec<u8> = scattered.iter().flat_map(|&card| place(card).to_le_bytes()).collect();
            self.packed_places.upload(0, &places)?;
            self.packed_cards.upload(0, gather(&scattered, &mut self.staging))?;
            let arguments = [&self.heap, &self.packed_places, &self.packed_cards].map(Into::into);
            self.device.launch(
                self.scatter,
                Launch::linear(scattered.len() as u32, (CARD_BYTES / WORD) as u32),
                &arguments,
            )?;
        }
        Ok(changed.len() * CARD_BYTES)
    }
}

fn place(card: usize) -> u64 {
    (card - HEAP_START) as u64
}

fn gather<'a>(cards: &[usize], staging: &'a mut Vec<u8>) -> &'a [u8] {
    staging.resize(staging.len().max(cards.len() * CARD_BYTES), 0);
    for (&card, copy) in cards.iter().zip(staging.as_chunks_mut::<CARD_BYTES>().0) {
        // SAFETY: the card is in the heap, which stays mapped. Java threads may write to it, hence the atomics.
        let words = unsafe { &*(card as *const [AtomicU64; CARD_BYTES / WORD]) };
        for (word, bytes) in words.iter().zip(copy.as_chunks_mut().0) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
    }
    &staging[..cards.len() * CARD_BYTES]
}

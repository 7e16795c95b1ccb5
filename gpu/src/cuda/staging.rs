//! Copies through a ring of pinned chunks, so that the processor fills or empties one while the link moves another.
//!
//! Pinning the caller's own memory would save that step, but then the collector could not move it meanwhile.

use std::collections::VecDeque;
use std::slice;

use cudarc::driver::result::{self, event};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream};

use crate::{Address, Result};

const CHUNK_BYTES: usize = 2 << 20;
const CHUNKS: usize = 8;

#[derive(Clone, Copy)]
struct Chunk {
    memory: *mut u8,
    /// Recorded after each transfer of this chunk.
    transferred: CUevent,
}

/// Its chunks live as long as the context, which must be current in every call.
pub struct Staging {
    stream: CUstream,
    /// The one that was used longest ago comes first.
    chunks: VecDeque<Chunk>,
}

impl Chunk {
    fn new() -> Result<Chunk> {
        // SAFETY: no flags ask for plain pinned memory, of the size that is then zeroed.
        let memory = unsafe {
            let memory = result::malloc_host(CHUNK_BYTES, 0)?.cast::<u8>();
            memory.write_bytes(0, CHUNK_BYTES);
            memory
        };
        Ok(Chunk { memory, transferred: event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING)? })
    }

    /// The first `length` bytes, once the device is done with them.
    fn settled(&mut self, length: usize) -> Result<&mut [u8]> {
        // SAFETY: `new` made the event and initialised the memory, and after the event no transfer is using that.
        unsafe {
            event::synchronize(self.transferred)?;
            Ok(&mut slice::from_raw_parts_mut(self.memory, CHUNK_BYTES)[..length])
        }
    }
}

impl Staging {
    pub fn new(stream: CUstream) -> Result<Staging> {
        Ok(Staging { stream, chunks: (0..CHUNKS).map(|_| Chunk::new()).collect::<Result<_>>()? })
    }

    fn next_chunk(&mut self) -> Chunk {
        self.chunks.rotate_left(1);
        self.chunks[CHUNKS - 1]
    }

    pub fn upload(&mut self, to: Address, from: &[u8]) -> Result<()> {
        for (piece, address) in from.chunks(CHUNK_BYTES).zip((to.0..).step_by(CHUNK_BYTES)) {
            let mut chunk = self.next_chunk();
            let staged = chunk.settled(piece.len())?;
            staged.copy_from_slice(piece);
            // SAFETY: the chunk is pinned, and the event keeps the host off it until the transfer is done.
            unsafe {
                result::memcpy_htod_async(address, staged, self.stream)?;
                event::record(chunk.transferred, self.stream)?;
            }
        }
        Ok(())
    }

    pub fn download(&mut self, from: Address, to: &mut [u8]) -> Result<()> {
        let finish = |(mut chunk, piece): (Chunk, &mut [u8])| {
            chunk.settled(piece.len()).map(|staged| piece.copy_from_slice(staged))
        };
        let mut under_way = VecDeque::new();
        for (piece, address) in to.chunks_mut(CHUNK_BYTES).zip((from.0..).step_by(CHUNK_BYTES)) {
            if under_way.len() == CHUNKS {
                under_way.pop_front().map(finish).transpose()?;
            }
            let mut chunk = self.next_chunk();
            let staged = chunk.settled(piece.len())?;
            // SAFETY: the chunk is pinned, and `finish` waits for the event before it reads the chunk.
            unsafe {
                result::memcpy_dtoh_async(staged, address, self.stream)?;
                event::record(chunk.transferred, self.stream)?;
            }
            under_way.push_back((chunk, piece));
        }
        under_way.into_iter().try_for_each(finish)
    }
}

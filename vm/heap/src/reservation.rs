//! The heap's address range, and the memory of its side tables.

use std::io;
use std::ops::Range;

use crate::{low_memory, set_reference_shift, shapes};

/// The address of the heap's first byte.
pub const HEAP_START: usize = low_memory::END;
/// No compressed reference names this address or a higher one.
pub(crate) const ADDRESS_LIMIT: usize = 1 << 35;
/// The largest heap that compressed references can cover.
pub const MAX_HEAP: usize = ADDRESS_LIMIT - HEAP_START;
/// The largest heap whose references need no shift.
const MAX_UNSHIFTED_HEAP: usize = (1 << 32) - HEAP_START;

/// About what the VM maps beside the heap: its tables, the code cache, the JDK's image and the first threads.
const BESIDE_THE_HEAP: usize = 900 << 20;

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// The bytes that `ulimit -v` allows.
pub fn address_space_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is a place for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// Under `ulimit -v`, the bytes that the process may still map.
pub fn free_address_space() -> Option<usize> {
    let limit = address_space_limit()?;
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').next()?.parse().ok()?;
    Some(limit.saturating_sub(pages * PAGE))
}

/// Under `ulimit -v`, what a heap may take of its own accord: half of what the rest of the VM will leave.
pub fn address_space_for_heap() -> usize {
    free_address_space().map_or(usize::MAX, |free| free.saturating_sub(BESIDE_THE_HEAP) / 2)
}

/// Reserves the process's one heap and sets the reference shift.
///
/// The range has `required` bytes, and up to `spare` more where that costs no larger shift.
pub fn reserve_heap(required: usize, spare: usize) -> io::Result<Range<usize>> {
    if required > MAX_HEAP {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("a heap is limited to {} GB", MAX_HEAP >> 30)));
    }
    // The JDK's own code does not survive every failure to map.
    if let Some(short @ 1..) = free_address_space().map(|free| (required + BESIDE_THE_HEAP).saturating_sub(free)) {
        let reason = format!("`ulimit -v` is {} MB too low", short.div_ceil(1 << 20));
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, reason));
    }
    let (shift, limit) = if required <= MAX_UNSHIFTED_HEAP { (0, MAX_UNSHIFTED_HEAP) } else { (3, MAX_HEAP) };
    let spare = spare.min(address_space_for_heap().saturating_sub(required));
    let bytes = (required + spare).next_multiple_of(HUGE_PAGE).min(limit);
    low_memory::map_at(HEAP_START, bytes, READ_WRITE)?;
    prefer_huge_pages(HEAP_START..HEAP_START + bytes);
    set_reference_shift(shift);
    shapes::Table::reserve()?;
    Ok(HEAP_START..HEAP_START + bytes)
}

/// Gives memory back to the system. It reads as zero afterwards.
///
/// # Safety
/// `range` must be whole pages of the heap that hold nothing live.
pub unsafe fn release(range: Range<usize>) -> io::Result<()> {
    // SAFETY: the caller vouches that the contents may be lost.
    let status = unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Maps zeroed memory for the life of the process, anywhere.
pub(crate) fn reserve_table(bytes: usize) -> io::Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), bytes, READ_WRITE, flags, -1, 0) };
    if mapped == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    prefer_huge_pages(mapped as usize..mapped as usize + bytes);
    Ok(mapped as usize)
}

/// Asks for huge pages in `range`. Its start keeps small ones, so that a small program touches little memory.
fn prefer_huge_pages(range: Range<usize>) {
    if range.len() > HUGE_PAGE {
        let start = (range.start + 1).next_multiple_of(HUGE_PAGE);
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it, which does no harm.
        unsafe { libc::madvise(start as *mut _, range.end - start, libc::MADV_HUGEPAGE) };
    }
}

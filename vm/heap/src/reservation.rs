//! The heap's address range, and the memory of its side tables.

use std::io;
use std::ops::Range;

use crate::{low_memory, set_reference_shift};

/// The address of the heap's first byte.
pub const HEAP_START: usize = low_memory::END;
/// No compressed reference names this address or a higher one.
pub(crate) const ADDRESS_LIMIT: usize = 1 << 35;
/// The largest heap that compressed references can cover.
pub const MAX_HEAP: usize = ADDRESS_LIMIT - HEAP_START;
/// The largest heap whose references need no shift.
const MAX_UNSHIFTED_HEAP: usize = (1 << 32) - HEAP_START;

const HUGE_PAGE: usize = 2 << 20;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// Reserves the process's one heap and sets the reference shift.
///
/// The range has `required` bytes, and up to `spare` more where that costs no larger shift.
pub fn reserve_heap(required: usize, spare: usize) -> io::Result<Range<usize>> {
    if required > MAX_HEAP {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("a heap is limited to {} GB", MAX_HEAP >> 30)));
    }
    let (shift, limit) = if required <= MAX_UNSHIFTED_HEAP { (0, MAX_UNSHIFTED_HEAP) } else { (3, MAX_HEAP) };
    let bytes = (required + spare).next_multiple_of(HUGE_PAGE).min(limit);
    low_memory::map_at(HEAP_START, bytes, READ_WRITE)?;
    prefer_huge_pages(HEAP_START..HEAP_START + bytes);
    set_reference_shift(shift);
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
pub fn prefer_huge_pages(range: Range<usize>) {
    if range.len() > HUGE_PAGE {
        let start = (range.start + 1).next_multiple_of(HUGE_PAGE);
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it, which does no harm.
        unsafe { libc::madvise(start as *mut _, range.end - start, libc::MADV_HUGEPAGE) };
    }
}

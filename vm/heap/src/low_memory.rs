//! Address space below the heap, for the tables and code that compiled code names with 32 bits.

use std::io;
use std::sync::Mutex;

/// Where the heap may begin. Everything that [`reserve`] hands out lies below.
pub const END: usize = 1 << 30;
/// Above the image of an executable that is not position-independent.
const START: usize = 64 << 20;
const GRANULE: usize = 2 << 20;

static NEXT: Mutex<usize> = Mutex::new(START);

/// Maps zeroed memory at exactly `address`. Pages cost nothing until they are touched.
pub fn map_at(address: usize, bytes: usize, protection: i32) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: `MAP_FIXED_NOREPLACE` fails rather than disturb an existing mapping.
    let mapped = unsafe { libc::mmap(address as *mut _, bytes, protection, flags, -1, 0) };
    if mapped as usize == address { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Reserves zeroed, writable memory for the life of the process, and returns its address.
pub fn reserve(bytes: usize) -> io::Result<usize> {
    reserve_with(bytes, libc::PROT_READ | libc::PROT_WRITE)
}

/// Like [`reserve`], for machine code.
pub fn reserve_executable(bytes: usize) -> io::Result<usize> {
    reserve_with(bytes, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC)
}

fn reserve_with(bytes: usize, protection: i32) -> io::Result<usize> {
    let bytes = bytes.next_multiple_of(GRANULE);
    let mut next = NEXT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    for address in (*next..=END.saturating_sub(bytes)).step_by(GRANULE) {
        match map_at(address, bytes, protection) {
            Ok(()) => {
                *next = address + bytes;
                return Ok(address);
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::ErrorKind::OutOfMemory.into())
}

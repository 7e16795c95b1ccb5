//! What one run of a program leaves for the next: verified classes, profiles and optimised code.
//!
//! Nothing here is trusted for being in the file. A class is known by a hash of its bytes, and what was worked out
//! about it comes with the questions that were asked on the way, which must get the same answers again. It sees the
//! VM only as a compiler does.

mod archive;
mod code;
mod folder;
mod memory;
mod transcript;
mod verification;

pub use archive::{Archive, ArchiveKey};
pub use code::{Refusal, StoredCode};
pub use folder::{Folder, Key};
pub use memory::{Bytes, ClassMemory, Fingerprint, Memory, MethodMemory, digest, fingerprint};
pub use transcript::{Identities, Need, Recorder};
pub use verification::Verification;

pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every collection knows its length")
}

/// For bytes that this build encoded and that have passed their checksum.
pub fn decode<'a, T: serde::Deserialize<'a> + Default>(bytes: &'a [u8]) -> T {
    postcard::from_bytes(bytes).unwrap_or_default()
}

//! The start-up cache's files: as they are, which the checksum refuses, and as if they had passed it.

#![no_main]

use cortado_api::ClassId;
use cortado_cache::{Folder, Key, Memory};

fn use_all_of(mut memory: Memory) {
    for id in 1..=memory.last_id() {
        let class = memory.class(ClassId(id)).expect("the id is the table's");
        (0..16).for_each(|index| _ = class.method(index).map(|method| method.profile()));
    }
    memory.claim([0; 16]);
    memory.encode();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (folder, key) = (Folder::new(".".into()), Key::default());
    cortado_fuzz::write(folder.file(key), bytes);
    assert!(folder.read(key).is_err(), "no input was written under this key");
    // SAFETY: a `Memory` expects a file that stays mapped, but this one is gone before `bytes` is.
    use_all_of(Memory::new(unsafe { &*std::ptr::from_ref(bytes) }));
});

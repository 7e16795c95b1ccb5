//! The start-up cache's files. A program's is read as if it had passed its checksum, and the archive has its own.

#![no_main]

use cortado_api::ClassId;
use cortado_cache::{Archive, ArchiveKey, Memory};

fn use_all_of(mut memory: Memory) {
    for id in 1..=memory.last_id() {
        let class = memory.class(ClassId(id)).expect("the id is the table's");
        (0..16).for_each(|index| _ = class.method(index).map(|method| method.profile()));
    }
    memory.is_well_formed([0; 16]);
    memory.claim([0; 16]);
    memory.write(&[], &mut std::io::sink()).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The folder keeps a file's checksum from the readers.
    let Some((bytes, _)) = bytes.split_last_chunk::<16>() else { return };
    // SAFETY: the readers expect a file that stays mapped, and these are gone before `bytes` is.
    let contents = unsafe { &*std::ptr::from_ref(bytes) };
    use_all_of(Memory::new(contents));
    let archive = Archive::new(contents);
    let object = archive.find(ArchiveKey::of("java.base", "java/lang/Object"));
    assert!(object.is_none_or(|(class, _)| class.name() == "java/lang/Object"));
    archive.write(&[], &mut std::io::sink()).unwrap();
});

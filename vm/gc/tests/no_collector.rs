use cortado_api::{Collector, Diagnostics, HeapOptions, Placement};
use cortado_gc::NoCollector;
use cortado_heap::MAX_HEAP;

fn collector(maximum: usize) -> std::io::Result<NoCollector> {
    NoCollector::new(HeapOptions { maximum, initial: None, nursery: None, verify: false }, Diagnostics::default())
}

#[test]
fn every_byte_is_handed_out_once() {
    let collector = collector(100_000).unwrap();
    let mut end = collector.allocate(24, Placement::Fixed, None).unwrap() + 24;
    while let Some(buffer) = collector.allocate_buffer(8, 4096) {
        assert_eq!(buffer.start, end);
        end = buffer.end;
    }
    assert_eq!(collector.usage().used, 100_000);
}

#[test]
fn a_heap_that_references_cannot_cover_is_refused() {
    assert_eq!(collector(MAX_HEAP + 1).err().unwrap().to_string(), "a heap is limited to 31 GB");
}

//! As much of a VM as a launch needs.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use cortado_api::*;
use cortado_classfile::Kind;
use cortado_heap::{ObjRef, Shape, ShapeKind, layout, low_memory, shapes};

/// The arrays whose elements have `1 << n` bytes come first, as classes `n + 1`.
pub const OBJECTS: ClassId = ClassId(5);
/// It has an `int` at offset 8 and a reference at 12.
pub const LINK: ClassId = ClassId(6);
pub const SUB_LINK: ClassId = ClassId(7);

static TOP: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let arrays = (0..4).map(|element_shift| ShapeKind::PrimitiveArray { element_shift });
    for (id, kind) in (1..).zip(arrays.chain([ShapeKind::ReferenceArray, ShapeKind::Plain, ShapeKind::Plain])) {
        let references: &[u32] = if kind == ShapeKind::Plain { &[12] } else { &[] };
        // SAFETY: no object exists yet.
        unsafe { shapes::define(ClassId(id), Shape { kind, size: 16, references, keeps_alive: None }) }
    }
    low_memory::reserve(128 << 20).unwrap().into()
});

/// An object, given what follows its header.
pub fn object<T: Copy>(class: ClassId, body: &[T]) -> u64 {
    let address = TOP.fetch_add(8 + size_of_val(body).next_multiple_of(8), Relaxed) as u64;
    cells(address, 0, 1)[0] = class.0 << layout::CLASS_SHIFT;
    cells(address, 8, body.len()).copy_from_slice(body);
    address
}

pub fn array_of<T: Copy>(class: ClassId, values: &[T]) -> u64 {
    let address = object(class, &vec![values.len() as u64; 1 + size_of_val(values).div_ceil(8)]);
    elements(address).copy_from_slice(values);
    address
}

pub fn array<T: Copy>(values: &[T]) -> u64 {
    array_of(ClassId(1 + size_of::<T>().ilog2()), values)
}

pub fn cells<'a, T>(object: u64, offset: usize, count: usize) -> &'a mut [T] {
    // SAFETY: the heap is never freed, and a test looks at its own objects only, through one slice at a time.
    unsafe { std::slice::from_raw_parts_mut((object as usize + offset) as *mut T, count) }
}

pub fn elements<'a, T>(array: u64) -> &'a mut [T] {
    cells(array, layout::ARRAY_ELEMENTS, cells::<u32>(array, layout::ARRAY_LENGTH, 1)[0] as usize)
}

/// What other threads do while the device works. It may move the kept objects.
pub type Meanwhile = Box<dyn FnOnce(&mut [u64])>;

#[derive(Default)]
pub struct TestHost {
    kept: Vec<u64>,
    pub meanwhile: Option<Meanwhile>,
}

/// A copy of an object, as a collector makes it.
pub fn moved(address: u64) -> u64 {
    // SAFETY: tests pass objects.
    let original = unsafe { ObjRef::new(address as usize) };
    object(original.class(), cells::<u8>(address, 8, original.size() - 8))
}

/// Implements methods that the back end has no reason to call.
macro_rules! never_called {
    ($(fn $name:ident($this:ty $(, $parameter:ty)*) $(-> $result:ty)?;)*) => {$(
        fn $name(self: $this, $(_: $parameter),*) $(-> $result)? {
            unreachable!(stringify!($name))
        }
    )*};
}

impl LiveHeap for TestHost {
    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        class == other || (class, other) == (SUB_LINK, LINK)
    }

    never_called! {
        fn class_of(&Self, u64) -> ClassId;
        fn describe(&Self, ClassId) -> (&str, Option<ClassId>);
        fn length(&Self, u64) -> Option<u32>;
        fn read(&Self, u64, u32, Kind) -> Option<u64>;
        fn fields(&Self, u64) -> Vec<LiveField<'_>>;
        fn address_of(&Self, ObjectConstant) -> u64;
        fn find_method(&Self, ClassId, &str, &str) -> Option<MethodRef>;
    }
}

impl Host for TestHost {
    fn keep(&mut self, object: u64) -> Kept {
        self.kept.push(object);
        Kept(self.kept.len() - 1)
    }

    fn address(&self, kept: Kept) -> u64 {
        self.kept[kept.0]
    }

    fn blocking(&mut self, body: &mut dyn FnMut()) {
        self.meanwhile.take().into_iter().for_each(|meanwhile| meanwhile(&mut self.kept));
        body();
    }

    never_called! {
        fn view(&Self) -> &dyn VmView;
        fn place(&Self) -> String;
        fn values(&Self) -> Vec<u64>;
        fn set_locals(&mut Self, &[u64]);
        fn pinning(&mut Self, &[u64], &mut dyn FnMut());
        fn link_ahead(&mut Self) -> bool;
        fn alone(&Self) -> Option<Box<dyn cortado_api::Solitude>>;
        fn stop_request(&Self) -> &'static AtomicBool;
        fn busy_threads(&Self) -> usize;
        fn lease(&mut Self, &[Assumption], &[ObjectConstant]) -> Lease;
        fn renew(&mut Self, Lease) -> bool;
        fn end_lease(&mut Self, Lease);
        fn record_run(&mut Self, bool);
    }
}

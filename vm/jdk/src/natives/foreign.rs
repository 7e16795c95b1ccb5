//! The linker of `java.lang.foreign`. The library decides where each value goes, and says so in `VMStorage` records.

use cortado_runtime::foreign::{self, Convention, Place, Plan, Source};

use crate::prelude::*;

known_fields! {
    "jdk/internal/foreign/abi/VMStorage" { TYPE = "type", INDEX = "indexOrOffset" }
    "jdk/internal/foreign/abi/UpcallLinker$CallRegs" { PARAMETERS = "argRegs", RESULTS = "retRegs" }
}

pub fn register(natives: &mut Natives) {
    natives.class("jdk/internal/vm/ForeignLinkerSupport").leaf("isSupported0", leaf!(|_| true));
    natives
        .class("jdk/internal/foreign/abi/NativeEntryPoint")
        .inert(&["registerNatives"])
        .native("makeDowncallStub", make_downcall)
        // Downcalls of one shape share their adapter for good.
        .leaf("freeDowncallStub0", leaf!(|_| true));
    natives.class("jdk/internal/foreign/abi/UpcallLinker").inert(&["registerNatives"]).native(
        "makeUpcallStub",
        |t, (target, _, convention): (Handle, Handle, Handle)| {
            let list = |field: usize| convention.obj(t).object(field).map(places).unwrap_or_default();
            let (parameters, results) = (list(PARAMETERS.offset()), list(RESULTS.offset()));
            let convention =
                Convention::Direct { parameters, results: [0, 1].map(|index| results.get(index).copied()) };
            Ok(foreign::new_upcall(t, target.obj(t), convention).unwrap_or(0) as i64)
        },
    );
    natives
        .class("jdk/internal/foreign/abi/UpcallStubs")
        .inert(&["registerNatives"])
        .leaf("freeUpcallStub0", leaf!(|t, function: i64| foreign::free_upcall(t, function as usize)));
}

/// The numbers are those of `X86_64Architecture.StorageType` and of `StubLocations`.
fn place(storage: Obj<'_>) -> Place {
    match (storage.get::<i8>(TYPE.offset()), storage.get::<i32>(INDEX.offset())) {
        (0, number) => Place::General(number as u8),
        (1, number) => Place::Vector(number as u8),
        (3, offset) => Place::Stack(offset as u32),
        (4, 0) => Place::Function,
        (4, 1) => Place::Results,
        (4, 2) => Place::Errno,
        unknown => panic!("this JDK has a kind of storage that no layout needs: {unknown:?}"),
    }
}

fn places(storages: Obj<'_>) -> Vec<Place> {
    (0..storages.length()).filter_map(|index| storages.element(index)).map(place).collect()
}

fn make_downcall(
    t: &mut Mutator,
    (_, _, arguments, results, _, _, needs_transition): (Handle, Handle, Handle, Handle, bool, i32, bool),
) -> Throws<i64> {
    let (arguments, count) = (arguments.obj(t), arguments.length(t));
    // A segment that may be on the heap is two arguments: an object, and an offset that has no storage.
    let source = |index: usize| match index + 1 < count && arguments.element(index + 1).is_none() {
        true => Source::Interior(index),
        false => Source::Word(index),
    };
    let plan = Plan {
        moves: (0..count).filter_map(|index| Some((source(index), place(arguments.element(index)?)))).collect(),
        results: places(results.obj(t)),
        result_kind: Kind::Long,
        is_critical: !needs_transition,
        is_synchronized: false,
    };
    plan.adapter(t).map(|adapter| adapter as i64)
}

//! `HotSpotDiagnosticMXBean.getVMOption`: those of HotSpot's options that libraries ask for and that have a true
//! answer here. None can be set.

use crate::prelude::*;

const FLAG: &str = "com/sun/management/internal/Flag";

fn options() -> [(&'static str, String); 6] {
    [
        ("UseCompressedOops", true.to_string()),
        ("UseCompressedClassPointers", true.to_string()),
        ("ObjectAlignmentInBytes", cortado_heap::layout::ALIGNMENT.to_string()),
        ("MaxHeapSize", vm().collector.usage().maximum.to_string()),
        ("MaxDirectMemorySize", library().launch.max_direct_memory.unwrap_or(0).to_string()),
        ("ThreadStackSize", (vm().stack_size >> 10).to_string()),
    ]
}

pub fn register(natives: &mut Natives) {
    natives
        .class(FLAG)
        .native("getInternalFlagCount", |_, ()| Ok(options().len() as i32))
        .native("getFlags([Ljava/lang/String;[", fill);
}

/// Puts the options of these names, or all, in an array. Returns how many there are.
fn fill(t: &mut Mutator, (names, flags): (Option<Handle>, Handle)) -> Throws<i32> {
    known_fields! { "com/sun/management/VMOption$Origin" { ORIGIN = "OTHER" } }
    let origin = boot_class(t, "com/sun/management/VMOption$Origin")?.mirror().object(t, ORIGIN.offset());
    let mut wanted = Vec::from(options());
    if let Some(names) = names.map(|names| names.obj(t)) {
        let names: Vec<_> =
            (0..names.length()).filter_map(|index| names.element(index)).map(strings::to_rust).collect();
        wanted.retain(|(name, _)| names.iter().any(|wanted| wanted == name));
    }
    let class = boot_class(t, FLAG)?;
    for (index, (name, value)) in (0..flags.length(t)).zip(&wanted) {
        let arguments =
            [strings::new(t, name)?.into(), strings::new(t, value)?.into(), false.into(), true.into(), origin.into()];
        let descriptor = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
        let flag = t.construct(class, descriptor, &arguments)?;
        flags.set_element(t, index, flag);
    }
    Ok(wanted.len() as i32)
}

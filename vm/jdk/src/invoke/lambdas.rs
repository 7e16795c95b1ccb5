//! Keeping the classes of lambdas in the start-up cache, through the hook that the JDK has for HotSpot's archive.

use std::cell::Cell;
use std::time::Instant;

use cortado_runtime::Recipe;
use cortado_runtime::classes::{Definition, Hidden, define_class};

use crate::invoke::member_name;
use crate::prelude::*;

/// How far the thread has come with a call site. It cannot leave its carrier in the meantime.
#[derive(Clone, Copy)]
enum Progress {
    NotLinking,
    Linking,
    /// The cache lacks the class, and the JDK has been generating it since that moment.
    Generating(Recipe, Instant),
}

thread_local!(static PROGRESS: Cell<Progress> = const { Cell::new(Progress::NotLinking) });

pub fn register(natives: &mut Natives) {
    const IS_USING_ARCHIVE: i32 = 1 << 4;
    natives
        .class("jdk/internal/misc/CDS")
        .leaf("isSharingEnabled0", leaf!(|_| vm().has_cache()))
        .leaf("getCDSConfigStatus", leaf!(|_| if vm().has_cache() { IS_USING_ARCHIVE } else { 0 }));
    natives.class("java/lang/invoke/LambdaProxyClassArchive").native("findFromArchive", find);
}

pub fn while_linking<R>(link: impl FnOnce() -> R) -> R {
    let outer = PROGRESS.replace(Progress::Linking);
    let result = link();
    PROGRESS.set(outer);
    result
}

/// The JDK has defined a hidden class beside `lookup`.
pub fn note_definition(lookup: ClassRef, class: ClassRef) {
    if let Progress::Generating(recipe, start) = PROGRESS.get()
        && recipe.caller == lookup
        && class.name.contains("$$Lambda")
    {
        PROGRESS.set(Progress::Linking);
        recipe.remember(class.pool().file(), start.elapsed());
    }
}

type Request = (ClassRef, String, Handle, Handle, Handle, Handle);

fn find(t: &mut Mutator, (caller, name, factory, erased, member, actual): Request) -> Throws<Option<ClassRef>> {
    let (Some(method), Progress::Linking) = (member_name::method_of(member.obj(t)), PROGRESS.get()) else {
        return Ok(None);
    };
    let types = [factory, erased, actual].map(|method_type| member_name::classes_of(method_type.obj(t)));
    let classes = [types.concat(), vec![method.class()]].concat();
    let the_rest = (name, types.map(|classes| classes.len()), method.index, member_name::kind_of(member.obj(t)));
    let Some(recipe) = Recipe::new(caller, &classes, the_rest) else { return Ok(None) };
    let Some(bytes) = recipe.recall() else {
        PROGRESS.set(Progress::Generating(recipe, Instant::now()));
        return Ok(None);
    };
    let hidden =
        Hidden { nest_host: Some(caller.nest_host(t)?), strong: true, vm_annotations: false, class_data: None };
    let protection_domain = caller.mirror().object(t, crate::reflect::class::PROTECTION_DOMAIN.offset());
    let definition =
        Definition { loader: caller.loader, name: None, source: bytes.into(), protection_domain, hidden: Some(hidden) };
    let class = define_class(t, definition)?;
    class.initialise(t).map(|()| Some(class))
}

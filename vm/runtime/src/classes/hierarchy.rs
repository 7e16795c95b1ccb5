//! Who extends whom, and the compiled code that relies on it.

use cortado_api::Assumption;
use hashbrown::HashSet;
use parking_lot::{Mutex, MutexGuard};

use crate::classes::lookup;
use crate::jit::{Installed, constant_cell};
use crate::{Class, ClassRef, Method, Mutator, Obj, vm};

/// A question about more subtypes than this gets no answer.
const MAX_SUBTYPES: usize = 200;

/// Held while the hierarchy grows, and from checking an assumption until it is recorded.
static CHANGES: Mutex<()> = Mutex::new(());

#[derive(Default)]
pub(crate) struct Hierarchy {
    subtypes: Mutex<Vec<ClassRef>>,
    dependants: Mutex<Vec<(Assumption, &'static Installed)>>,
}

fn direct_supertypes(class: ClassRef) -> impl Iterator<Item = ClassRef> {
    class.superclass.filter(|_| !class.is_interface()).into_iter().chain(class.interfaces.iter().copied())
}

/// Adds a new class, and deoptimises the code that it proves wrong, before it can have an instance.
pub(super) fn add(t: &mut Mutator, class: ClassRef) {
    let changes = CHANGES.lock();
    direct_supertypes(class).for_each(|supertype| supertype.hierarchy.subtypes.lock().push(class));
    let mut broken = Vec::new();
    if class.is_concrete() {
        for supertype in class.ancestry().chain(class.all_interfaces.iter().copied()) {
            let dependants = supertype.hierarchy.dependants.lock();
            broken.extend(dependants.iter().filter(|(assumption, _)| !allows(*assumption, class)).map(|entry| entry.1));
        }
    }
    broken.retain(|code| !code.is_invalid());
    // Stopping the world takes a safepoint, at which the code could be freed, so it is remembered by a mark.
    broken.iter().for_each(|code| code.condemn());
    drop(changes);
    if !broken.is_empty() {
        t.stop_the_world(|_, world| vm().jit.invalidate_condemned(world, &format!("{class} was loaded")));
    }
}

/// Whether a concrete subtype leaves the assumption standing.
fn allows(assumption: Assumption, class: ClassRef) -> bool {
    match assumption {
        Assumption::UniqueTarget { method, target, .. } => {
            // SAFETY: code is dropped before the classes that it names are.
            let method = unsafe { Method::from_ref(method) };
            lookup::select(class, method).is_ok_and(|selected| selected.current().as_ref() == target)
        }
        Assumption::UniqueSubtype { subtype, .. } => class.id == subtype,
        Assumption::CallSiteTarget { .. } => true,
    }
}

fn subject(assumption: Assumption) -> ClassRef {
    let (Assumption::UniqueTarget { receiver: class, .. }
    | Assumption::UniqueSubtype { class, .. }
    | Assumption::CallSiteTarget { class, .. }) = assumption;
    Class::by_id(class)
}

/// The concrete classes among `class` and its subtypes.
fn concrete_subtypes(class: ClassRef) -> Option<Vec<ClassRef>> {
    // Arrays are not in the hierarchy.
    if class.file.is_none() || Class::primitive_array(cortado_classfile::Kind::Int).is_subtype_of(class) {
        return None;
    }
    let (mut found, mut next) = (vec![class], 0);
    while let Some(&supertype) = found.get(next) {
        let subtypes = supertype.hierarchy.subtypes.lock();
        if found.len() + subtypes.len() > MAX_SUBTYPES {
            return None;
        }
        found.extend(subtypes.iter());
        next += 1;
    }
    found.retain(|class| class.is_concrete());
    Some(found)
}

fn only<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

pub(crate) fn unique_subtype(class: ClassRef) -> Option<ClassRef> {
    only(concrete_subtypes(class)?.into_iter())
}

pub(crate) fn unique_target(receiver: ClassRef, method: &'static Method) -> Option<&'static Method> {
    only(concrete_subtypes(receiver)?.into_iter().map(|class| lookup::select(class, method).ok()))?
}

/// Keeps classes from being added.
pub(crate) struct Frozen(#[expect(dead_code)] MutexGuard<'static, ()>);

pub(crate) fn freeze() -> Frozen {
    Frozen(CHANGES.lock())
}

impl Frozen {
    /// The thread must be running.
    pub fn holds(&self, assumption: Assumption) -> bool {
        if let Assumption::CallSiteTarget { site, offset, target, .. } = assumption {
            let [site, target] = [site, target].map(|constant| constant_cell(constant).untracked().map(Obj::wrap));
            return site.is_some_and(|site| site.object(offset as usize) == target);
        }
        concrete_subtypes(subject(assumption)).is_some_and(|all| all.iter().all(|class| allows(assumption, class)))
    }

    /// Condemns the code that assumes another target for a call site than it has. Returns whether there is any.
    pub fn condemn_dependants(&self, t: &Mutator, changed: Obj<'_>) -> bool {
        let mut is_any = false;
        for class in changed.class().ancestry() {
            for &(assumption, code) in class.hierarchy.dependants.lock().iter().filter(|entry| !entry.1.is_invalid()) {
                if matches!(assumption, Assumption::CallSiteTarget { site, .. } if constant_cell(site).get(t) == Some(changed))
                    && !self.holds(assumption)
                {
                    code.condemn();
                    is_any = true;
                }
            }
        }
        is_any
    }

    pub fn record(&self, assumption: Assumption, code: &'static Installed) {
        subject(assumption).hierarchy.dependants.lock().push((assumption, code));
    }
}

pub(crate) fn forget_dependant(assumption: Assumption, code: &Installed) {
    subject(assumption).hierarchy.dependants.lock().retain(|entry| !std::ptr::eq(entry.1, code));
}

pub(super) fn forget(unloaded: &[ClassRef]) {
    let supertypes: HashSet<_> =
        unloaded.iter().flat_map(|class| direct_supertypes(class)).map(|class| class.id).collect();
    for supertype in supertypes {
        Class::by_id(supertype).hierarchy.subtypes.lock().retain(|class| !class.is_unloaded());
    }
}

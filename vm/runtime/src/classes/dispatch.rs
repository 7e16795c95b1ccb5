//! The tables behind virtual calls, interface calls and type tests.

use std::mem::offset_of;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use cortado_api::abi::{DISPLAY_DEPTH, Dispatch, InterfaceEntry, dispatch};
use cortado_api::{ClassId, MethodRef, Selection, SubtypeTest};
use cortado_classfile::Access;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::classes::method::NO_INDEX;
use crate::{Class, ClassRef, Loader, Method};
use cortado_classfile::descriptor::package_of;

const WORD: usize = size_of::<usize>();
const HEADER_WORDS: usize = size_of::<Dispatch>() / WORD;

/// A [`Dispatch`] and the method tables that follow it.
pub(super) struct DispatchBlock {
    words: Box<[AtomicUsize]>,
    interfaces: Arc<[InterfaceEntry]>,
    virtual_methods: usize,
    /// How many methods an interface adds to the tables of its implementors.
    interface_methods: usize,
    pub test: SubtypeTest,
}

/// What a dispatch block is built from.
pub(super) struct Blueprint<'a> {
    pub id: ClassId,
    pub address: *const Class,
    pub name: &'a str,
    pub access: Access,
    pub loader: &'static Loader,
    pub superclass: Option<ClassRef>,
    /// The supertype whose display this one's extends: for an array, the array of its component's superclass.
    pub display_parent: Option<ClassRef>,
    pub all_interfaces: &'a [ClassRef],
    pub component: Option<ClassRef>,
}

impl DispatchBlock {
    /// Also gives each of `methods` its dispatch index, so they must be at their final addresses.
    pub fn build(class: &Blueprint<'_>, methods: &mut [Method]) -> Self {
        let is_interface = class.access.contains(Access::INTERFACE);
        let mut words = vec![0; HEADER_WORDS];
        words.extend(class.superclass.into_iter().flat_map(Class::virtual_methods).map(|m| m.as_ref().0 as usize));
        let mut interface_methods = 0;
        for method in methods.iter_mut().filter(|method| method.is_virtual()) {
            if is_interface {
                method.dispatch_index = interface_methods as u32;
                interface_methods += 1;
            } else {
                place_virtual(class, method, &mut words);
            }
        }
        let virtual_methods = words.len() - HEADER_WORDS;

        let mut entries = Vec::with_capacity(class.all_interfaces.len());
        for interface in class.all_interfaces {
            entries.push((interface.id.0, (words.len() * WORD) as u32));
            if !class.access.intersects(Access::INTERFACE | Access::ABSTRACT)
                && interface.dispatch.interface_methods > 0
            {
                let declared = interface.methods.iter().filter(|method| method.dispatch_index != NO_INDEX);
                words.extend(declared.map(|method| &raw const method.selector_entry as usize));
            }
        }

        let mask = perfect_mask(class.all_interfaces);
        let interfaces = interface_table(entries, mask);

        let depth = class.display_parent.map_or(0, |parent| parent.depth + 1);
        let mut display = class.display_parent.map_or([0; DISPLAY_DEPTH], |parent| parent.dispatch.display);
        if let Some(own) = display.get_mut(depth) {
            *own = class.id.0;
        }
        let header = Dispatch {
            display,
            mirror: 0,
            interfaces: interfaces.as_ptr(),
            interface_mask: mask as u32,
            component: class.component.filter(|component| !component.is_primitive()).map_or(0, |class| class.id.0),
            class: class.address as usize,
        };
        // SAFETY: the first `HEADER_WORDS` words have the size and alignment of a `Dispatch`.
        unsafe { words.as_mut_ptr().cast::<Dispatch>().write(header) };
        let words = words.into_iter().map(AtomicUsize::new).collect();
        let test = Class::choose_subtype_test(class.access, class.component, depth);
        Self { words, interfaces, virtual_methods, interface_methods, test }
    }

    pub fn address(&self) -> usize {
        self.words.as_ptr() as usize
    }

    pub fn set_mirror(&self, address: usize) {
        self.words[offset_of!(Dispatch, mirror) / WORD].store(address, Relaxed);
    }

    #[inline(always)]
    pub fn interface(&self, id: ClassId) -> Option<InterfaceEntry> {
        let entry = self.interfaces[(id.0 & self.interface_mask) as usize];
        if entry.interface == id.0 { Some(entry) } else { None }
    }
}

impl Deref for DispatchBlock {
    type Target = Dispatch;

    #[inline]
    fn deref(&self) -> &Dispatch {
        // SAFETY: `build` wrote a `Dispatch` there. Only the mirror changes, before the class is published.
        unsafe { &*self.words.as_ptr().cast() }
    }
}

/// Two ids that happen to agree in many bits make a table of kilobytes. Languages that compile each function to a
/// class have thousands of classes with the same table, so large ones are shared.
fn interface_table(entries: Vec<(u32, u32)>, mask: usize) -> Arc<[InterfaceEntry]> {
    const SMALL_MASK: usize = 31;
    type Shared = HashMap<Vec<(u32, u32)>, Arc<[InterfaceEntry]>>;
    static SHARED: LazyLock<Mutex<Shared>> = LazyLock::new(Mutex::default);
    let build = |entries: &Vec<(u32, u32)>| {
        let mut table = vec![InterfaceEntry::default(); mask + 1];
        for &(interface, methods) in entries {
            table[interface as usize & mask] = InterfaceEntry { interface, methods };
        }
        Arc::from(table)
    };
    if mask <= SMALL_MASK {
        return build(&entries);
    }
    let mut shared = SHARED.lock();
    if shared.len() == shared.capacity() {
        shared.retain(|_, table| Arc::strong_count(table) > 1);
        let in_use = shared.len();
        shared.reserve(in_use);
    }
    Arc::clone(shared.entry(entries).or_insert_with_key(build))
}

/// The smallest mask under which no two of the interfaces' ids collide.
fn perfect_mask(interfaces: &[ClassRef]) -> usize {
    let mut ids: Vec<u32> = interfaces.iter().map(|interface| interface.id.0.reverse_bits()).collect();
    ids.sort_unstable();
    // Sorted by reversed bits, the ids that agree in the most low bits are neighbours.
    let bits = ids.windows(2).map(|pair| (pair[0] ^ pair[1]).leading_zeros() + 1).max().unwrap_or(0);
    (1 << bits) - 1
}

/// Puts `method` in each slot that it overrides (JVMS 5.4.5), and in a new one unless one of those serves its callers.
fn place_virtual(class: &Blueprint<'_>, method: &mut Method, words: &mut Vec<usize>) {
    let is_open = |method: &Method| method.access.intersects(Access::PUBLIC | Access::PROTECTED);
    let is_near =
        |other: &Method| other.class().loader == class.loader && other.class().package() == package_of(class.name);
    let address = std::ptr::from_mut(method) as usize;
    for (index, inherited) in class.superclass.into_iter().flat_map(Class::virtual_methods).enumerate() {
        if !inherited.has_signature_of(method) {
            continue;
        }
        let mut holders = class.superclass.into_iter().flat_map(Class::ancestry).map_while(|c| c.virtual_method(index));
        if holders.any(|holder| is_open(holder) || is_near(holder)) {
            words[HEADER_WORDS + index] = address;
            // A package-private method's slot is not overridden from other packages, so an open method needs its own.
            if inherited.dispatch_index == index as u32 && is_open(inherited) == is_open(method) {
                method.dispatch_index = index as u32;
            }
        }
    }
    if method.dispatch_index == NO_INDEX {
        method.dispatch_index = (words.len() - HEADER_WORDS) as u32;
        words.push(address);
    }
}

impl Class {
    pub(super) fn virtual_method(&self, index: usize) -> Option<&'static Method> {
        let word = self.dispatch.words[HEADER_WORDS..][..self.dispatch.virtual_methods].get(index)?;
        // SAFETY: the table holds methods of this class and its superclasses.
        Some(unsafe { Method::from_ref(MethodRef(word.load(Relaxed) as u64)) })
    }

    pub(super) fn virtual_methods(&self) -> impl Iterator<Item = &'static Method> {
        (0..).map_while(|index| self.virtual_method(index))
    }

    /// The table entry that a call on an instance of this class goes through. `None` if the call is direct, or the
    /// class lacks the interface.
    #[inline(always)]
    pub(crate) fn table_entry(&self, selection: Selection) -> Option<&AtomicUsize> {
        let offset = match selection {
            Selection::Direct => return None,
            Selection::Virtual { offset } => offset,
            Selection::Interface { interface, offset } => self.dispatch.interface(interface)?.methods + offset,
        };
        self.dispatch.words.get(offset as usize / WORD)
    }
}

impl Method {
    /// How a virtual or interface call of this method finds its target.
    #[inline]
    pub fn selection(&self) -> Selection {
        let (class, offset) = (self.class(), self.dispatch_index.wrapping_mul(WORD as u32));
        if self.dispatch_index == NO_INDEX || (self.access | class.access).contains(Access::FINAL) {
            Selection::Direct
        } else if class.is_interface() {
            Selection::Interface { interface: class.id, offset }
        } else {
            Selection::Virtual { offset: dispatch::VIRTUAL_METHODS as u32 + offset }
        }
    }
}

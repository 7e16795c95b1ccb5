//! Copying some roots and all that they reach out of one run's heap, and into that of another.
//!
//! Objects are numbered from 1: first those that the next run has of its own, and then the copies.

use cortado_cache::Bytes;
use cortado_classfile::{Access, Kind};
use cortado_heap::layout::{CLASS_SHIFT, HASH_MASK, HASH_OFFSET};
use cortado_heap::{ObjRef, ShapeKind, Slot};
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::objects::strings;
use crate::{Class, ClassRef, Field, Handle, Mutator, Obj, Throws, gc, vm};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Subgraph<'a> {
    #[serde(borrow)]
    classes: Vec<&'a str>,
    constants: Vec<Constant<'a>>,
    /// The copies, end to end. A header has a place in `classes` for its class, and a slot has a number.
    objects: Bytes<'a>,
    /// Of each copy.
    sizes: Vec<u32>,
    /// The numbers of the strings that were interned.
    interned: Vec<u32>,
    roots: Vec<u32>,
}

/// The value of a static field that never changes. The library may compare with it, so a copy would not do.
#[derive(Serialize, Deserialize)]
struct Constant<'a> {
    class: &'a str,
    field: u16,
    /// The identity hash, by which a copied table may hold it, or zero.
    hash: u32,
}

fn hash_of(object: Obj<'_>) -> u32 {
    object.get::<i32>(HASH_OFFSET) as u32 & HASH_MASK
}

/// The object that each slot refers to, with the slot's offset.
fn references(object: Obj<'_>) -> impl Iterator<Item = (usize, Obj<'_>)> {
    let slots = object.untracked().slots(object.untracked().shape());
    slots.filter_map(move |slot| Some((slot.address() - object.address(), Obj::wrap(slot.load()?))))
}

/// The static fields of the boot classes that are set once, by their values.
fn constant_fields() -> HashMap<ObjRef, &'static Field> {
    let classes = vm().classes.all().into_iter().filter(|class| class.loader.is_boot() && class.is_initialised());
    let fields = classes.flat_map(|class| class.fields()).filter(|it| it.is_static() && it.kind == Kind::Reference);
    let constants = fields.filter(|field| field.access.contains(Access::FINAL) || field.is_stable);
    // A boxed number has no identity that the library may rely on.
    let constants: Vec<_> = constants.filter(|field| field.descriptor != "Ljava/lang/Integer;").collect();
    // Of several fields with one value, the first is likeliest to be where it was made.
    constants
        .into_iter()
        .rev()
        .filter_map(|it| Some((it.class().mirror_obj().object(it.offset)?.untracked(), it)))
        .collect()
}

impl Subgraph<'static> {
    /// The roots and what they refer to directly are copied even if they are constants. The `omitted` fields are left
    /// zero. Refuses, with its class, an object that means nothing in another run.
    pub fn capture(t: &Mutator, roots: &[Obj<'_>], omitted: &[&'static Field]) -> Result<Self, ClassRef> {
        let omitted_in = |object: Obj<'_>| {
            let class = object.class();
            omitted.iter().filter(move |field| class.is_subtype_of(field.class()))
        };
        let kept = |object| references(object).filter(move |slot| omitted_in(object).all(|it| it.offset != slot.0));
        let mut fields = constant_fields();
        for object in roots.iter().flat_map(|&root| kept(root).map(|slot| slot.1).chain([root])) {
            fields.remove(&object.untracked());
        }
        let is_interned = |object: Obj<'_>| object.class() == Class::string() && strings::is_interned(t, object);

        let (mut constants, mut copies, mut seen, mut pending) = (vec![], vec![], HashSet::new(), roots.to_vec());
        while let Some(object) = pending.pop() {
            match fields.get(&object.untracked()) {
                _ if !seen.insert(object.untracked()) => {}
                Some(field) if !is_interned(object) => constants.push((object, *field)),
                _ if can_be_copied(object) => {
                    copies.push(object);
                    pending.extend(kept(object).map(|slot| slot.1));
                }
                _ => return Err(object.class()),
            }
        }
        let in_order = constants.iter().map(|constant| constant.0).chain(copies.iter().copied());
        let numbers: HashMap<_, u32> = in_order.map(Obj::untracked).zip(1..).collect();

        let (mut graph, mut places) = (Subgraph::default(), HashMap::new());
        for &object in &copies {
            let place = *places.entry(object.class().id).or_insert_with(|| {
                graph.classes.push(&object.class().name);
                graph.classes.len() as u32 - 1
            });
            // SAFETY: the object has this size, and no other thread has seen it.
            let bytes = unsafe { std::slice::from_raw_parts(object.address() as *const u8, object.untracked().size()) };
            let objects = graph.objects.0.to_mut();
            objects.extend_from_slice(bytes);
            let start = objects.len() - bytes.len();
            let copy = &mut objects[start..];
            let slots = kept(object).map(|(offset, target)| (offset, numbers[&target.untracked()]));
            for (offset, word) in [(0, place), (HASH_OFFSET, hash_of(object))].into_iter().chain(slots) {
                copy[offset..][..size_of::<Slot>()].copy_from_slice(&word.to_ne_bytes());
            }
            omitted_in(object).for_each(|field| copy[field.offset..][..field.width.into()].fill(0));
            graph.sizes.push(bytes.len() as u32);
            graph.interned.extend(is_interned(object).then(|| numbers[&object.untracked()]));
        }
        let constant = |&(object, field): &(Obj<'_>, &Field)| Constant {
            class: &field.class().name,
            field: field.index,
            hash: hash_of(object),
        };
        graph.constants = constants.iter().map(constant).collect();
        graph.roots = roots.iter().map(|root| numbers[&root.untracked()]).collect();
        Ok(graph)
    }
}

fn can_be_copied(object: Obj<'_>) -> bool {
    let (class, shape) = (object.class(), object.untracked().shape());
    let is_plain = !matches!(shape.kind, ShapeKind::Reference(_) | ShapeKind::Mirror) && !class.has_finalizer;
    let element = class.element_class();
    is_plain
        && (element.is_primitive() || (element.loader.is_boot() && element.is_in_image))
        && object.untracked().size() <= vm().constraints.largest_buffered
}

/// A subgraph whose classes are loaded, and whose constants exist.
pub(super) struct Prepared<'a> {
    graph: &'a Subgraph<'a>,
    pub classes: Vec<ClassRef>,
    constants: Vec<Option<Handle>>,
}

impl Subgraph<'_> {
    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// Initialises the classes of the constants. Those of the copies are only loaded.
    pub fn prepare(&self, t: &mut Mutator) -> Throws<Prepared<'_>> {
        let constant = |constant: &Constant<'_>| {
            let class = vm().boot_loader.load(t, constant.class)?;
            class.initialise(t)?;
            Ok(class.mirror().object(t, class.fields()[usize::from(constant.field)].offset))
        };
        let constants = self.constants.iter().map(constant).collect::<Throws<_>>()?;
        let classes = self.classes.iter().map(|name| vm().boot_loader.load(t, name)).collect::<Throws<_>>()?;
        Ok(Prepared { graph: self, classes, constants })
    }
}

impl Prepared<'_> {
    /// Makes the copies and gives the roots, or says why not. Nothing can collect meanwhile.
    pub fn restore<'t>(&self, t: &'t Mutator) -> Result<Vec<Obj<'t>>, &'static str> {
        let Subgraph { constants, objects: Bytes(bytes), sizes, interned, roots, .. } = self.graph;
        let mut objects = Vec::with_capacity(1 + constants.len() + sizes.len());
        objects.push(None);
        for (constant, value) in constants.iter().zip(&self.constants) {
            let object = value.ok_or("a constant is null")?.obj(t);
            if constant.hash != 0 && object.identity_hash_or(|| constant.hash) != constant.hash {
                return Err("a constant has another identity hash");
            }
            objects.push(Some(object.untracked()));
        }
        let (first_copy, mut rest) = (objects.len(), &bytes[..]);
        let sources: Vec<_> = sizes.iter().map(|&size| rest.split_off(..size as usize).unwrap_or_default()).collect();
        let word =
            |source: &[u8], offset: usize| source[offset..].first_chunk().map_or(0, |it| u32::from_ne_bytes(*it));
        // Room first: a collection must never meet a copy whose slots still hold numbers.
        let room = sources.iter().map(|source| gc::allocate_at_once(t, source.len())).collect::<Option<Vec<_>>>();
        for (address, source) in room.ok_or("the nursery is too small")?.into_iter().zip(&sources) {
            // SAFETY: the room is fresh and of the object's size, and the class is laid out as it was in that run.
            objects.push(unsafe {
                std::ptr::copy_nonoverlapping(source.as_ptr(), address as *mut u8, source.len());
                (address as *mut u32).write(self.classes[word(source, 0) as usize].id.0 << CLASS_SHIFT);
                ObjRef::from_address(address)
            });
        }
        // Objects that are fresh from a buffer need no barrier.
        let link = |object: ObjRef, source: &[u8], objects: &[Option<ObjRef>]| {
            let number = |slot: &Slot| word(source, slot.address() - object.address()) as usize;
            object.slots(object.shape()).for_each(|slot| slot.store(objects[number(slot)]));
        };
        let copies: Vec<_> = objects[first_copy..].iter().flatten().copied().zip(sources).collect();
        for number in interned.iter().map(|&number| number as usize) {
            let (string, source) = copies[number - first_copy];
            link(string, source, &objects);
            objects[number] = Some(strings::intern(t, Obj::wrap(string)).untracked());
        }
        copies.into_iter().for_each(|(copy, source)| link(copy, source, &objects));
        Ok(roots.iter().filter_map(|&number| objects[number as usize]).map(Obj::wrap).collect())
    }
}

//! What is known about the virtual objects at one point of the code.

use std::rc::Rc;

use cortado_api::{BoxCache, ClassId, VmView};
use smallvec::SmallVec;

use crate::ir::{Access, Cell, Graph, Location, NodeId, Op};

const MAX_ELEMENTS: i64 = 32;

pub(super) type ObjectId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Real(NodeId),
    /// The heap tells whether the object has been allocated meanwhile.
    Virtual(ObjectId),
}

impl Value {
    pub fn object(self) -> Option<ObjectId> {
        if let Self::Virtual(id) = self { Some(id) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    /// An allocation or a phi.
    Node(NodeId),
    /// What a field of another object holds after a merge, or in a loop.
    Field { head: NodeId, owner: ObjectId, offset: u32 },
}

/// Objects of one shape can be merged.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub class: ClassId,
    /// For an array, its elements and their number.
    pub array: Option<(Cell, u32)>,
    /// A box may turn out to be a shared one, so its identity is unknown.
    pub cache: Option<BoxCache>,
}

impl Shape {
    /// That of an allocation's object, if it may be virtual.
    pub fn of(graph: &Graph, vm: &dyn VmView, node: NodeId) -> Option<Self> {
        let plain = Self { class: graph.stamp(node).exact_class()?, array: None, cache: None };
        match *graph.op(node) {
            Op::NewInstance { class, size: Some(_), .. } if vm.class(class).can_virtualise => Some(plain),
            Op::NewArray { element, .. } => {
                let length = graph.integer(graph.input(node, 2)).filter(|n| (0..=MAX_ELEMENTS).contains(n))?;
                Some(Self { array: Some((element, length as u32)), ..plain })
            }
            Op::Box { cache, .. } => Some(Self { cache: Some(cache), ..plain }),
            _ => None,
        }
    }

    /// Where in the object an access is. Code that cannot run may take the object for one of another class.
    pub fn offset_of(&self, vm: &dyn VmView, access: Access, index: Option<i64>) -> Option<u32> {
        match (access.location, self.array) {
            (Location::Field { class }, None) => vm.is_subtype(self.class, class).then_some(access.offset as u32),
            (Location::Element, Some((cell, length))) => {
                let is_alike = (cell.shift(), cell.ty()) == (access.cell.shift(), access.cell.ty());
                let index = u32::try_from(index?).ok().filter(|&index| index < length && is_alike)?;
                Some(access.offset as u32 + (index << access.shift))
            }
            _ => None,
        }
    }
}

pub(super) struct Object {
    pub shape: Shape,
    pub is_banned: bool,
    /// An older object that a phi connects it with, or else itself.
    pub relative: ObjectId,
    /// In the first of a family: how many allocations are removed, and how many are made elsewhere.
    pub saved: f64,
    pub made: f64,
}

impl Object {
    pub fn new(id: ObjectId, shape: Shape) -> Self {
        Self { shape, is_banned: false, relative: id, saved: 0.0, made: 0.0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Field {
    pub offset: u32,
    pub access: Access,
    pub value: Value,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Contents {
    /// The others are zero.
    pub fields: SmallVec<[Field; 3]>,
    pub locks: u32,
}

impl Contents {
    pub fn get(&self, offset: u32) -> Option<Value> {
        self.fields.iter().find(|field| field.offset == offset).map(|field| field.value)
    }

    pub fn set(&mut self, field: Field) {
        match self.fields.iter_mut().find(|old| old.offset == field.offset) {
            Some(old) => *old = field,
            None => self.fields.push(field),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Presence {
    Virtual(Rc<Contents>),
    Real(NodeId),
    /// The object is hoped to be dead. If it is used after all, the one named here is banned.
    Lost(ObjectId),
}

/// The objects that exist at a point, ascending by their numbers. It is cheap to copy.
#[derive(Clone, Default)]
pub(super) struct Heap(Rc<Vec<(ObjectId, Presence)>>);

impl Heap {
    pub fn iter(&self) -> impl Iterator<Item = &(ObjectId, Presence)> {
        self.0.iter()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is an unchanged copy of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// The virtual objects that are locked.
    pub fn locked(&self) -> impl Iterator<Item = ObjectId> {
        let is_locked = |presence: &Presence| matches!(presence, Presence::Virtual(contents) if contents.locks > 0);
        self.0.iter().filter(move |entry| is_locked(&entry.1)).map(|entry| entry.0)
    }

    #[inline]
    pub fn get(&self, id: ObjectId) -> Option<&Presence> {
        self.0.binary_search_by_key(&id, |entry| entry.0).ok().map(|at| &self.0[at].1)
    }

    /// What an object holds, if it is virtual.
    pub fn contents(&self, id: ObjectId) -> Option<Rc<Contents>> {
        if let Presence::Virtual(contents) = self.get(id)? { Some(contents.clone()) } else { None }
    }

    pub fn set(&mut self, id: ObjectId, presence: Presence) {
        let entries = Rc::make_mut(&mut self.0);
        match entries.binary_search_by_key(&id, |entry| entry.0) {
            Ok(at) => entries[at].1 = presence,
            Err(at) => entries.insert(at, (id, presence)),
        }
    }

    /// Changes a virtual object.
    pub fn update(&mut self, id: ObjectId, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.contents(id).map(Rc::unwrap_or_clone).unwrap_or_default();
        change(&mut contents);
        self.set(id, Presence::Virtual(Rc::new(contents)));
    }
}

/// A site, and the heap there. As long as nothing that others could see has happened since, a later allocation may
/// deoptimise to it.
#[derive(Clone)]
pub(super) struct Checkpoint {
    pub site: NodeId,
    pub heap: Heap,
}

/// What the walk knows at a point.
#[derive(Clone, Default)]
pub(super) struct Flow {
    pub heap: Heap,
    /// The oldest checkpoint that holds, which is the likeliest to outlast a merge, and the newest.
    pub checkpoints: Option<[Checkpoint; 2]>,
    /// How often the point is passed.
    pub frequency: f64,
}

impl Flow {
    pub fn pass_site(&mut self, site: NodeId) {
        let newest = Checkpoint { site, heap: self.heap.clone() };
        let oldest = self.checkpoints.take().map_or_else(|| newest.clone(), |[oldest, _]| oldest);
        self.checkpoints = Some([oldest, newest]);
    }
}

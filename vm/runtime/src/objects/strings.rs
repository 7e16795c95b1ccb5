//! `java.lang.String`: to and from Rust text, and the table of interned strings.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use cortado_api::Root;
use cortado_classfile::{Kind, text};
use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

use crate::objects::{RootCell, new_array, new_instance};
use crate::{Class, Handle, Mutator, Obj, Throws, known_fields, vm};

known_fields! { "java/lang/String" { VALUE = "value", CODER = "coder" } }

const LATIN1: i8 = 0;
const UTF16: i8 = 1;

/// A string's characters, as it stores them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Characters<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

impl<'a> Characters<'a> {
    pub fn of(string: Obj<'a>) -> Self {
        match string.object(VALUE.offset()) {
            Some(value) if string.get::<i8>(CODER.offset()) == UTF16 => Self::Utf16(value.elements()),
            value => Self::Latin1(value.map_or(&[], Obj::elements)),
        }
    }

    pub fn to_utf16(self) -> Vec<u16> {
        match self {
            Self::Latin1(bytes) => bytes.iter().copied().map(u16::from).collect(),
            Self::Utf16(units) => units.to_vec(),
        }
    }
}

/// The text of a string, with lone surrogates as `cortado_classfile::text` keeps them.
pub fn to_rust(string: Obj<'_>) -> String {
    match Characters::of(string) {
        Characters::Latin1(bytes) => bytes.iter().copied().map(char::from).collect(),
        Characters::Utf16(units) => text::from_utf16(units),
    }
}

pub fn new(t: &mut Mutator, text: &str) -> Throws<Handle> {
    if text.is_ascii() { from_latin1(t, text.as_bytes()) } else { from_utf16(t, &text::to_utf16(text)) }
}

pub fn from_modified_utf8(t: &mut Mutator, bytes: &[u8]) -> Throws<Handle> {
    if bytes.is_ascii() { from_latin1(t, bytes) } else { from_utf16(t, &text::decode_utf16(bytes)) }
}

pub fn from_utf16(t: &mut Mutator, units: &[u16]) -> Throws<Handle> {
    match units.iter().map(|&unit| u8::try_from(unit)).collect::<Result<Vec<_>, _>>() {
        Ok(bytes) => from_latin1(t, &bytes),
        Err(_) => with_value(t, &units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(), UTF16),
    }
}

fn from_latin1(t: &mut Mutator, bytes: &[u8]) -> Throws<Handle> {
    with_value(t, bytes, LATIN1)
}

fn with_value(t: &mut Mutator, bytes: &[u8], coder: i8) -> Throws<Handle> {
    let string = new_instance(t, Class::string())?;
    t.scoped(|t| {
        let value = new_array(t, Class::primitive_array(Kind::Byte), bytes.len().try_into().unwrap_or(i32::MAX))?;
        // SAFETY: nothing else has seen the array.
        unsafe { value.obj(t).elements_mut() }.copy_from_slice(bytes);
        string.set_object(t, VALUE.offset(), value);
        string.set(t, CODER.offset(), coder);
        Ok(string)
    })
}

#[derive(Default)]
struct Interned {
    /// Each string with its hash. The roots are weak.
    table: HashTable<(u64, RootCell)>,
    /// The hashes of the strings that may be young.
    recent: Vec<u64>,
    hasher: DefaultHashBuilder,
}

static INTERNED: LazyLock<Mutex<Interned>> = LazyLock::new(Mutex::default);

/// The one interned string that equals `string`.
pub fn intern<'t>(t: &'t Mutator, string: Obj<'t>) -> Obj<'t> {
    let characters = Characters::of(string);
    let interned = &mut *INTERNED.lock();
    let hash = interned.hasher.hash_one(characters);
    let equal = |entry: &(u64, RootCell)| entry.0 == hash && entry.1.get(t).map(Characters::of) == Some(characters);
    let entry = interned.table.entry(hash, equal, |entry| entry.0).or_insert_with(|| {
        let cell = RootCell::new();
        cell.set(Some(string));
        interned.recent.push(hash);
        (hash, cell)
    });
    entry.get().1.get(t).unwrap_or(string)
}

pub(crate) fn is_interned(t: &Mutator, string: Obj<'_>) -> bool {
    let interned = INTERNED.lock();
    interned
        .table
        .iter_hash(interned.hasher.hash_one(Characters::of(string)))
        .any(|entry| entry.1.get(t) == Some(string))
}

pub fn new_interned(t: &mut Mutator, text: &str) -> Throws<Handle> {
    let string = new(t, text)?;
    Ok(t.handle(intern(t, string.obj(t))))
}

pub(crate) fn visit_interned(whole_heap: bool, visit: &mut dyn FnMut(&mut Root)) {
    let Interned { table, recent, .. } = &*INTERNED.lock();
    if whole_heap {
        table.iter().for_each(|entry| entry.1.visit(visit));
    } else {
        recent.iter().flat_map(|&hash| table.iter_hash(hash)).for_each(|entry| entry.1.visit(visit));
    }
}

/// Forgets the strings that a collection found dead.
pub(crate) fn sweep_interned(whole_heap: bool) {
    let Interned { table, recent, .. } = &mut *INTERNED.lock();
    let is_dead = |entry: &(u64, RootCell)| entry.1.untracked().is_none();
    let is_young = |entry: &(u64, RootCell)| entry.1.untracked().is_some_and(|it| vm().collector.is_young(it));
    if whole_heap {
        table.retain(|entry| !is_dead(entry));
    }
    recent.retain(|&hash| {
        while let Ok(dead) = table.find_entry(hash, is_dead) {
            dead.remove();
        }
        table.find(hash, is_young).is_some()
    });
}

//! The contents of a program's file: a table of classes, each decoded when it is first asked for.
//!
//! A class's place in the table is its id, in every run. So profiles and machine code can name classes as they are.

use std::borrow::Cow;
use std::hash::Hash;

use cortado_api::{ClassId, TrapReason};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Key, StoredCode, Verification, decode, encode};

/// Later classes are not remembered.
const MAX_CLASSES: usize = 1 << 16;
/// A table with this many times the classes of the largest run is mostly old versions, and is started afresh.
const STALENESS: usize = 3;

pub type Fingerprint = [u8; 16];

/// Of a class file, and of whatever else decides how the class is laid out and dispatched.
pub fn fingerprint(bytes: &[u8], surroundings: impl Hash) -> Fingerprint {
    Key::default().with((xxhash_rust::xxh3::xxh3_128(bytes), surroundings)).to_bytes()
}

/// Bytes that stay in the mapped file until they are replaced.
#[derive(Clone, Default, Deserialize)]
pub struct Bytes<'a>(#[serde(borrow)] pub Cow<'a, [u8]>);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Bytes<'_> {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Bytes(encode(value).into())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct ClassMemory<'a> {
    #[serde(borrow)]
    pub verification: Option<Verification<'a>>,
    /// The class files that the JDK generated for its lambdas, by a fingerprint of what each was made from.
    pub lambdas: Vec<(Fingerprint, Bytes<'a>)>,
    /// Ascending by index.
    methods: Vec<(u16, MethodMemory<'a>)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct MethodMemory<'a> {
    #[serde(borrow)]
    profile: Bytes<'a>,
    /// For calls, and for running loops.
    pub code: Vec<StoredCode<'a>>,
}

impl<'a> ClassMemory<'a> {
    pub fn method(&mut self, index: u16) -> Option<&mut MethodMemory<'a>> {
        let position = self.methods.binary_search_by_key(&index, |method| method.0).ok()?;
        Some(&mut self.methods[position].1)
    }

    pub fn method_or_new(&mut self, index: u16) -> &mut MethodMemory<'a> {
        let position = self.methods.binary_search_by_key(&index, |method| method.0).unwrap_or_else(|position| {
            self.methods.insert(position, (index, MethodMemory::default()));
            position
        });
        &mut self.methods[position].1
    }
}

impl MethodMemory<'_> {
    /// The profile's cells, and the speculations that have failed.
    pub fn profile(&self) -> (Vec<u32>, Vec<(u32, TrapReason)>) {
        decode(&self.profile.0)
    }

    pub fn set_profile(&mut self, cells: &[u32], traps: &[(u32, TrapReason)]) {
        self.profile = Bytes::of(&(cells, traps));
    }
}

#[derive(Default, Serialize, Deserialize)]
struct File<'a> {
    most_in_a_run: usize,
    #[serde(borrow)]
    classes: Vec<(Fingerprint, Bytes<'a>)>,
}

struct Entry {
    fingerprint: Fingerprint,
    stored: &'static [u8],
    decoded: Option<Box<ClassMemory<'static>>>,
    /// A class file may be defined several times, and each copy has an id of its own.
    next_copy: Option<ClassId>,
}

pub struct Memory {
    /// By id, which starts at 1.
    entries: Vec<Entry>,
    /// The first copy that this run has not yet defined.
    unclaimed: HashMap<Fingerprint, ClassId>,
    claimed: usize,
    most_in_a_run: usize,
}

impl Memory {
    pub fn new(contents: &'static [u8]) -> Self {
        let File { most_in_a_run, classes } = decode(contents);
        let entry = |(fingerprint, Bytes(stored))| {
            let Cow::Borrowed(stored) = stored else { unreachable!("decoding borrows") };
            Entry { fingerprint, stored, decoded: None, next_copy: None }
        };
        let mut entries: Vec<_> = classes.into_iter().map(entry).collect();
        let mut unclaimed = HashMap::with_capacity(entries.len());
        for (index, entry) in entries.iter_mut().enumerate().rev() {
            entry.next_copy = unclaimed.insert(entry.fingerprint, ClassId(index as u32 + 1));
        }
        Memory { entries, unclaimed, claimed: 0, most_in_a_run }
    }

    /// Ids up to this one are the table's. They are given to no other class, even after theirs is unloaded.
    pub fn last_id(&self) -> u32 {
        self.entries.len() as u32
    }

    /// The id of a class that is being defined, unless the table is full.
    pub fn claim(&mut self, fingerprint: Fingerprint) -> Option<ClassId> {
        let id = match self.unclaimed.remove(&fingerprint) {
            Some(id) => {
                self.unclaimed.extend(self.entries[id.0 as usize - 1].next_copy.map(|next| (fingerprint, next)));
                id
            }
            None if self.entries.len() == MAX_CLASSES => return None,
            None => {
                self.entries.push(Entry { fingerprint, stored: &[], decoded: None, next_copy: None });
                ClassId(self.last_id())
            }
        };
        self.claimed += 1;
        Some(id)
    }

    pub fn class(&mut self, id: ClassId) -> Option<&mut ClassMemory<'static>> {
        let entry = self.entries.get_mut(id.0 as usize - 1)?;
        Some(entry.decoded.get_or_insert_with(|| Box::new(decode(entry.stored))))
    }

    pub fn encode(&self) -> Vec<u8> {
        let most_in_a_run = self.most_in_a_run.max(self.claimed);
        let bytes = |entry: &Entry| entry.decoded.as_ref().map_or(Bytes(entry.stored.into()), Bytes::of);
        let kept = if self.entries.len() > STALENESS * most_in_a_run { &[] } else { &self.entries[..] };
        encode(&File { most_in_a_run, classes: kept.iter().map(|entry| (entry.fingerprint, bytes(entry))).collect() })
    }
}

//! The contents of a program's file: a table of classes, each decoded when it is first asked for.
//!
//! A class's place in the table is its id, in every run. So profiles and machine code can name classes as they are.

use std::borrow::Cow;
use std::hash::Hash;
use std::io::{self, Write};

use cortado_api::{ClassId, TrapReason};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Key, StoredCode, Verification, decode, encode};

/// Later classes are not remembered.
const MAX_CLASSES: usize = 1 << 16;
/// A table with this many times the classes of the largest run is mostly old versions, and is started afresh.
const STALENESS: usize = 3;

pub type Fingerprint = [u8; 16];

pub fn digest(bytes: &[u8]) -> Fingerprint {
    xxhash_rust::xxh3::xxh3_128(bytes).to_le_bytes()
}

/// Of anything small. For a class it is of its file's digest, and of whatever else decides its layout and its tables.
pub fn fingerprint(facts: impl Hash) -> Fingerprint {
    Key::default().with(facts).to_bytes()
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

/// It is followed by the bytes of each class's [`ClassMemory`].
#[derive(Default, Serialize, Deserialize)]
struct Header<'a> {
    most_in_a_run: usize,
    #[serde(borrow)]
    well_formed: Bytes<'a>,
    script: Bytes<'a>,
    /// The fingerprints of the classes, by id.
    fingerprints: Bytes<'a>,
}

struct Entry {
    fingerprint: Fingerprint,
    stored: &'static [u8],
    decoded: Option<Box<ClassMemory<'static>>>,
    /// A class file may be defined several times, and each copy has an id of its own.
    next_copy: Option<ClassId>,
}

pub struct Memory {
    /// The size of the file.
    pub bytes: usize,
    /// What the runtime can do ahead of the program, in its own encoding.
    pub script: &'static [u8],
    /// By id, which starts at 1.
    entries: Vec<Entry>,
    /// The first copy that this run has not yet defined.
    unclaimed: HashMap<Fingerprint, ClassId>,
    /// The digests of the files that have passed the format checks: in earlier runs, ascending, and in this one.
    well_formed: &'static [Fingerprint],
    newly_well_formed: Vec<Fingerprint>,
    claimed: usize,
    most_in_a_run: usize,
}

impl Memory {
    pub fn new(contents: &'static [u8]) -> Self {
        let (Header { most_in_a_run, well_formed, script, fingerprints }, mut rest) =
            postcard::take_from_bytes(contents).unwrap_or_default();
        let classes = std::iter::from_fn(|| {
            let stored;
            (stored, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(stored)
        });
        let mapped = |Bytes(bytes): Bytes<'static>| if let Cow::Borrowed(bytes) = bytes { bytes } else { &[][..] };
        let entry = |(&fingerprint, stored)| Entry { fingerprint, stored, decoded: None, next_copy: None };
        let (well_formed, fingerprints) = (mapped(well_formed).as_chunks().0, mapped(fingerprints).as_chunks().0);
        let mut entries: Vec<_> = fingerprints.iter().zip(classes).take(MAX_CLASSES).map(entry).collect();
        let mut unclaimed = HashMap::with_capacity(entries.len());
        for (index, entry) in entries.iter_mut().enumerate().rev() {
            entry.next_copy = unclaimed.insert(entry.fingerprint, ClassId(index as u32 + 1));
        }
        let (bytes, script) = (contents.len(), mapped(script));
        Memory {
            bytes,
            script,
            entries,
            unclaimed,
            well_formed,
            newly_well_formed: Vec::new(),
            claimed: 0,
            most_in_a_run: most_in_a_run.min(MAX_CLASSES),
        }
    }

    /// Whether the class file with this digest passed the format checks in an earlier run.
    pub fn is_well_formed(&self, digest: Fingerprint) -> bool {
        self.well_formed.binary_search(&digest).is_ok()
    }

    pub fn note_well_formed(&mut self, digest: Fingerprint) {
        if self.entries.len() < MAX_CLASSES && self.newly_well_formed.len() < MAX_CLASSES {
            self.newly_well_formed.push(digest);
        }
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

    pub fn write(&self, script: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let most_in_a_run = self.most_in_a_run.max(self.claimed);
        if self.entries.len() > STALENESS * most_in_a_run {
            return out.write_all(&encode(&Header { most_in_a_run, ..Header::default() }));
        }
        let mut well_formed = [self.well_formed, &self.newly_well_formed].concat();
        well_formed.sort_unstable();
        well_formed.dedup();
        out.write_all(&encode(&Header {
            most_in_a_run,
            well_formed: Bytes(well_formed.into_flattened().into()),
            script: Bytes(script.into()),
            fingerprints: Bytes(self.entries.iter().flat_map(|entry| entry.fingerprint).collect()),
        }))?;
        self.entries.iter().try_for_each(|entry| {
            out.write_all(&encode(&entry.decoded.as_ref().map_or(Bytes(entry.stored.into()), Bytes::of)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_in_a_file_are_held_to_the_limit() {
        let fingerprints = Bytes(vec![0; size_of::<Fingerprint>() * (MAX_CLASSES + 1)].into());
        let header = encode(&Header { most_in_a_run: usize::MAX, fingerprints, ..Header::default() });
        let mut memory = Memory::new([header, vec![0; MAX_CLASSES + 1]].concat().leak());
        assert_eq!(memory.last_id() as usize, MAX_CLASSES);
        assert_eq!(memory.claim([1; 16]), None);
        memory.write(&[], &mut io::sink()).unwrap();
    }
}

//! Reads the files in folders and jars.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Bounded, Refusal};

pub(crate) const MANIFEST: &str = "META-INF/MANIFEST.MF";

/// Files by their names in a jar.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// The files that `wanted` names, as a class loader would see them: the first of each name, but all lists of services.
pub(crate) fn read(class_path: &[PathBuf], wanted: &dyn Fn(&str) -> bool) -> Bounded<Files> {
    let mut reader = Reader { files: Files::new(), wanted, jars: Vec::new(), folders: Vec::new() };
    for entry in class_path {
        reader.entry(entry).map_err(|error| Refusal(format!("cannot read {}: {error}", entry.display())))?;
    }
    Ok(reader.files)
}

struct Reader<'a> {
    files: Files,
    wanted: &'a dyn Fn(&str) -> bool,
    /// Those that have been read, as manifests may name each other.
    jars: Vec<PathBuf>,
    /// Those that are being read, as a link may lead back to one.
    folders: Vec<PathBuf>,
}

impl Reader<'_> {
    fn entry(&mut self, path: &Path) -> io::Result<()> {
        if path.is_dir() { self.folder(path, "") } else { self.jar(path.canonicalize()?) }
    }

    fn add(&mut self, name: String, bytes: Vec<u8>) {
        match self.files.entry(name) {
            Entry::Vacant(first) => _ = first.insert(bytes),
            Entry::Occupied(list) if list.key().starts_with("META-INF/services/") => {
                list.into_mut().extend(b"\n".iter().chain(&bytes));
            }
            Entry::Occupied(_) => {}
        }
    }

    fn folder(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        let real = folder.canonicalize()?;
        if self.folders.contains(&real) {
            return Ok(());
        }
        self.folders.push(real);
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().to_string_lossy()));
            if path.is_dir() {
                self.folder(&path, &format!("{name}/"))?;
            } else if path.is_file() && (self.wanted)(&name) {
                self.add(name, fs::read(path)?);
            }
        }
        self.folders.pop();
        Ok(())
    }

    fn jar(&mut self, path: PathBuf) -> io::Result<()> {
        if self.jars.contains(&path) {
            return Ok(());
        }
        self.jars.push(path.clone());
        let (mut jar, mut linked) = (zip::ZipArchive::new(io::BufReader::new(File::open(&path)?))?, Vec::new());
        for index in 0..jar.len() {
            let (mut entry, mut bytes) = (jar.by_index(index)?, Vec::new());
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let is_wanted = entry.is_file() && (self.wanted)(&name);
            if is_wanted || name == MANIFEST {
                entry.read_to_end(&mut bytes)?;
            }
            if name == MANIFEST {
                let manifest = String::from_utf8_lossy(&bytes).replace('\r', "").replace("\n ", "");
                let names = manifest
                    .lines()
                    .filter_map(|line| line.strip_prefix("Class-Path:"))
                    .flat_map(str::split_whitespace);
                linked.extend(names.map(|name| path.with_file_name(name.replace("%20", " "))));
            }
            if is_wanted {
                self.add(name, bytes);
            }
        }
        linked.iter().filter(|other| other.exists()).try_for_each(|other| self.entry(other))
    }
}

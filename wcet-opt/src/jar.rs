//! Writes the optimised program.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use cortado_classfile::{ClassFile, Replacement};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::analysis::{ATTRIBUTE, LoopBound};
use crate::class_path::{self, Files, MANIFEST};
use crate::program::{ClassId, PARSING};
use crate::{Analyser, Bounded, MethodId, Refusal};

/// Writes every file of the class path as one jar, with the rewritten methods and the targets' stated loop bounds.
/// Gives an analyser for what was written, in which methods have the ids that they had before.
pub fn write_jar(mut analyser: Analyser, targets: &[MethodId], path: &Path) -> Bounded<Analyser> {
    let mut methods: BTreeSet<MethodId> = analyser.task(targets)?;
    methods.extend(analyser.program.bodies.iter().filter(|(_, body)| body.bounds.is_some()).map(|(&method, _)| method));
    let methods: Vec<_> = methods.into_iter().filter(|method| analyser.program.is_own(method.class)).collect();
    // A signature would no longer match.
    let is_signature = |name: &str| {
        name.starts_with("META-INF/") && [".SF", ".RSA", ".DSA", ".EC"].iter().any(|end| name.ends_with(end))
    };
    // An earlier run may have left the jar in one of the folders.
    let (entries, earlier) = (&analyser.program.class_path, path.canonicalize().unwrap_or_default());
    let own_names = Vec::from_iter(entries.iter().filter_map(|it| earlier.strip_prefix(it.canonicalize().ok()?).ok()));
    let is_output = |name: &str| own_names.contains(&Path::new(name));
    let mut files = class_path::read(entries, &|name| !is_signature(name) && !is_output(name))?;
    for group in methods.chunk_by(|first, second| first.class == second.class) {
        let name = format!("{}.class", analyser.program.names(group[0])[0]);
        files.extend(analyser.class_bytes(group[0].class, group)?.map(|bytes| (name, bytes)));
    }
    write_files(&files, path).map_err(|error| Refusal(format!("cannot write {}: {error}", path.display())))?;
    Ok(Analyser::new(analyser.program.with_files(&files)?, analyser.model, analyser.mode))
}

fn write_files(files: &Files, path: &Path) -> io::Result<()> {
    let mut jar = ZipWriter::new(BufWriter::new(File::create(path)?));
    // `JarInputStream` looks for the manifest at the start.
    for (name, bytes) in files.get_key_value(MANIFEST).into_iter().chain(files.iter().filter(|file| file.0 != MANIFEST))
    {
        jar.start_file(name, SimpleFileOptions::default())?;
        jar.write_all(bytes)?;
    }
    // Frameworks that scan a package ask for its folder.
    let folders = files.keys().flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..=end]));
    for folder in BTreeSet::from_iter(folders) {
        jar.add_directory(folder, SimpleFileOptions::default())?;
    }
    jar.finish()?.flush()
}

impl Analyser {
    /// The class file, unless none of `methods` changes it.
    fn class_bytes(&mut self, class: ClassId, methods: &[MethodId]) -> Bounded<Option<Vec<u8>>> {
        let name = self.program.class(class).name().to_owned();
        let broken = |problem: &str| Refusal(format!("cannot write the class {name}: {problem}"));
        let outlines = methods.iter().map(|&method| self.outline(method)).collect::<Bounded<Vec<_>>>()?;
        let mut replacements = Vec::new();
        for (&method, outline) in methods.iter().zip(&outlines) {
            let (code, mut attributes) = (&outline.body.code, Vec::new());
            // Even an empty list keeps the source's annotations from being matched with rewritten loops.
            if !outline.stated.is_empty() || outline.body.bounds.is_some() {
                attributes.push((ATTRIBUTE, LoopBound::encode(&outline.stated)));
            }
            if outline.body.bounds.is_some() {
                let stack_map = self.program.stack_map(method, code).ok_or_else(|| broken("it has no stack map"))?;
                attributes.push(("StackMapTable", stack_map));
            }
            replacements.extend((!attributes.is_empty()).then_some(Replacement {
                method: method.index,
                code,
                attributes,
            }));
        }
        if replacements.is_empty() {
            return Ok(None);
        }
        let bytes =
            self.program.class_mut(class).write(&replacements).ok_or_else(|| broken("its constant pool is full"))?;
        let written = ClassFile::parse(bytes[..].into(), PARSING).map_err(|error| broken(&error.to_string()))?;
        self.program.verify(&written).map_err(|problem| broken(&problem))?;
        Ok(Some(bytes))
    }
}

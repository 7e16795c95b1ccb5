//! The classes under analysis, their sources, and the present code of each method.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cortado_classfile::{Access, ClassFile, Code, Method, ParseOptions};
use hashbrown::{HashMap, HashSet};

use crate::analysis::LoopBound;
use crate::class_path::{self, Files};
use crate::source::Source;
use crate::{Bounded, Refusal};

/// The first class file version whose code has stack maps and no subroutines.
const OLDEST_VERSION: u16 = 51;

/// Finds a class file of the JDK by its internal name.
pub type Library = Box<dyn Fn(&str) -> Option<Box<[u8]>> + Send + Sync>;

pub(crate) const PARSING: ParseOptions = ParseOptions { trusted: false, max_major: 69, preview: true };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClassId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId {
    pub(crate) class: ClassId,
    pub(crate) index: usize,
}

/// An instruction of the code as it was loaded.
pub(crate) type Origin = (MethodId, u32);

/// A method's code, as loaded or as rewritten.
pub(crate) struct Body {
    pub code: Code,
    /// The annotated loop bounds of rewritten code, whose lines no longer lead to the annotations.
    pub bounds: Option<Vec<LoopBound>>,
    /// For rewritten code, where the instruction at each bci came from.
    pub origins: HashMap<u32, Origin>,
}

impl Body {
    /// Where the instruction at `bci` of `method`, whose code this is, came from.
    pub fn origin(&self, method: MethodId, bci: u32) -> Origin {
        self.origins.get(&bci).copied().unwrap_or((method, bci))
    }
}

pub struct Program {
    pub(crate) class_path: Vec<PathBuf>,
    /// The classes of the class path, and then those of the JDK that were needed.
    classes: Vec<Arc<ClassFile>>,
    own_classes: usize,
    ids: HashMap<String, Option<ClassId>>,
    /// The classes that a multi-release jar has more than once.
    versioned: HashSet<String>,
    checked: HashMap<ClassId, Bounded<()>>,
    /// The classes that can have instances of each type, or `None` if a lambda can be one.
    pub(crate) instances: HashMap<ClassId, Option<Arc<[ClassId]>>>,
    pub(crate) bodies: HashMap<MethodId, Arc<Body>>,
    library: Library,
    source_path: Vec<PathBuf>,
    sources: HashMap<PathBuf, Option<Arc<Source>>>,
}

impl Program {
    /// Reads every class in the folders and jars of `class_path`.
    pub fn load(class_path: &[PathBuf], source_path: &[PathBuf], library: Library) -> Bounded<Program> {
        let files = class_path::read(class_path, &|name| name.ends_with(".class"))?;
        Ok(Program { class_path: class_path.into(), ..Program::from_files(&files, source_path, library)? })
    }

    fn from_files(files: &Files, source_path: &[PathBuf], library: Library) -> Bounded<Program> {
        let (class_path, classes, ids, versioned, checked, instances, bodies, sources) = Default::default();
        let source_path = source_path.into();
        let mut program = Program {
            class_path,
            classes,
            own_classes: 0,
            ids,
            versioned,
            checked,
            instances,
            bodies,
            library,
            source_path,
            sources,
        };
        for (path, bytes) in files {
            let Some(name) = path.strip_suffix(".class").filter(|name| !name.ends_with("module-info")) else {
                continue;
            };
            if let Some((_, name)) = name.strip_prefix("META-INF/versions/").and_then(|rest| rest.split_once('/')) {
                program.versioned.insert(name.into());
                continue;
            }
            let class =
                ClassFile::parse(bytes[..].into(), PARSING).map_err(|error| Refusal(format!("{path}: {error}")))?;
            // No class loader would find a class in any other place.
            if class.name() == name {
                program.ids.insert(name.into(), Some(ClassId(program.classes.len())));
                program.classes.push(Arc::new(class));
            }
        }
        Ok(Program { own_classes: program.classes.len(), ..program })
    }

    /// The same sources and JDK, with other files on the class path.
    pub(crate) fn with_files(self, files: &Files) -> Bounded<Program> {
        Program::from_files(files, &self.source_path, self.library)
    }

    /// Whether the analyses can rely on the class's code.
    pub(crate) fn check(&mut self, id: ClassId) -> Bounded<()> {
        if self.is_own(id) && !self.checked.contains_key(&id) {
            let class = self.class(id);
            let verdict = match class.major {
                _ if self.versioned.contains(class.name()) => {
                    Err("a multi-release jar has several versions of the class; keep one".into())
                }
                OLDEST_VERSION.. => self.verify(&class),
                _ => Err("the class is older than Java 7; compile it again".into()),
            };
            self.checked.insert(id, verdict.map_err(|problem| Refusal(format!("{}: {problem}", self.file_name(id)))));
        }
        self.checked.get(&id).cloned().unwrap_or(Ok(()))
    }

    /// The class that Java source names so, where a dot may also lead to a nested class.
    pub(crate) fn find_dotted(&mut self, name: &str) -> Option<ClassId> {
        let nested = |name: &String| name.rsplit_once('/').map(|(outer, inner)| format!("{outer}${inner}"));
        std::iter::successors(Some(name.replace('.', "/")), nested).find_map(|name| self.find(&name))
    }

    /// The method that `package.Class.method` names. A descriptor may follow.
    pub fn target(&mut self, text: &str) -> Bounded<MethodId> {
        let refusal = |problem: String| Refusal(format!("the target {text}: {problem}"));
        let (path, descriptor) = text.split_at(text.find('(').unwrap_or(text.len()));
        let (class, name) = path.rsplit_once('.').ok_or_else(|| refusal("expected Class.method".into()))?;
        let id = self.find_dotted(class).ok_or_else(|| refusal(format!("{class} is not on the class path")))?;
        let class = self.class(id);
        let descriptor_of = |index: usize| class.pool.text(class.methods[index].descriptor);
        let mut found: Vec<_> =
            (0..class.methods.len()).filter(|&index| class.pool.text(class.methods[index].name) == name).collect();
        found.retain(|&index| descriptor_of(index).starts_with(descriptor));
        if found.len() > 1 {
            found.retain(|&index| !class.methods[index].access.contains(Access::BRIDGE));
        }
        match found[..] {
            [index] => Ok(MethodId { class: id, index }),
            [] => Err(refusal("the class declares no such method".into())),
            _ => {
                let choices: Vec<_> = found.into_iter().map(descriptor_of).collect();
                Err(refusal(format!("the name is overloaded; add one of {}", choices.join(", "))))
            }
        }
    }

    pub(crate) fn find(&mut self, name: &str) -> Option<ClassId> {
        *self.ids.entry_ref(name).or_insert_with(|| {
            self.classes.push(Arc::new(ClassFile::parse((self.library)(name)?, PARSING).ok()?));
            Some(ClassId(self.classes.len() - 1))
        })
    }

    pub(crate) fn class(&self, id: ClassId) -> Arc<ClassFile> {
        self.classes[id.0].clone()
    }

    pub(crate) fn class_mut(&mut self, id: ClassId) -> &mut ClassFile {
        Arc::make_mut(&mut self.classes[id.0])
    }

    /// The classes of the class path.
    pub(crate) fn own_classes(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.own_classes).map(ClassId)
    }

    pub(crate) fn is_own(&self, id: ClassId) -> bool {
        id.0 < self.own_classes
    }

    pub(crate) fn method(&self, id: MethodId) -> &Method {
        &self.classes[id.class.0].methods[id.index]
    }

    /// The internal name of the method's class, its own name, and its descriptor.
    pub(crate) fn names(&self, id: MethodId) -> [&str; 3] {
        let (class, method) = (&self.classes[id.class.0], self.method(id));
        [class.name(), class.pool.text(method.name), class.pool.text(method.descriptor)]
    }

    pub(crate) fn declared_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        let mut methods = (0..self.classes[class.0].methods.len()).map(|index| MethodId { class, index });
        methods.find(|&id| self.names(id)[1..] == [name, descriptor])
    }

    /// `package.Class.method`
    pub fn name(&self, id: MethodId) -> String {
        let [class, name, _] = self.names(id);
        format!("{}.{name}", class.replace('/', "."))
    }

    /// `None` for a native or abstract method.
    pub(crate) fn body(&mut self, id: MethodId) -> Option<Arc<Body>> {
        if !self.bodies.contains_key(&id) {
            let code = self.class(id.class).code(self.method(id))?;
            self.bodies.insert(id, Arc::new(Body { code, bounds: None, origins: HashMap::new() }));
        }
        self.bodies.get(&id).cloned()
    }

    /// The name of the class's source file, without folders.
    pub(crate) fn file_name(&self, id: ClassId) -> &str {
        let class = &self.classes[id.0];
        let name = if class.source_file == 0 { class.name() } else { class.pool.text(class.source_file) };
        name.rsplit('/').next().unwrap_or(name)
    }

    /// The path of the class's source file below a source folder.
    pub(crate) fn source_name(&self, id: ClassId) -> PathBuf {
        Path::new(self.classes[id.0].name()).with_file_name(self.file_name(id))
    }

    pub(crate) fn source(&mut self, id: ClassId) -> Option<Arc<Source>> {
        let read = |name: &PathBuf| {
            let bytes = self.source_path.iter().find_map(|folder| fs::read(folder.join(name)).ok())?;
            Some(Arc::new(Source::new(&bytes)))
        };
        let name = self.source_name(id);
        self.sources.entry(name).or_insert_with_key(read).clone()
    }

    /// `File.java:line`
    pub(crate) fn place(&self, id: MethodId, bci: u32) -> String {
        let declared = || self.class(id.class).code(self.method(id))?.line_at(bci);
        match self.bodies.get(&id).map_or_else(declared, |body| body.code.line_at(bci)) {
            Some(line) => format!("{}:{line}", self.file_name(id.class)),
            None => format!("{} ({} at bytecode {bci})", self.file_name(id.class), self.name(id)),
        }
    }

    pub(crate) fn refusal(&self, id: MethodId, bci: u32, reason: impl std::fmt::Display) -> Refusal {
        Refusal(format!("{}: {reason}", self.place(id, bci)))
    }
}

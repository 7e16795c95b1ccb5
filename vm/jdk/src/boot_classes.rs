//! Where the boot loader finds class files: patched modules, the runtime image, and the appended class path.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cortado_home::Jdk;
use cortado_runtime::Module;
use cortado_runtime::classes::Source;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use zip::ZipArchive;

use crate::prelude::*;
use crate::shared_object::SharedObject;
use crate::{Launch, launch};

/// `lib/modules`, read by the JDK's own libjimage, which always matches its format.
struct Image {
    file: usize,
    find: unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, &mut i64) -> i64,
    read: unsafe extern "C" fn(usize, i64, *mut c_void, i64) -> i64,
}

impl Image {
    fn open(jdk: &Jdk) -> Result<Self, String> {
        let jimage = SharedObject::of_jdk(jdk, "jimage")?;
        let path = CString::new(jdk.home.join("lib/modules").into_os_string().into_vec()).unwrap_or_default();
        // SAFETY: these are the types in the JDK's `jimage.hpp`.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char, &mut c_int) -> usize = jimage.function(c"JIMAGE_Open")?;
            let (find, read) = (jimage.function(c"JIMAGE_FindResource")?, jimage.function(c"JIMAGE_GetResource")?);
            match open(path.as_ptr(), &mut 0) {
                0 => Err(format!("the runtime image {path:?} is damaged")),
                file => Ok(Self { file, find, read }),
            }
        }
    }

    fn read(&self, module: &str, file: &str) -> Option<Box<[u8]>> {
        let (module, file, mut size) = (CString::new(module).ok()?, CString::new(file).ok()?, 0);
        // SAFETY: the image stays open, and libjimage fills the `size` bytes that it asked for.
        unsafe {
            let location = (self.find)(self.file, module.as_ptr(), c"9.0".as_ptr(), file.as_ptr(), &mut size);
            let mut bytes = (location != 0).then(|| Box::<[u8]>::new_uninit_slice(size as usize))?;
            (self.read)(self.file, location, bytes.as_mut_ptr().cast(), size);
            Some(bytes.assume_init())
        }
    }
}

/// Finds the class files of `java.base` by internal name, with no VM running.
pub fn base_classes(jdk: &Jdk) -> Result<impl Fn(&str) -> Option<Box<[u8]>> + Send + Sync + use<>, String> {
    let image = Image::open(jdk)?;
    Ok(move |name: &str| image.read("java.base", &file_of(name)))
}

fn file_of(class: &str) -> String {
    [class, ".class"].concat()
}

/// A folder or a jar.
struct PathEntry {
    path: PathBuf,
    jar: OnceLock<Option<Mutex<ZipArchive<BufReader<File>>>>>,
}

impl PathEntry {
    fn new(path: PathBuf) -> Self {
        Self { path, jar: OnceLock::new() }
    }

    fn read(&self, file: &str) -> Option<Box<[u8]>> {
        let open = || ZipArchive::new(BufReader::new(File::open(&self.path).ok()?)).ok().map(Mutex::new);
        let Some(jar) = self.jar.get_or_init(open) else { return fs::read(self.path.join(file)).ok().map(Into::into) };
        let mut bytes = Vec::new();
        jar.lock().by_name(file).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes.into())
    }
}

pub struct BootClasses {
    /// Opened only when the boot archive lacks a class.
    image: OnceLock<Image>,
    /// By module name.
    patches: HashMap<String, Vec<PathEntry>>,
    appended: RwLock<Vec<PathEntry>>,
    /// Which entry of `appended` first supplied each package.
    appended_packages: Mutex<HashMap<String, usize>>,
}

impl BootClasses {
    pub fn new(launch: &Launch) -> Self {
        let patches = launch.properties.iter().filter(|(name, _)| name.starts_with("jdk.module.patch."));
        let patches = patches.filter_map(|(_, patch)| patch.split_once('='));
        let entries = |path: &str| std::env::split_paths(path).map(PathEntry::new).collect();
        Self {
            image: OnceLock::new(),
            patches: patches.map(|(module, path)| (module.into(), entries(path))).collect(),
            appended: RwLock::new(launch.boot_class_path.iter().cloned().map(PathEntry::new).collect()),
            appended_packages: Mutex::default(),
        }
    }

    /// Adds to the class path of the running VM, for an agent.
    pub fn append(&self, path: &Path) {
        self.appended.write().push(PathEntry::new(path.into()));
    }

    pub fn has_patches(&self) -> bool {
        !self.patches.is_empty()
    }

    pub fn is_patched(&self, module: &str) -> bool {
        self.patches.contains_key(module)
    }

    pub fn in_image(&self, module: &str, name: &str) -> Option<Source> {
        let open = || Image::open(&library().jdk).unwrap_or_else(|reason| launch::fail_to_start(&reason));
        Source::in_image(module, name, || self.image.get_or_init(open).read(module, &file_of(name)))
    }

    pub fn find(&self, name: &str) -> Option<Source> {
        let package = cortado_classfile::descriptor::package_of(name);
        if let Some(module) = vm().boot_loader.module_of(package).name() {
            let patched = self.patches.get(module).into_iter().flatten().find_map(|entry| entry.read(&file_of(name)));
            return patched.map(Source::from).or_else(|| self.in_image(module, name));
        }
        let (appended, file) = (self.appended.read(), file_of(name));
        let mut entries = appended.iter().enumerate().filter(|_| descriptor::is_class_name(name));
        let (index, bytes) = entries.find_map(|(index, entry)| Some((index, entry.read(&file)?)))?;
        self.appended_packages.lock().entry_ref(package).or_insert(index);
        Some(bytes.into())
    }

    /// The URL of the module, or the path of the class path entry, that a package came from.
    pub fn location_of(&self, package: &str) -> Option<String> {
        match vm().boot_loader.named_module_of(package).and_then(Module::description) {
            Some(module) => Some(module.location.clone().unwrap_or_else(|| format!("jrt:/{}", module.name))),
            None => {
                let index = *self.appended_packages.lock().get(package)?;
                Some(self.appended.read()[index].path.display().to_string())
            }
        }
    }
}

//! Where the start-up cache is, and which of its files belongs to this program.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use cortado_api::Topic;
use cortado_cache::{Folder, Key};
use cortado_home::Jdk;
use cortado_jdk::Program;
use cortado_runtime::CachePlace;

use crate::plugins::Offload;
use crate::{Error, Options, invocation};

/// The value of `--cache`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum CacheChoice {
    /// Under `XDG_CACHE_HOME`.
    #[default]
    Auto,
    Off,
    Folder(PathBuf),
}

impl CacheChoice {
    fn folder(&self) -> Option<Folder> {
        let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual =
            || Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("cortado"));
        match self {
            Self::Auto => usual(),
            Self::Off => None,
            Self::Folder(path) => path::absolute(path).ok(),
        }
        .map(Folder::new)
    }

    /// Implements `--clear-cache`.
    pub(crate) fn clear(&self) -> Result<(), Error> {
        let Some(folder) = self.folder().or_else(|| Self::Auto.folder()) else { return Ok(()) };
        folder.clear().map_err(|error| Error::File(folder.path, error.into()))
    }
}

pub(crate) fn place(options: &Options, jdk: &Jdk, program: &Program) -> Option<CachePlace> {
    let folder = options.cache.folder().filter(|_| !needs_cold_start(options))?;
    let own_file = if *program == Program::Hosted { invocation::own_file()? } else { "/proc/self/exe".into() };
    let files = [own_file, jdk.home.join("lib/modules")].map(fs::metadata);
    let jdk = files.iter().try_fold(Key::default(), |key, file| Some(key.with_file(file.as_ref().ok()?)))?;
    let plugins = (&options.gc, &options.adaptive, &options.disabled_passes);
    let engines = format!("{:?}", (options.jit, options.opt_level, options.offload, options.gpu));
    let key = jdk.with((cortado_x64::processor_features(), options.avoids_avx512, plugins, engines));
    Some(CachePlace { folder, jdk, program: key.with(identity(options, program)?) })
}

/// Whether the run is about the compilers' work, or has plugins whose settings the cache cannot know.
fn needs_cold_start(options: &Options) -> bool {
    let explains = |topic| options.diagnostics.topics.contains(&topic);
    let is_watched = (explains(Topic::Jit) || explains(Topic::Inline)) && !explains(Topic::Cache);
    let files = [&options.diagnostics.dump_folder, &options.report, &options.advice, &options.record_advice];
    let has_plugins = options.inliner.is_some() || !options.added_passes.is_empty();
    is_watched || has_plugins || files.iter().any(|file| file.is_some()) || options.offload == Some(Offload::Always)
}

/// What tells programs apart. Two that share a file only crowd each other, as classes are known by their contents.
fn identity(options: &Options, program: &Program) -> Option<(String, Vec<PathBuf>)> {
    let absolute = |path: &Path| path::absolute(path).unwrap_or_default();
    let class_path = || env::split_paths(options.property("java.class.path").unwrap_or("")).map(|path| absolute(&path));
    Some(match program {
        Program::Class(name) => (name.clone(), class_path().collect()),
        Program::Jar(path) => ("-jar".into(), vec![absolute(path.as_ref())]),
        Program::Module(name) => (format!("-m {name}"), Vec::new()),
        // Most of such a run is the JDK's compiler.
        Program::Source(_) => ("--source".into(), Vec::new()),
        Program::Hosted => ("hosted".into(), env::current_exe().into_iter().collect()),
        _ => return None,
    })
}

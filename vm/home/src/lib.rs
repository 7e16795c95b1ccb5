//! Finds installed JDKs, and makes homes of them. It knows no VM, starts no program and downloads nothing.

mod made;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The feature releases that Cortado runs on, oldest first.
pub const SUPPORTED_RELEASES: [u32; 3] = [17, 21, 25];

const SYSTEM_FOLDER: &str = "/usr/lib/jvm";

const ADVICE: &str = "Cortado runs on the class library of JDK 17, 21 or 25. Install one, for example with\n    \
    sudo apt install openjdk-17-jdk-headless\n\
    or from https://adoptium.net, and name its folder with --jdk=DIR or JAVA_HOME.";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no JDK was found.\n{ADVICE}")]
    NotFound,
    #[error("{0} is not a JDK: it lacks `release`, `lib/modules` or `lib/libjava.so`.\n{ADVICE}")]
    NotAJdk(PathBuf),
    #[error("{0} holds JDK {1}, which is not supported.\n{ADVICE}")]
    Unsupported(PathBuf, u32),
}

/// A JDK of a supported release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    /// Absolute, and free of symbolic links.
    pub home: PathBuf,
    /// The feature release, such as 17.
    pub release: u32,
}

impl Jdk {
    /// The JDK in `folder`.
    pub fn at(folder: &Path) -> Result<Jdk, Error> {
        let not_a_jdk = || Error::NotAJdk(folder.into());
        let home = folder.canonicalize().map_err(|_| not_a_jdk())?;
        let release = release_of(&home).ok_or_else(not_a_jdk)?;
        if !SUPPORTED_RELEASES.contains(&release) {
            return Err(Error::Unsupported(home, release));
        }
        let is_whole = ["lib/modules", "lib/libjava.so"].iter().all(|file| home.join(file).exists());
        if is_whole { Ok(Jdk { home, release }) } else { Err(not_a_jdk()) }
    }

    /// The JDK in whose `bin` folder `program` really lies.
    pub fn owner_of(program: &Path) -> Result<Jdk, Error> {
        let program = program.canonicalize().map_err(|_| Error::NotFound)?;
        program.ancestors().nth(2).map_or(Err(Error::NotFound), Jdk::at)
    }

    /// A program of the JDK, such as `javac`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }
}

fn release_of(home: &Path) -> Option<u32> {
    let text = fs::read_to_string(home.join("release")).ok()?;
    let version = text.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"');
    // JDK 8 calls itself 1.8.
    version.strip_prefix("1.").unwrap_or(version).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The places to look in, most binding first.
#[derive(Clone, Debug)]
pub struct Search {
    /// A folder that the user named. If it holds no supported JDK, that is an error.
    pub named: Option<PathBuf>,
    /// The value of `PATH`.
    pub path: OsString,
    /// A folder that holds JDKs side by side.
    pub system_folder: PathBuf,
}

impl Search {
    /// The search of this process: `named` or else `JAVA_HOME`, then `PATH`, then the system's folder.
    pub fn new(named: Option<PathBuf>) -> Search {
        let named = named.or_else(|| env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from));
        Search { named, path: env::var_os("PATH").unwrap_or_default(), system_folder: SYSTEM_FOLDER.into() }
    }

    /// The named JDK, or else the one that owns `java`, or else the newest installed one.
    pub fn find(&self) -> Result<Jdk, Error> {
        if let Some(folder) = &self.named {
            return Jdk::at(folder);
        }
        let java = env::split_paths(&self.path).map(|folder| folder.join("java")).find(|java| java.exists());
        // `java` may be a version manager's script, or belong to a release that is not supported.
        let owner = java.as_deref().map_or(Err(Error::NotFound), Jdk::owner_of);
        owner.or_else(|error| {
            self.installed().pop().ok_or(if let Error::Unsupported(..) = error { error } else { Error::NotFound })
        })
    }

    /// The supported JDKs in the system's folder, oldest release first.
    pub fn installed(&self) -> Vec<Jdk> {
        let folders = fs::read_dir(&self.system_folder).into_iter().flatten().flatten();
        let mut jdks: Vec<_> = folders.filter_map(|folder| Jdk::at(&folder.path()).ok()).collect();
        jdks.sort_by(|a, b| (a.release, &a.home).cmp(&(b.release, &b.home)));
        jdks.dedup();
        jdks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(folder: &Path, version: &str) -> PathBuf {
        let home = folder.canonicalize().unwrap().join(version);
        for file in ["bin/java", "lib/modules", "lib/libjava.so", "release"].map(|file| home.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("IMPLEMENTOR=\"x\"\nJAVA_VERSION=\"{version}\"\n")).unwrap();
        }
        home
    }

    #[test]
    fn the_most_binding_place_wins() {
        let system = tempfile::tempdir().unwrap();
        let [old, lts, newest] = ["1.8.0_402", "17.0.15", "25"].map(|version| install(system.path(), version));
        let find = |named: Option<&Path>, on_path: &Path, system_folder: &Path| {
            let (named, path) = (named.map(Into::into), on_path.join("bin").into());
            Search { named, path, system_folder: system_folder.into() }.find().map(|jdk| jdk.release)
        };
        let (system, nowhere) = (system.path(), &system.path().join("nowhere"));
        assert_eq!(find(Some(&lts), &newest, system), Ok(17));
        assert_eq!(find(None, &lts, system), Ok(17));
        assert_eq!(find(None, &old, system), Ok(25));
        assert_eq!(find(None, &old, nowhere), Err(Error::Unsupported(old.clone(), 8)));
        assert_eq!(find(Some(nowhere), &lts, system), Err(Error::NotAJdk(nowhere.clone())));
        assert_eq!(find(None, nowhere, nowhere), Err(Error::NotFound));
    }
}

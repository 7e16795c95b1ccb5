//! Homes that Cortado makes: a JDK's files by symbolic link, with Cortado as `bin/java` and as `libjvm.so`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::Jdk;

const MARKER: &str = "cortado-home";
const FORMAT: &str = "Made by cortado --make-home. Format 1.\n";

impl Jdk {
    /// The made home whose `bin/java` is `vm`, if there is one.
    pub fn made_around(vm: &Path) -> Option<Jdk> {
        Jdk::owner_of(vm).ok().filter(|jdk| jdk.home.join(MARKER).exists())
    }

    /// The installed JDK that a made home links to. Any other JDK is its own origin.
    pub fn origin(&self) -> Jdk {
        let release = fs::read_link(self.home.join("release")).ok().filter(|_| self.home.join(MARKER).exists());
        let home = release.as_deref().and_then(Path::parent).unwrap_or(&self.home);
        Jdk { home: home.into(), release: self.release }
    }

    /// Makes `folder` a home of this JDK that runs on `vm`, which must be both a program and a `libjvm.so`.
    ///
    /// A home that was made before is renewed, and keeps the files that someone has put in place of links.
    pub fn make_home(&self, vm: &Path, folder: &Path) -> io::Result<()> {
        let jdk = self.origin().home;
        fs::create_dir_all(folder)?;
        let is_ours = fs::read_to_string(folder.join(MARKER)).is_ok_and(|text| text == FORMAT);
        if !is_ours && fs::read_dir(folder)?.next().is_some() {
            return Err(io::Error::other(
                "this folder is not empty, and is not a home in the format that this Cortado makes",
            ));
        }
        fs::write(folder.join(MARKER), FORMAT)?;
        link_entries(&jdk, folder, &["bin", "lib"])?;
        // The folders of other VMs are left out, and `jvm.cfg` sends every choice of VM to this one.
        link_entries(&jdk.join("lib"), &folder.join("lib"), &["server", "client", "minimal", "zero", "jvm.cfg"])?;
        fs::write(folder.join("lib/jvm.cfg"), "-server KNOWN\n-client IGNORE\n")?;
        link_entries(&jdk.join("lib/server"), &folder.join("lib/server"), &["libjvm.so"])?;
        link(Path::new("../../bin/java"), &folder.join("lib/server/libjvm.so"))?;

        // A tool finds its home from its own real path, so it must be a copy.
        let bin = folder.join("bin");
        fs::create_dir_all(&bin)?;
        for tool in fs::read_dir(jdk.join("bin"))? {
            let tool = tool?;
            match tool.file_name() {
                name if name == "java" || !tool.path().is_file() => {}
                name if name == "jshell" => {
                    replace(&tool.path(), &bin.join("jshell-launcher"))?;
                    fs::write(bin.join(&name), include_str!("jshell.sh"))?;
                    fs::set_permissions(bin.join(name), fs::metadata(tool.path())?.permissions())?;
                }
                name => replace(&tool.path(), &bin.join(name))?,
            }
        }
        replace(vm, &bin.join("java"))
    }
}

/// Drops the links in `folder`, and links it to each entry of `source` but the `excepted` and HotSpot's archives.
fn link_entries(source: &Path, folder: &Path, excepted: &[&str]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_symlink() {
            fs::remove_file(entry.path())?;
        }
    }
    for entry in fs::read_dir(source).into_iter().flatten() {
        let name = entry?.file_name();
        if excepted.iter().all(|excepted| name != *excepted) && !name.as_encoded_bytes().ends_with(b".jsa") {
            link(&source.join(&name), &folder.join(&name))?;
        }
    }
    Ok(())
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    if place.exists() { Ok(()) } else { symlink(target, place) }
}

/// Copies a program without disturbing a process that runs the old one.
fn replace(source: &Path, place: &Path) -> io::Result<()> {
    let fresh = place.with_extension("new");
    fs::copy(source, &fresh)?;
    fs::rename(fresh, place)
}

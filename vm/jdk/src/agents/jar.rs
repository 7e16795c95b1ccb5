//! What the manifest of an agent's jar says.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use zip::ZipArchive;

use crate::locale;

use super::Entry;

#[derive(Clone)]
pub struct AgentJar {
    pub(super) path: String,
    pub(super) options: Option<String>,
    pub(super) entry: Entry,
    pub(super) class: String,
    pub(super) can_redefine: bool,
    pub(super) can_retransform: bool,
    pub(super) can_prefix: bool,
    pub boot_class_path: Vec<PathBuf>,
}

impl AgentJar {
    /// `argument` is `JAR` or `JAR=OPTIONS`.
    pub fn of_option(argument: &str) -> Result<Self, String> {
        Self::of_argument(argument, Entry::Premain)
    }

    pub(super) fn of_argument(argument: &str, entry: Entry) -> Result<Self, String> {
        let (path, options) = argument.split_once('=').map_or((argument, None), |(path, rest)| (path, Some(rest)));
        Self::read(path, options, entry)
    }

    pub(super) fn read(path: &str, options: Option<&str>, entry: Entry) -> Result<Self, String> {
        let manifest =
            manifest_of(path).ok_or_else(|| format!("Error opening zip file or JAR manifest missing : {path}"))?;
        let attributes = main_attributes(&manifest);
        let value = |name: &str| attributes.iter().rfind(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.as_str());
        let is_true = |name| value(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let key = match entry {
            Entry::Premain => "Premain-Class",
            Entry::Attached => "Agent-Class",
            Entry::Launcher => "Launcher-Agent-Class",
        };
        let jar = locale::path(path).canonicalize().unwrap_or_else(|_| locale::path(path));
        let boot_class_path = value("Boot-Class-Path").unwrap_or("").split_ascii_whitespace();
        Ok(Self {
            class: value(key).ok_or_else(|| format!("Failed to find {key} manifest attribute in {path}"))?.into(),
            can_redefine: is_true("Can-Redefine-Classes"),
            can_retransform: is_true("Can-Retransform-Classes"),
            can_prefix: is_true("Can-Set-Native-Method-Prefix"),
            boot_class_path: boot_class_path.map(|uri| jar.with_file_name("").join(path_of(uri))).collect(),
            path: path.into(),
            options: options.map(Into::into),
            entry,
        })
    }
}

fn manifest_of(jar: &str) -> Option<Vec<u8>> {
    let (mut archive, mut bytes) =
        (ZipArchive::new(BufReader::new(File::open(locale::path(jar)).ok()?)).ok()?, Vec::new());
    archive.by_name("META-INF/MANIFEST.MF").ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The names and values of the first section. A line may break inside a character, so lines are joined as bytes.
fn main_attributes(manifest: &[u8]) -> Vec<(String, String)> {
    let manifest = manifest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(manifest);
    let lines = manifest.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut joined: Vec<Vec<u8>> = Vec::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        match (line.strip_prefix(b" "), joined.last_mut()) {
            (Some(rest), Some(last)) => last.extend(rest),
            _ => joined.push(line.into()),
        }
    }
    let attribute = |line: &Vec<u8>| {
        String::from_utf8_lossy(line).split_once(':').map(|(name, value)| (name.into(), value.trim().into()))
    };
    joined.iter().filter_map(attribute).collect()
}

/// The path of a URI, without its query and its escapes.
fn path_of(uri: &str) -> String {
    let mut pieces = uri.split('?').next().unwrap_or(uri).split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend(format!("%{piece}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_first_section_as_editors_save_it() {
        let manifest = b"\xef\xbb\xbfA: caf\xc3\r\n \xa9 \r\nB:b\n\nName: other\n";
        assert_eq!(main_attributes(manifest), [("A".into(), "café".into()), ("B".into(), "b".into())]);
    }

    #[test]
    fn takes_the_escapes_out_of_a_path() {
        assert_eq!(path_of("my%20lib/caf%C3%A9%.jar?query"), "my lib/café%.jar");
    }
}

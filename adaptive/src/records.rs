//! The syntax of the files that users keep: a header with the format's version, and then a record of words on each
//! line. `#` starts a comment.

const VERSION: &str = "1";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("this is no {0} file: it does not start with `cortado-{0} {VERSION}`")]
    Header(&'static str),
    #[error("the format has version {0}, and this Cortado reads version {VERSION}")]
    Version(String),
    #[error("line {0}: expected {1}")]
    Line(usize, &'static str),
    #[error("no line for the level {0}")]
    Missing(&'static str),
}

pub(crate) fn header(kind: &str) -> String {
    format!("cortado-{kind} {VERSION}")
}

/// Gives each record of a file to `read`, which answers `None` unless it is what `expected` describes.
pub(crate) fn read(
    text: &str,
    kind: &'static str,
    expected: &'static str,
    mut read: impl FnMut(&[&str]) -> Option<()>,
) -> Result<(), FormatError> {
    let words = |line| Vec::from_iter(str::split(line, '#').take(1).flat_map(str::split_ascii_whitespace));
    let lines = text.trim_start_matches('\u{feff}').split_inclusive('\n').flat_map(|line| line.trim_end().split('\r'));
    let mut records = (1..).zip(lines.map(words)).filter(|(_, words)| !words.is_empty());
    match records.next().unwrap_or_default().1[..] {
        [name, _] if name.strip_prefix("cortado-") != Some(kind) => Err(FormatError::Header(kind)),
        [_, VERSION] => records.try_for_each(|(number, words)| read(&words).ok_or(FormatError::Line(number, expected))),
        [_, version] => Err(FormatError::Version(version.into())),
        _ => Err(FormatError::Header(kind)),
    }
}

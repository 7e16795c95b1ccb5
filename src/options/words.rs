//! The words of a command line, with `@file` arguments expanded as they are reached.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;

use super::UsageError;
use cortado_jdk::locale::{self, decode};

pub(super) struct Words {
    rest: VecDeque<OsString>,
    /// How many words at the front came from a file. They are not expanded again.
    from_file: usize,
    pub expands_files: bool,
    has_options_file: bool,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Words {
        let rest = words.into_iter().map(Into::into).collect();
        Words { rest, from_file: 0, expands_files: true, has_options_file: false }
    }

    pub fn next(&mut self) -> Result<Option<String>, UsageError> {
        while let Some(word) = self.rest.pop_front() {
            let word = decode(word.as_encoded_bytes());
            let may_expand = self.expands_files && self.from_file == 0;
            self.from_file = self.from_file.saturating_sub(1);
            match word.strip_prefix('@').filter(|path| may_expand && !path.is_empty()) {
                None => return Ok(Some(word)),
                Some(escaped) if escaped.starts_with('@') => return Ok(Some(escaped.into())),
                Some(path) => self.put_back(split_file(&read(path)?)),
            }
        }
        Ok(None)
    }

    /// Makes the words of a `-XX:VMOptionsFile` the next ones. As in HotSpot there can be one, so none includes itself.
    pub fn include_options_file(&mut self, path: &str) -> Result<(), UsageError> {
        if std::mem::replace(&mut self.has_options_file, true) {
            return Err(UsageError(format!("-XX:VMOptionsFile may be given only once, and {path} is a second one")));
        }
        self.put_back(split_options(&read(path)?, path)?);
        Ok(())
    }

    /// Makes `words` the next ones.
    pub fn put_back(&mut self, words: Vec<String>) {
        self.from_file += words.len();
        words.into_iter().rev().for_each(|word| self.rest.push_front(locale::encode(&word)));
    }

    /// The words that are left, untouched: they are the program's.
    pub fn finish(self) -> Vec<OsString> {
        self.rest.into()
    }
}

fn read(path: &str) -> Result<String, UsageError> {
    let bytes =
        fs::read(locale::path(path)).map_err(|error| UsageError(format!("could not open `{path}': {error}")))?;
    Ok(decode(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)))
}

/// Splits the text of a variable or an options file, where only white space and quotes mean anything.
pub(super) fn split_options(text: &str, source: &str) -> Result<Vec<String>, UsageError> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        match (quote, character) {
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => (quote, _) = (None, word.get_or_insert_default()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if quote.is_none() { Ok(words) } else { Err(UsageError(format!("Unmatched quote in {source}"))) }
}

/// Splits text by the rules of `java`'s argument files. White space separates words and `#` starts a comment.
/// Quotes group, up to the end of the line. Only within them does a backslash escape, or join two lines.
fn split_file(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let literal = match (quote, character) {
            (_, '\n' | '\r') | (None, ' ' | '\t' | '\x0C') => {
                words.extend(word.take());
                quote = None;
                continue;
            }
            (None, '#') if word.is_none() => {
                characters.find(|&character| character == '\n');
                continue;
            }
            (None, '"' | '\'') => {
                quote = Some(character);
                None
            }
            (Some(open), _) if open == character => {
                quote = None;
                None
            }
            (Some(_), '\\') => match characters.next() {
                Some('\n' | '\r') => {
                    while characters.next_if(char::is_ascii_whitespace).is_some() {}
                    None
                }
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                Some('f') => Some('\x0C'),
                other => other,
            },
            _ => Some(character),
        };
        word.get_or_insert_default().extend(literal);
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn argument_files_follow_javas_rules() {
        let text = "-cp a\\b # comment\n\"two words\" '' -Dx=\"it's\\t\\\n   joined\"#1 \"open\nlast";
        assert_eq!(super::split_file(text), ["-cp", "a\\b", "two words", "", "-Dx=it's\tjoined#1", "open", "last"]);
    }
}

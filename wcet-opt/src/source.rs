//! As much of a Java source file as annotations need: its `@WCA` comments, its loop statements and its imports.

use std::ops::RangeInclusive;

const MARK: &str = "@WCA";
/// A statement with more `do` and `if` statements directly inside each other is not read. This keeps to the stack.
const MAX_NESTING: usize = 500;

/// A `for`, `while` or `do` statement. Lines count from 1.
pub(crate) struct Statement {
    pub lines: RangeInclusive<usize>,
    /// The line on which its body opens.
    pub head_end: usize,
    /// The line of the `while` that ends a `do`.
    tail: Option<usize>,
    /// It runs code of its own before its first turn, as a `for` with an initialiser does.
    pub has_prologue: bool,
    pub parent: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Source {
    pub lines: Vec<String>,
    /// In the order in which they start.
    pub loops: Vec<Statement>,
    /// The line of each annotation, and its text after the mark.
    pub notes: Vec<(usize, String)>,
    /// As in `java.util.*`, static or not.
    pub imports: Vec<String>,
    /// Whether each line has a comment and nothing else.
    is_comment: Vec<bool>,
}

impl Source {
    pub fn new(bytes: &[u8]) -> Source {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim_start_matches('\u{feff}');
        let mut source = Source { lines: text.lines().map(String::from).collect(), ..Source::default() };
        let tokens = source.scan(text);
        let (mut around, mut tails) = (Vec::<(usize, usize)>::new(), Vec::new());
        for at in 0..tokens.words.len() {
            match tokens.word(at) {
                "import" => {
                    let name = tokens.words[at + 1..].iter().map(|word| word.0).take_while(|&word| word != ";");
                    source.imports.push(name.filter(|&word| word != "static").collect());
                }
                "for" | "while" | "do" if !tails.contains(&at) => {
                    around.retain(|&(_, end)| at < end);
                    if let Some((statement, end)) = tokens.statement(at, &mut tails) {
                        source.loops.push(Statement { parent: around.last().map(|outer| outer.0), ..statement });
                        around.push((source.loops.len() - 1, end));
                    }
                }
                _ => {}
            }
        }
        source
    }

    /// The annotations of a loop statement, each with its line. Fails with the line of one that two could claim.
    ///
    /// A `do` or a `while (true)` has no code of its own, so the line of its header is that of its first statement.
    pub fn notes_of(&self, statement: usize, header: Option<usize>) -> Result<Vec<(usize, &str)>, (usize, String)> {
        let mut own = Vec::new();
        for &(line, ref text) in self.notes.iter().filter(|note| note.0 >= *self.loops[statement].lines.start()) {
            let anchor = (1..=line).rfind(|&above| !self.is_comment[above]).unwrap_or(0);
            let claims = |it: &Statement| (*it.lines.start()..=it.head_end).contains(&anchor) || it.tail == Some(line);
            match (claims(&self.loops[statement]), self.loops.iter().filter(|it| claims(it)).count()) {
                (true, 2..) => return Err((line, "two loops start on this line; give each a line of its own".into())),
                (true, _) => own.push((line, text.as_str())),
                (false, 0) if header == Some(anchor) && self.loops[statement].lines.contains(&line) => {
                    own.push((line, text))
                }
                _ => {}
            }
        }
        Ok(own)
    }

    /// Notes the comments, and gives the rest. A literal is one token.
    fn scan<'a>(&mut self, mut text: &'a str) -> Tokens<'a> {
        let (mut line, mut tokens, mut open) = (1, Tokens::default(), Vec::new());
        self.is_comment = vec![false; self.lines.len() + 2];
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        while let Some(first) = text.chars().next() {
            let length = match first {
                '/' if text.starts_with("//") => text.find('\n'),
                '/' if text.starts_with("/*") => text[2..].find("*/").map(|end| end + 4),
                '"' if text.starts_with("\"\"\"") => literal_length(text, "\"\"\""),
                '"' | '\'' => literal_length(text, &text[..1]),
                _ if is_word(first) => text.find(|c| !is_word(c)),
                _ => Some(first.len_utf8()),
            };
            let token;
            (token, text) = text.split_at(length.unwrap_or(text.len()));
            if first == '/' && token.len() > 1 {
                for (line, comment) in (line..).zip(token.trim_end_matches("*/").split('\n')) {
                    self.is_comment[line] = true;
                    let notes = comment.split(MARK).skip(1).map(|note| note.split("//").next().unwrap_or(note));
                    self.notes.extend(notes.map(|note| (line, note.trim().into())));
                }
            } else if !first.is_whitespace() {
                match first {
                    '(' | '{' | '[' => open.push(tokens.words.len()),
                    ')' | '}' | ']' => _ = open.pop().map(|opener| tokens.ends[opener] = tokens.words.len()),
                    _ => {}
                }
                tokens.ends.push(tokens.words.len());
                tokens.words.push((token, line));
            }
            line += token.matches('\n').count();
        }
        tokens.words.iter().for_each(|&(_, line)| self.is_comment[line] = false);
        tokens
    }
}

fn literal_length(text: &str, quote: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while !bytes.get(at..)?.starts_with(quote.as_bytes()) {
        at += if *bytes.get(at)? == b'\\' { 2 } else { 1 };
    }
    Some(at + quote.len())
}

#[derive(Default)]
struct Tokens<'a> {
    /// Each with its line.
    words: Vec<(&'a str, usize)>,
    /// For an opening bracket, the position of the closing one. For any other token, its own.
    ends: Vec<usize>,
}

impl Tokens<'_> {
    fn word(&self, at: usize) -> &str {
        self.words.get(at).map_or("", |word| word.0)
    }

    fn after(&self, at: usize) -> Option<usize> {
        self.ends.get(at).map(|end| end + 1)
    }

    /// The loop that starts at `at`, and the position after it. `do … while (false)` is none.
    fn statement(&self, at: usize, tails: &mut Vec<usize>) -> Option<(Statement, usize)> {
        let line = |at: usize| self.words.get(at).map(|word| word.1);
        let (is_do, end) = (self.word(at) == "do", self.skip(at, 0)?);
        let body = if is_do { at + 1 } else { self.after(at + 1)? };
        let tail = self.skip(body, 0).filter(|_| is_do);
        tails.extend(tail);
        if tail.is_some_and(|tail| [self.word(tail + 2), self.word(tail + 3)] == ["false", ")"]) {
            return None;
        }
        let mut initialiser = (at + 2..body).map(|at| self.word(at)).take_while(|&word| word != ";");
        let statement = Statement {
            lines: line(at)?..=line(end - 1)?,
            head_end: line(if self.word(body) == "{" { body } else { body - 1 })?,
            tail: tail.and(line(end - 1)),
            has_prologue: self.word(at) == "for" && initialiser.any(|word| word == "=" || word == ":"),
            parent: None,
        };
        Some((statement, end))
    }

    /// The position after the statement that starts at `at`.
    fn skip(&self, mut at: usize, nesting: usize) -> Option<usize> {
        let skip_inner = |at| (nesting < MAX_NESTING).then(|| self.skip(at, nesting + 1))?;
        loop {
            at = match self.word(at) {
                "{" => return self.after(at),
                "for" | "while" | "switch" | "synchronized" => self.after(at + 1)?,
                "do" => self.after(skip_inner(at + 1)? + 1)?,
                "if" => match skip_inner(self.after(at + 1)?)? {
                    end if self.word(end) == "else" => end + 1,
                    end => return Some(end),
                },
                "try" | "catch" | "finally" => {
                    let end = self.after(if self.word(at + 1) == "(" { self.after(at + 1)? } else { at + 1 })?;
                    if !matches!(self.word(end), "catch" | "finally") {
                        return Some(end);
                    }
                    end
                }
                word if word != ";" && self.word(at + 1) == ":" => at + 2,
                _ => {
                    let mut rest = std::iter::successors(Some(at), |&at| self.after(at));
                    return rest.find(|&at| self.word(at) == ";").map(|end| end + 1);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Source;

    const TEXT: &str = r#"import static a.B.*;
class C { String s = "for (;;) // @WCA no \" do"; char c = '"';
  void m() {
    outer: do // @WCA one
    {
      /* @WCA two */
      for (int i : list)
        if (i > 0) try (R r = f()) { g(); } catch (E e) { } finally { }
        else while (x) y(); // @WCA three // and why
    } while (more); // @WCA four
    do { z(); } while (false);
  }
}"#;

    #[test]
    fn loops_and_notes_are_found_however_the_file_was_saved() {
        for text in [
            TEXT.into(),
            format!("\u{feff}{}", TEXT.replace('\n', "\r\n").replace("  ", "\t")),
            TEXT.replace('\n', "\r"),
        ] {
            let source = Source::new(text.as_bytes());
            let loops: Vec<_> = source.loops.iter().map(|it| (it.lines.clone(), it.has_prologue, it.parent)).collect();
            assert_eq!(loops, [(4..=10, false, None), (7..=9, true, Some(0)), (9..=9, false, Some(1))]);
            let notes = [0, 1, 2].map(|statement| source.notes_of(statement, None).unwrap());
            assert_eq!(notes, [vec![(4, "one"), (6, "two"), (10, "four")], vec![], vec![(9, "three")]]);
            assert_eq!(source.imports, ["a.B.*"]);
        }
    }

    #[test]
    fn endless_nesting_does_not_overflow_the_stack() {
        assert!(Source::new(format!("while (a) {};", "if (b) ".repeat(100_000)).as_bytes()).loops.is_empty());
    }

    #[test]
    fn a_file_that_is_cut_short_is_read_as_far_as_it_goes() {
        assert!((0..TEXT.len()).all(|end| Source::new(&TEXT.as_bytes()[..end]).loops.len() <= 4));
    }
}

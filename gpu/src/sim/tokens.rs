//! Splits PTX text into words and punctuation, and reads its literals.

use super::code::{Kind, Type};

/// An error is a sentence, to which the caller adds the line.
pub type Parsed<T> = Result<T, String>;

pub struct Tokens<'a> {
    /// Starts with the next token.
    rest: &'a str,
    next_line: u32,
    /// Of the token that was taken last.
    pub line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Parsed<Tokens<'a>> {
        if let Some(line) = text.lines().position(|line| !line.is_ascii()) {
            return Err(format!("line {}: a character that is not ASCII", line + 1));
        }
        let mut tokens = Tokens { rest: text, next_line: 1, line: 1 };
        tokens.skip_blanks();
        Ok(tokens)
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4),
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                _ => return,
            };
            let (blank, rest) = self.rest.split_at(length);
            self.next_line += blank.bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = rest;
        }
    }

    /// Empty at the end of the text.
    pub fn peek(&self) -> &'a str {
        let word = self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_$%.".contains(byte)).count();
        &self.rest[..word.max(1).min(self.rest.len())]
    }

    pub fn take(&mut self) -> Parsed<&'a str> {
        let token = self.peek();
        (self.rest, self.line) = (&self.rest[token.len()..], self.next_line);
        self.skip_blanks();
        if token.is_empty() { Err("the text ends early".into()) } else { Ok(token) }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take().is_ok()
    }

    pub fn expect(&mut self, wanted: &str) -> Parsed<()> {
        let found = self.take()?;
        if found == wanted { Ok(()) } else { Err(format!("expected `{wanted}` and found `{found}`")) }
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        let word = self.take()?;
        word.strip_prefix('.').and_then(Type::named).ok_or_else(|| format!("`{word}` is not a type"))
    }

    pub fn is_at_literal(&self) -> bool {
        self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '-')
    }

    pub fn literal(&mut self, ty: Type) -> Parsed<u64> {
        let (is_negative, word) = (self.eat("-"), self.take()?);
        let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
        let integer = word.strip_suffix('U').unwrap_or(word);
        let bits = match (integer.split_at_checked(2), ty.kind, ty.bits) {
            (Some(("0f" | "0F", digits)), Kind::Float | Kind::Bits, 32)
            | (Some(("0d" | "0D", digits)), Kind::Float | Kind::Bits, 64) => {
                hexadecimal(digits).filter(|_| digits.len() as u32 * 4 == ty.bits && !is_negative)
            }
            (_, Kind::Float, _) => return Err(format!("`{word}` is not a hexadecimal float of {} bits", ty.bits)),
            (Some(("0x" | "0X", digits)), ..) => hexadecimal(digits),
            _ => u64::from_str_radix(integer, if integer.starts_with('0') { 8 } else { 10 }).ok(),
        };
        let bits = bits.ok_or_else(|| format!("`{word}` is not a literal of {} bits", ty.bits))?;
        let bits = if is_negative { bits.wrapping_neg() } else { bits };
        Ok(if ty.kind == Kind::Predicate { u64::from(bits != 0) } else { bits & ty.mask })
    }
}

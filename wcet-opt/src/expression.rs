//! Integer expressions, as annotations and timing models write them.

const MAX_NESTING: usize = 50;
const OVERFLOW: &str = "the value overflows, or divides by zero";

/// Gives the value of a name, or says why it has none.
pub(crate) type Names<'a> = &'a mut dyn FnMut(&str) -> Result<i64, String>;

/// Evaluates the expression at the start of `text`, and gives its value and the rest of the text.
pub(crate) fn evaluate_prefix<'a>(text: &'a str, names: Names<'_>) -> Result<(i64, &'a str), String> {
    let mut parser = Parser { rest: text, names, nesting: 0 };
    Ok((parser.sum()?, parser.rest.trim()))
}

pub(crate) fn evaluate(text: &str, names: Names<'_>) -> Result<i64, String> {
    match evaluate_prefix(text, names)? {
        (value, "") => Ok(value),
        (_, rest) => Err(format!("unexpected `{rest}`")),
    }
}

struct Parser<'a, 'n> {
    rest: &'a str,
    names: Names<'n>,
    nesting: usize,
}

impl Parser<'_, '_> {
    fn eat(&mut self, symbols: &[char]) -> Option<char> {
        let symbol = self.rest.trim_start().chars().next().filter(|symbol| symbols.contains(symbol))?;
        self.rest = &self.rest.trim_start()[1..];
        Some(symbol)
    }

    fn sum(&mut self) -> Result<i64, String> {
        self.chain(&['+', '-'], |parser| parser.chain(&['*', '/'], Parser::atom))
    }

    fn chain(&mut self, symbols: &[char], operand: fn(&mut Self) -> Result<i64, String>) -> Result<i64, String> {
        let mut value = operand(self)?;
        while let Some(symbol) = self.eat(symbols) {
            let apply = match symbol {
                '+' => i64::checked_add,
                '-' => i64::checked_sub,
                '*' => i64::checked_mul,
                _ => i64::checked_div,
            };
            value = apply(value, operand(self)?).ok_or(OVERFLOW)?;
        }
        Ok(value)
    }

    fn atom(&mut self) -> Result<i64, String> {
        if self.eat(&['-']).is_some() {
            return Err("a value cannot be negative".into());
        }
        let text = self.rest.trim_start();
        let is_word = |c: char| c.is_alphanumeric() || "_$.".contains(c);
        let word;
        (word, self.rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        if self.eat(&['(']).is_none() {
            return match word.chars().next() {
                None if text.is_empty() => Err("a number or a name is missing at the end".into()),
                None => Err(format!("expected a number or a name before `{text}`")),
                Some('0'..='9') => {
                    let digits = word.replace('_', "");
                    let number =
                        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16));
                    number.map_err(|_| format!("`{word}` is no number"))
                }
                Some(_) => (self.names)(word),
            };
        }
        match (word, &self.arguments()?[..]) {
            ("", &[value]) => Ok(value),
            ("pos", &[value]) => Ok(value.max(0)),
            ("max", &[first, second]) => Ok(first.max(second)),
            ("bitlength", &[value]) => Ok((i64::BITS - value.unsigned_abs().leading_zeros()).into()),
            (_, arguments) => Err(format!("there is no function `{word}` of {} arguments", arguments.len())),
        }
    }

    fn arguments(&mut self) -> Result<Vec<i64>, String> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err("the brackets are nested too deeply".into());
        }
        let mut arguments = vec![self.sum()?];
        while self.eat(&[',', ')']).ok_or("a bracket is not closed")? == ',' {
            arguments.push(self.sum()?);
        }
        self.nesting -= 1;
        Ok(arguments)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn expressions_are_evaluated_or_refused() {
        let evaluate = |text| super::evaluate(text, &mut |name| if name == "a.N" { Ok(16) } else { Err(name.into()) });
        assert_eq!(evaluate("a.N * (a.N - 1) / 2 - 2 - bitlength(0xFF) + pos(1-2)"), Ok(110));
        for wrong in ["", "1 +", "(1", "1 2", "1/0", "M", "max(1)", "9223372036854775807+1"] {
            assert!(evaluate(wrong).is_err(), "{wrong}");
        }
    }
}

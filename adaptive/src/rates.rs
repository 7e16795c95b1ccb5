//! What each level costs and gains.

use std::ops::Index;
use std::str::FromStr;

use cortado_api::Level;

/// The levels that have compiled code, in order.
pub(crate) const COMPILED: [Level; 4] = [Level::Baseline, Level::O0, Level::O1, Level::O2];

/// The position of a compiled level in [`COMPILED`].
pub(crate) fn position(level: Level) -> usize {
    level as usize - Level::Baseline as usize
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// Bytes of bytecode compiled in a millisecond, not counting what is inlined.
    pub bytes_per_ms: f64,
    /// How many times faster the code runs than baseline code.
    pub speedup: f64,
}

/// A [`Rate`] for each compiled level. As text, each level has a line `name bytes-per-ms speed-up`,
/// and `#` starts a comment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates([Rate; COMPILED.len()]);

impl Default for Rates {
    fn default() -> Self {
        include_str!("default.rates").parse().expect("the default rates are well formed")
    }
}

impl Index<Level> for Rates {
    type Output = Rate;

    fn index(&self, level: Level) -> &Rate {
        &self.0[position(level)]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RatesError {
    #[error("line {0}: expected a level (baseline, o0, o1, o2) and two positive numbers")]
    Line(usize),
    #[error("no line for the level {0}")]
    Missing(&'static str),
}

impl FromStr for Rates {
    type Err = RatesError;

    fn from_str(text: &str) -> Result<Self, RatesError> {
        let mut rates = [None; COMPILED.len()];
        for (number, line) in (1..).zip(text.lines()) {
            let words: Vec<_> = line.split('#').take(1).flat_map(str::split_whitespace).collect();
            if !words.is_empty() {
                let (index, rate) = parse_line(&words).ok_or(RatesError::Line(number))?;
                rates[index] = Some(rate);
            }
        }
        let rate = |level: Level| rates[position(level)].ok_or(RatesError::Missing(level.name()));
        let [baseline, o0, o1, o2] = COMPILED.map(rate);
        Ok(Rates([baseline?, o0?, o1?, o2?]))
    }
}

fn parse_line(words: &[&str]) -> Option<(usize, Rate)> {
    let &[name, bytes_per_ms, speedup] = words else { return None };
    let positive = |word: &str| word.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    let index = COMPILED.iter().position(|level| level.name() == name)?;
    Some((index, Rate { bytes_per_ms: positive(bytes_per_ms)?, speedup: positive(speedup)? }))
}

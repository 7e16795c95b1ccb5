//! What each level costs and gains.

use std::fmt;
use std::ops::Index;
use std::str::FromStr;

use cortado_api::Level;

use crate::records::{self, FormatError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// Bytes of bytecode compiled in a millisecond, not counting what is inlined. Infinite for the interpreter.
    pub bytes_per_ms: f64,
    /// How many times faster the code runs than baseline code.
    pub speedup: f64,
}

/// A [`Rate`] for each of [`Level::ALL`]. As text, each level has a line `name bytes-per-ms speed-up`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates(pub [Rate; Level::ALL.len()]);

impl Default for Rates {
    fn default() -> Self {
        include_str!("default.rates").parse().expect("the default rates are well formed")
    }
}

impl Index<Level> for Rates {
    type Output = Rate;

    fn index(&self, level: Level) -> &Rate {
        &self.0[level as usize]
    }
}

impl FromStr for Rates {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        const EXPECTED: &str = "a level (interpreter, baseline, o0, o1, o2) and two numbers from 0.01 to 1,000,000,000";
        let mut rates = [None; Level::ALL.len()];
        records::read(text, "rates", EXPECTED, |words| {
            let &[name, bytes_per_ms, speedup] = words else { return None };
            // Beyond these, the controller's sums could overflow.
            let figure = |word: &str| word.parse().ok().filter(|number| (0.01..=1e9).contains(number));
            let level = Level::ALL.into_iter().find(|level| level.name() == name)?;
            let bytes_per_ms = if level == Level::Interpreter { f64::INFINITY } else { figure(bytes_per_ms)? };
            rates[level as usize] = Some(Rate { bytes_per_ms, speedup: figure(speedup)? });
            Some(())
        })?;
        match Level::ALL.into_iter().find(|&level| rates[level as usize].is_none()) {
            Some(level) => Err(FormatError::Missing(level.name())),
            None => Ok(Rates(rates.map(|rate| rate.expect("none is missing")))),
        }
    }
}

impl fmt::Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n# level      bytes/ms  speed-up", records::header("rates"))?;
        Level::ALL.into_iter().try_for_each(|level| {
            let Rate { bytes_per_ms, speedup } = self[level];
            let bytes_per_ms = if bytes_per_ms.is_finite() { format!("{bytes_per_ms:.2}") } else { "-".into() };
            writeln!(f, "{:<13}{bytes_per_ms:<9} {speedup:.3}", level.name())
        })
    }
}

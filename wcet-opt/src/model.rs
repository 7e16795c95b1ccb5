//! Timing models: what each instruction costs, and how the method cache behaves.

use cortado_classfile::op;
use hashbrown::HashMap;

use crate::expression::evaluate;

/// The text of the built-in model: the Java processor JOP, with Cortado's figures for what it runs in software.
pub const JOP: &str = concat!(include_str!("../models/jop.model"), include_str!("../models/routines.model"));

const FORMAT: i64 = 1;
/// The line between a model's settings and its table.
const TABLE_HEADING: &str = "opcode,cycles";

/// A cache of whole methods, each in consecutive blocks, replaced first in, first out.
#[derive(Clone, Copy, Debug)]
pub struct MethodCache {
    pub blocks: usize,
    pub block_bytes: usize,
}

impl MethodCache {
    pub(crate) fn blocks_for(&self, method_bytes: usize) -> usize {
        method_bytes.div_ceil(self.block_bytes)
    }
}

pub trait TimingModel: Send + Sync {
    /// The cycles of an operation, or `None` if they are not known. They must not fall as `load` grows.
    ///
    /// An operation is a mnemonic, with `_ref` or `_long` after it for such a field, or the `package.Class.method` of a
    /// native method. `size` counts the cases of a switch, the arrays that `multianewarray` makes, or the elements
    /// that a native method works on, and the cycles must not fall as it grows either.
    /// `load` is the time to load the method that an invoke or a return goes to.
    fn cycles(&self, operation: &str, size: usize, load: u64) -> Option<u64>;

    /// The load time on a miss of a method of that many bytes, or for `None` on a hit, if it is known.
    fn load_time(&self, missed_bytes: Option<usize>) -> Option<u64>;

    fn cache(&self) -> MethodCache;
}

/// A model read from text: lines of `name=expression` and of `operation,expression`.
pub struct TableModel {
    constants: HashMap<String, i64>,
    /// The load time of a method of `n` words.
    miss: String,
    rows: HashMap<String, String>,
    hit: u64,
    cache: MethodCache,
}

impl TableModel {
    pub fn jop() -> TableModel {
        TableModel::parse(JOP).expect("the built-in model is well formed")
    }

    /// A later line overrides an earlier one. A table without settings takes JOP's.
    pub fn parse(text: &str) -> Result<TableModel, String> {
        let (constants, miss, rows, hit) = Default::default();
        let mut model = TableModel { constants, miss, rows, hit, cache: MethodCache { blocks: 0, block_bytes: 0 } };
        let text = text.trim_start_matches('\u{feff}');
        let settings = JOP.lines().take_while(|&line| line != TABLE_HEADING && text.starts_with(TABLE_HEADING));
        for (number, line) in settings.map(|line| (0, line)).chain((1..).zip(text.lines())) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if !line.is_empty() && line != TABLE_HEADING {
                model.add(line).map_err(|problem| format!("line {number}: {problem}"))?;
            }
        }
        let at_least = |name: &str, least: i64| {
            let value = model.constants.get(name).filter(|&&value| (least..1 << 31).contains(&value));
            value.map(|&value| value as usize).ok_or(format!("the model must set `{name}` to {least} or more"))
        };
        model.cache =
            MethodCache { blocks: at_least("cache_blocks", 1)?, block_bytes: 4 * at_least("block_words", 1)? };
        model.hit = at_least("hit", 0)? as u64;
        if model.miss.is_empty() { Err("the model must set `miss`".into()) } else { Ok(model) }
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (name, rest) = line.split_at(line.find(['=', ',']).ok_or("expected `name=value` or `operation,cycles`")?);
        let (name, expression) = (name.trim(), rest[1..].trim());
        if self.constants.is_empty() && (name, expression.parse()) != ("format", Ok(FORMAT)) {
            return Err(format!("this release reads models that start with `format={FORMAT}`"));
        }
        let mnemonic = name.trim_end_matches("_ref").trim_end_matches("_long");
        if rest.starts_with(',')
            && !name.contains('.')
            && !(0..=u8::MAX).any(|opcode| op::mnemonic(opcode) == Some(mnemonic))
        {
            return Err(format!("there is no bytecode `{name}`"));
        }
        if matches!(expression, "java" | "none") {
            self.rows.remove(name);
            return Ok(());
        }
        let value = self.evaluate(expression, 1, 1)?;
        if value < 0 && rest.starts_with(',') {
            return Err(format!("`{name}` takes less than no time"));
        }
        match name {
            _ if rest.starts_with(',') => _ = self.rows.insert(name.into(), expression.into()),
            "miss" => self.miss = expression.into(),
            _ => _ = self.constants.insert(name.into(), value),
        }
        Ok(())
    }

    fn evaluate(&self, expression: &str, n: usize, load: u64) -> Result<i64, String> {
        evaluate(expression, &mut |name| match name {
            "n" => Ok(n as i64),
            "b" => Ok(load as i64),
            _ => self.constants.get(name).copied().ok_or_else(|| format!("`{name}` is not set")),
        })
    }
}

impl TimingModel for TableModel {
    fn cycles(&self, operation: &str, size: usize, load: u64) -> Option<u64> {
        let cycles = self.evaluate(self.rows.get(operation)?, size, load).ok()?;
        u32::try_from(cycles).ok().map(u64::from)
    }

    fn load_time(&self, missed_bytes: Option<usize>) -> Option<u64> {
        let miss = |bytes: usize| u64::try_from(self.evaluate(&self.miss, bytes.div_ceil(4), 0).ok()?).ok();
        missed_bytes.map_or(Some(self.hit), |bytes| Some(miss(bytes)?.max(self.hit)))
    }

    fn cache(&self) -> MethodCache {
        self.cache
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_read_or_refused_with_its_line() {
        let table =
            TableModel::parse("\u{feff}opcode,cycles\r\niaload, 6+3*r # a note\r\nidiv,java\r\na.B.c,2*n\r\n").unwrap();
        assert_eq!(["iaload", "idiv", "a.B.c"].map(|name| table.cycles(name, 5, 0)), [Some(9), None, Some(10)]);
        assert_eq!([None, Some(9)].map(|bytes| table.load_time(bytes)), [Some(4), Some(14)]);
        let wrong = [
            ("format=2", "line 1: this release reads"),
            ("format=1\niadd,q", "line 2: `q` is not set"),
            ("format=1\nadd,1", "no bytecode `add`"),
            ("format=1\niadd,1", "must set `cache_blocks`"),
        ];
        for (text, message) in wrong {
            assert!(TableModel::parse(text).is_err_and(|problem| problem.contains(message)), "{text}");
        }
    }
}

//! Derives a model's rows for what a processor does in software, by bounding routines that are written in Java.

use std::fmt::Write;

use cortado_classfile::{Access, descriptor, op};

use crate::analysis::Range;
use crate::{Analyser, Bounded, MethodId, Refusal};

/// The package of the routines. Below it, a class such as `java.lang.Float` stands in for that class's natives.
const PACKAGE: &str = "routines/";
/// The sizes at which a routine is checked against its formula.
const SIZES: [i32; 6] = [1, 2, 3, 10, 1000, 1_000_000];

/// A row for each public method in the package `routines`, which is named after its bytecode or native method.
///
/// A routine with a loop that its last parameter bounds gets a cost that is linear in that size.
pub fn derive_rows(analyser: &mut Analyser) -> Bounded<String> {
    let unknown = || Refusal("the model has no cycles for `invokestatic`".into());
    let (invoke, mut rows) = (analyser.opcode_cycles(op::INVOKESTATIC).ok_or_else(unknown)?, String::new());
    for id in analyser.program.own_classes() {
        let class = analyser.program.class(id);
        let Some(owner) = class.name().strip_prefix(PACKAGE) else { continue };
        for (index, routine) in class.methods.iter().enumerate() {
            if routine.access.contains(Access::PUBLIC | Access::STATIC) {
                // A keyword has `_` after it. The invoke of a native method is in the program itself.
                let name = class.pool.text(routine.name).trim_end_matches('_');
                let (name, call) = if owner.contains('/') {
                    (format!("{}.{name}", owner.replace('/', ".")), 0)
                } else {
                    (name.into(), invoke)
                };
                _ = match analyser.linear_bound(MethodId { class: id, index })? {
                    (fixed, 0) => writeln!(rows, "{name},{}", call + fixed),
                    (fixed, each) => writeln!(rows, "{name},{}+{each}*n", call + fixed),
                };
            }
        }
    }
    Some(rows)
        .filter(|rows| !rows.is_empty())
        .ok_or_else(|| Refusal("the class path has nothing in the package `routines`".into()))
}

impl Analyser {
    /// The cycles at size 0, and the most that each further unit adds.
    fn linear_bound(&mut self, routine: MethodId) -> Bounded<(u64, u64)> {
        if let Ok(fixed) = self.bound(routine) {
            return Ok((fixed, 0));
        }
        let others = descriptor::parameter_slots(self.program.names(routine)[2]).saturating_sub(1);
        let mut at = |size: i32| {
            let arguments = [vec![Range::ANY; others], vec![Range::exactly(size)]].concat();
            self.solve_target(routine, arguments).map(|(solution, misses)| solution.cycles + misses)
        };
        let (fixed, first) = (at(0)?, at(1)?);
        let each = first.saturating_sub(fixed).max(at(2)?.saturating_sub(first));
        for size in SIZES {
            if at(size)? > fixed + each * size as u64 {
                return Err(self.program.refusal(routine, 0, "the routine's cost is not linear in its last parameter"));
            }
        }
        Ok((fixed, each))
    }
}

//! Switches, as jump tables where the keys are dense and as trees of comparisons elsewhere.

use cortado_api::TrapReason;
use cortado_classfile::{Kind, Switch};
use hashbrown::HashMap;

use super::{Builder, Built, Stop};
use crate::fold::Check;
use crate::ir::{BinaryOp, NodeId, Test};

const LEAST_CASES_FOR_TABLE: usize = 4;
const MOST_ENTRIES_PER_CASE: usize = 8;

/// Where a key leads: to a bci, or to a deoptimisation.
type Target = Option<u32>;

#[derive(Clone, Copy)]
struct Case {
    key: i32,
    target: Target,
    weight: f64,
}

fn total_weight(cases: &[Case]) -> f64 {
    cases.iter().map(|case| case.weight).sum()
}

impl Builder<'_> {
    pub(super) fn switch(&mut self, switch: Switch<'_>) -> Built {
        let key = self.pop(Kind::Int);
        let counts: Vec<u64> = self.branch_counts().collect();
        let prunes = self.may_prune(counts.iter().sum());
        let case = |index: usize, key, target| {
            let count = counts.get(index).copied().unwrap_or(0);
            Case { key, target: (count > 0 || !prunes).then_some(target), weight: count as f64 + 0.01 }
        };
        let (mut default, (low, high)) = (case(0, 0, switch.default), self.stamp(key).range());
        let all = switch.cases().enumerate().map(|(index, (key, target))| case(1 + index, key, target));
        let mut cases: Vec<Case> = all.filter(|case| (low..=high).contains(&case.key.into())).collect();
        default.weight +=
            cases.iter().filter(|case| case.target == default.target).map(|case| case.weight).sum::<f64>();
        cases.retain(|case| case.target != default.target);
        self.dispatch(key, &cases, default)
    }

    fn go(&mut self, target: Target) -> Built {
        match target {
            Some(bci) => self.jump_to(bci),
            None => self.deoptimise(TrapReason::Unreached),
        }
    }

    fn dispatch(&mut self, key: NodeId, cases: &[Case], default: Case) -> Built {
        let heaviest = (0..cases.len()).max_by(|&a, &b| cases[a].weight.total_cmp(&cases[b].weight));
        let Some(heaviest) = heaviest else { return self.go(default.target) };
        let total = total_weight(cases) + default.weight;
        let span = cases[cases.len() - 1].key.abs_diff(cases[0].key) as usize + 1;
        if cases.len() < LEAST_CASES_FOR_TABLE || cases[heaviest].weight > 0.7 * total {
            let (case, constant) = (cases[heaviest], self.graph.int(cases[heaviest].key));
            self.when(Check::new(Test::Equal, key, constant), case.weight / total, |builder| builder.go(case.target))?;
            self.dispatch(key, &[&cases[..heaviest], &cases[heaviest + 1..]].concat(), default)
        } else if span <= MOST_ENTRIES_PER_CASE * cases.len() {
            self.jump_table(key, cases, default, span)
        } else {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let (pivot, default) = (self.graph.int(upper[0].key), Case { weight: default.weight / 2.0, ..default });
            let probability = (total_weight(lower) + default.weight) / total;
            self.when(Check::new(Test::Less, key, pivot), probability, |builder| {
                builder.dispatch(key, lower, default)
            })?;
            self.dispatch(key, upper, default)
        }
    }

    fn jump_table(&mut self, key: NodeId, cases: &[Case], default: Case, span: usize) -> Built {
        let total = total_weight(cases) + default.weight;
        let (mut targets, mut probabilities) = (vec![default.target], vec![default.weight / total]);
        let (mut numbers, mut table) = (HashMap::new(), vec![0; span]);
        for case in cases {
            let number = *numbers.entry(case.target).or_insert_with(|| {
                targets.push(case.target);
                probabilities.push(0.0);
                targets.len() - 1
            });
            probabilities[number] += case.weight / total;
            table[case.key.abs_diff(cases[0].key) as usize] = number as u32;
        }
        let index = self.graph.binary_with(BinaryOp::Subtract, key, cases[0].key.into());
        for (path, target) in self.split_by_table(index, table.into(), &probabilities).into_iter().zip(targets) {
            self.extend(Some(path), |builder| builder.go(target))?;
        }
        Err(Stop::Ended)
    }
}

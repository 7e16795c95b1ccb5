//! Folding changes no value, and stamps hold every value.

use cortado_graph::Pass;
use cortado_graph::fold::Check;
use cortado_graph::ir::BinaryOp::*;
use cortado_graph::ir::{Constant, Graph, NodeId, Op, Stamp, Test, Type};
use cortado_graph::passes::Canonicalise;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::vm::Vm;

/// An operation, two earlier values by their distance, and a constant that may replace the second.
type Step = (u8, usize, usize, Option<i64>);

fn integer() -> impl Strategy<Value = i64> {
    prop_oneof![-4..70i64, any::<i64>(), (0..64u32, -1..=1i64).prop_map(|(bit, near)| (1i64 << bit).wrapping_add(near))]
}

fn wrap(ty: Type, value: i64) -> i64 {
    if ty == Type::Int { (value as i32).into() } else { value }
}

/// Applies a step to nodes, and by plain arithmetic to their values.
fn apply(graph: &mut Graph, ty: Type, operation: u8, (x, a): (NodeId, i64), (y, b): (NodeId, i64)) -> (NodeId, i64) {
    let (distance, unsigned) = (b as u32 % ty.width(), a as u64 & u64::MAX >> (64 - ty.width()));
    let (op, value) = match operation {
        0 => (Add, a.wrapping_add(b)),
        1 => (Subtract, a.wrapping_sub(b)),
        2 => (Multiply, a.wrapping_mul(b)),
        3 => (And, a & b),
        4 => (Or, a | b),
        5 => (Xor, a ^ b),
        6 => (Max, a.max(b)),
        7 => (ShiftLeft, a << distance),
        8 => (ShiftRight, a >> distance),
        9 => (ShiftRightUnsigned, (unsigned >> distance) as i64),
        10 => return (graph.select(Check::new(Test::Less, x, y), x, y), a.min(b)),
        11 => return (graph.select(Check::new(Test::Below, x, y), y, x), if (a as u64) < b as u64 { b } else { a }),
        _ => {
            let Some(node) = graph.divide_by_constant(x, y, operation == 12) else { return (x, a) };
            return (node, wrap(ty, if operation == 12 { a.wrapping_rem(b) } else { a.wrapping_div(b) }));
        }
    };
    let y = if op >= ShiftLeft && ty == Type::Long { graph.convert(y, Type::Int) } else { y };
    (graph.binary(op, x, y), wrap(ty, value))
}

fn check(ty: Type, argument: i64, slack: [u16; 2], steps: &[Step]) {
    let (mut graph, argument) = (Graph::new("folding"), wrap(ty, argument));
    let [below, above] = slack.map(|slack| i128::from(slack).pow(2));
    let stamp = Stamp::between(ty, i128::from(argument) - below, i128::from(argument) + above);
    let parameter = graph.unique(Op::Parameter { index: 0 }, &[], stamp);
    let mut values = vec![(parameter, argument)];
    for &(operation, first, second, constant) in steps {
        let earlier = |distance: usize| values[values.len().saturating_sub(1 + distance)];
        let constant = constant.map(|value| (graph.add_constant(Constant::integer(ty, value)), wrap(ty, value)));
        let (node, value) = apply(&mut graph, ty, operation, earlier(first), constant.unwrap_or(earlier(second)));
        let (low, high) = graph.stamp(node).range();
        assert!((low..=high).contains(&value.into()), "{value} is not in {}", graph.node_to_text(node));
        values.push((node, value));
    }
    let (result, expected) = values[values.len() - 1];
    let [start, end] =
        [(Op::Start, &[][..]), (Op::Return, &[result])].map(|(op, inputs)| graph.add(op, inputs, Stamp::Void));
    graph.set_successors(start, &[end]);
    let constant = graph.add_constant(Constant::integer(ty, argument));
    graph.replace_usages(parameter, constant);
    Canonicalise.run(&mut graph, &Vm::new("()V", &[])).unwrap();
    assert_eq!(graph.integer(graph.input(end, 0)), Some(expected));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn folded_arithmetic_agrees_with_plain_arithmetic(
        is_long: bool,
        argument in integer(),
        slack: [u16; 2],
        steps in prop::collection::vec((0..14u8, 0..2usize, 0..3usize, prop::option::weighted(0.7, integer())), 1..6),
    ) {
        check(if is_long { Type::Long } else { Type::Int }, argument, slack, &steps);
    }
}

use cortado::api::{Bailout, Diagnostics, Topic, VmView};
use cortado::graph::Pass;
use cortado::graph::ir::{BinaryOp, Constant, Graph, Op, OpKind};

/// `x * 2.0` and `x + x` are equal for every `double`, and the sum needs no constant.
pub struct Doubling(pub Diagnostics);

impl Pass for Doubling {
    fn name(&self) -> &'static str {
        "doubling"
    }

    fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
        let two = Some(Constant::Double { bits: 2f64.to_bits() });
        for node in Vec::from_iter(graph.nodes_of(OpKind::Binary)) {
            if graph.is_live(node)
                && *graph.op(node) == (Op::Binary { op: BinaryOp::Multiply })
                && let [x, factor] = graph.operands(node)
                && graph.constant(factor) == two
            {
                let sum = graph.unique(Op::Binary { op: BinaryOp::Add }, &[x, x], graph.stamp(node));
                graph.replace(node, sum);
                self.0.explain(Topic::Jit, || format!("doubling by addition in {}", graph.name()));
            }
        }
        Ok(())
    }
}

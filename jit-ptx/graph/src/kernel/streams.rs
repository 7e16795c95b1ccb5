//! The kernel of a parallel stream. Its elements need no proof of independence: the program has promised that.

use cortado_api::{LiveHeap, MethodRef, Refusal, VmView};
use cortado_classfile::Kind;

use super::function::{constants_of, prepare};
use super::lifting::lift;
use super::loops::stamp_of;
use super::{Function, Kernel, Operator, Output, Pipeline, Reduction, Row, Terminal};
use crate::build::{Samples, build_operator, build_stages};
use crate::ir::{BinaryOp, Stamp, Type};

pub struct PipelineKernel {
    pub kernel: Kernel,
}

impl PipelineKernel {
    /// A kernel for every stream that has the shape of this one and ends in the method `terminal`.
    pub fn build(
        vm: &dyn VmView,
        heap: &dyn LiveHeap,
        terminal: MethodRef,
        pipeline: &Pipeline,
    ) -> Result<Self, Refusal> {
        let (shape, mut types) = (&pipeline.shape, pipeline.shape.argument_types());
        let arguments: Vec<(Stamp, u64)> =
            types.iter().zip(&pipeline.arguments).map(|(&ty, &value)| (stamp_of(heap, ty, value), value)).collect();
        let samples = |first| Samples { heap: Some(heap), first, arguments: &arguments };
        let mut stages = prepare(vm, terminal, |compilation| build_stages(compilation, samples(1), shape))?;
        let mut constants = Vec::new();
        let (ty, reduce) = (Type::of(shape.element), |ty, operator| Output::Reduce(vec![Reduction { ty, operator }]));
        let output = match shape.terminal {
            Terminal::ForEach => Output::Nothing,
            Terminal::Count => reduce(Type::Long, Operator::Binary(BinaryOp::Add)),
            Terminal::Sum if shape.element != Kind::Double => reduce(ty, Operator::Binary(BinaryOp::Add)),
            Terminal::Sum | Terminal::ToArray => Output::Collect(Row::of_types([ty])),
            Terminal::Extreme(op) => reduce(ty, Operator::Binary(op)),
            Terminal::Reduce => {
                let operator =
                    prepare(vm, terminal, |compilation| build_operator(compilation, samples(2), shape.element))?;
                stages.assumptions.extend(operator.assumptions);
                let operator = Function::exact(operator.graph, vm)?;
                constants.extend(constants_of(&operator.graph));
                reduce(ty, Operator::Function(Box::new(operator)))
            }
        };
        let lifted = lift(&mut stages.graph, vm, &mut types, false);
        let mut kernel = Kernel::new(vm, stages, (types, lifted), output, false)?;
        kernel.constants.extend(constants);
        Ok(Self { kernel })
    }

    /// The arguments and the iterations of a stream that has the shape that the kernel was built for.
    pub fn next_run(&self, heap: &dyn LiveHeap, pipeline: &Pipeline) -> (Vec<u64>, u64) {
        (self.kernel.with_lifted(heap, pipeline.arguments.clone()), pipeline.count)
    }
}

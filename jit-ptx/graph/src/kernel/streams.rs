//! The kernel of a parallel stream. Its elements need no proof of independence: the program has promised that.

use cortado_api::{LiveHeap, MethodRef, Refusal, VmView};
use cortado_classfile::Kind;

use super::function::{constants_of, prepare};
use super::loops::stamp_of;
use super::survey::Surveyor;
use super::{Function, Kernel, Launch, Operator, Output, Pipeline, Reduction, Terminal};
use crate::build::{Samples, build_operator, build_stages};
use crate::ir::{BinaryOp, Cell, Stamp, Type};

pub struct PipelineKernel {
    pub kernel: Kernel,
    surveyor: Surveyor,
}

impl PipelineKernel {
    /// A kernel for every stream that has the shape of this one and ends in the method `terminal`.
    pub fn build(
        vm: &dyn VmView,
        heap: &dyn LiveHeap,
        terminal: MethodRef,
        pipeline: &Pipeline,
    ) -> Result<Self, Refusal> {
        let (shape, types) = (&pipeline.shape, pipeline.shape.argument_types());
        let arguments: Vec<(Stamp, u64)> =
            types.iter().zip(&pipeline.arguments).map(|(&ty, &value)| (stamp_of(heap, ty, value), value)).collect();
        let samples = |first| Samples { heap: Some(heap), first, arguments: &arguments };
        let (graph, mut assumptions) =
            prepare(vm, terminal, |compilation| build_stages(compilation, samples(1), shape))?;
        let checked = Function::checked(graph.copy().0, vm)?;
        let mut constants = [constants_of(&graph), constants_of(&checked.graph)].concat();
        let (ty, reduce) = (Type::of(shape.element), |ty, operator| Output::Reduce(vec![Reduction { ty, operator }]));
        let output = match shape.terminal {
            Terminal::ForEach => Output::Nothing,
            Terminal::Count => reduce(Type::Long, Operator::Binary(BinaryOp::Add)),
            Terminal::Sum if shape.element != Kind::Double => reduce(ty, Operator::Binary(BinaryOp::Add)),
            Terminal::Sum | Terminal::ToArray => Output::Collect(Cell::of(shape.element)),
            Terminal::Extreme(op) => reduce(ty, Operator::Binary(op)),
            Terminal::Reduce => {
                let (operator, more) =
                    prepare(vm, terminal, |compilation| build_operator(compilation, samples(2), shape.element))?;
                let operator = Function::checked(operator, vm)?;
                assumptions.extend(more);
                constants.extend(constants_of(&operator.graph));
                reduce(ty, Operator::Function(Box::new(operator)))
            }
        };
        let kernel = Kernel { checked, unchecked: None, arguments: types, output, assumptions, constants };
        Ok(Self { kernel, surveyor: Surveyor::new(graph, vm) })
    }

    /// `pipeline` has the shape that the kernel was built for.
    pub fn plan(&self, heap: &dyn LiveHeap, pipeline: &Pipeline) -> Result<Launch, Refusal> {
        let survey = self.surveyor.survey(heap, &pipeline.arguments, pipeline.count);
        let launch = survey.into_launch(heap, pipeline.arguments.clone(), pipeline.count);
        let collected = if let Output::Collect(cell) = self.kernel.output {
            launch.count.saturating_mul(1 << cell.shift())
        } else {
            0
        };
        Ok(Launch { cannot_fail: false, bytes_written: launch.bytes_written.saturating_add(collected), ..launch })
    }
}

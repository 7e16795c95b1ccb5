//! The ways into the builder for kernels: one turn of a loop, and one element of a stream.

use cortado_api::profile::TypeProfile;
use cortado_api::{Bailout, ClassId, LiveHeap, MethodRef, TrapReason};
use cortado_classfile::Kind;
use cortado_heap::layout;

use super::calls::{Invoke, profile_of};
use super::{Builder, Built, BuiltGraph, Stop, build_with, carry_on};
use crate::fold::{Check, constant_of};
use crate::ir::{BinaryOp, Cell, Location, NodeId, Op, OpKind, Stamp, Test, Type};
use crate::kernel::{Shape, Source, Stage, Terminal};
use crate::{Compilation, method_name, source_line};

/// Added to the index of the parameter that stands for the value which a local has at the start of a turn.
pub(crate) const CARRIED: u32 = 1 << 16;

pub(crate) const UNKNOWN_CALLEE: &str = "a method that is not known in advance";

const MAX_SAMPLES: usize = 256;
const MAX_SAMPLED_CLASSES: usize = 8;
const MAX_SAMPLE_DEPTH: usize = 8;

/// The values at hand, which tell what classes the receivers of calls have.
#[derive(Clone, Copy)]
pub(crate) struct Samples<'a> {
    pub heap: Option<&'a dyn LiveHeap>,
    /// The index of the first parameter that is an argument of the kernel.
    pub first: u32,
    pub arguments: &'a [(Stamp, u64)],
}

/// One turn of the loop at `header`. It returns the next values of the `carried` locals, and unwinds where it leaves.
///
/// `live` has the local of each argument.
pub(crate) fn build_iteration<'a>(
    compilation: &'a Compilation<'a>,
    samples: Samples<'a>,
    header: u32,
    live: &[u16],
    carried: &[u16],
) -> Result<BuiltGraph, Bailout> {
    build_with(compilation, Some(samples), |builder| {
        let arguments = builder.kernel_arguments(samples);
        for (index, (local, mut value)) in (samples.first..).zip(live.iter().zip(arguments)) {
            if carried.contains(local) {
                value = builder.parameter(CARRIED + index, Stamp::any(builder.graph.ty(value)));
            }
            builder.path.slots[usize::from(*local)] = value;
        }
        builder.one_turn(header, carried)
    })
}

/// One element's way through the stages of a stream.
pub(crate) fn build_stages<'a>(
    compilation: &'a Compilation<'a>,
    samples: Samples<'a>,
    shape: &Shape,
) -> Result<BuiltGraph, Bailout> {
    build_with(compilation, Some(samples), |builder| builder.stages(samples, shape))
}

/// The operator of a `reduce`, which is the last argument.
pub(crate) fn build_operator<'a>(
    compilation: &'a Compilation<'a>,
    samples: Samples<'a>,
    kind: Kind,
) -> Result<BuiltGraph, Bailout> {
    build_with(compilation, Some(samples), |builder| {
        let operator = builder.kernel_arguments(samples)[samples.arguments.len() - 1];
        let operands = [0, 1].map(|index| builder.parameter(index, Stamp::any(Type::of(kind))));
        let result = builder.apply(operator, &operands, kind)?;
        builder.finish(Op::Return, result.as_slice())
    })
}

pub(crate) fn build_kernel_method(compilation: &Compilation<'_>) -> Result<BuiltGraph, Bailout> {
    build_with(compilation, Some(Samples { heap: None, first: 0, arguments: &[] }), Builder::enter_method)
}

fn descriptor_of(kind: Kind) -> String {
    if kind == Kind::Reference { "Ljava/lang/Object;".into() } else { kind.letter().into() }
}

impl Builder<'_> {
    fn parameter(&mut self, index: u32, stamp: Stamp) -> NodeId {
        self.graph.unique(Op::Parameter { index }, &[], stamp)
    }

    fn kernel_arguments(&mut self, samples: Samples<'_>) -> Vec<NodeId> {
        self.bind_arguments(&[]);
        (samples.first..).zip(samples.arguments).map(|(index, &(stamp, _))| self.parameter(index, stamp)).collect()
    }

    fn one_turn(&mut self, bci: u32, carried: &[u16]) -> Built {
        let outline = self.top.outline.clone();
        let header = outline.flow.block_at(bci);
        carry_on(self.jump::<()>(header))?;
        carry_on(self.parse_block(header, false))?;
        self.parse_inside(Some(outline.rank[header as usize]))?;
        let latches = std::mem::take(&mut self.top.arrivals[header as usize]);
        for (block, paths) in (0..).zip(std::mem::take(&mut self.top.arrivals)) {
            for path in paths {
                self.extend(Some(path), |builder| {
                    if outline.ends_in_throw(builder.top.code, block) {
                        return builder.deoptimise(TrapReason::Exception);
                    }
                    let nothing = builder.graph.null();
                    builder.finish(Op::Unwind, &[nothing])
                })?;
            }
        }
        self.join(latches)?;
        let next: Vec<NodeId> = carried.iter().map(|&local| self.path.slots[usize::from(local)]).collect();
        self.finish(Op::Return, &next)
    }

    fn stages(&mut self, samples: Samples<'_>, shape: &Shape) -> Built {
        let mut arguments = self.kernel_arguments(samples).into_iter();
        let mut next_argument = || arguments.next().expect("the shape has an argument for each use");
        let (number, first) = (self.parameter(0, Stamp::between(Type::Long, 0, i64::MAX.into())), next_argument());
        let number = if self.graph.ty(first) == Type::Int { self.graph.convert(number, Type::Int) } else { number };
        let mut value = self.graph.binary(BinaryOp::Add, first, number);
        if let Source::Array(kind) = shape.source {
            self.path.slots.extend([next_argument(), value]);
            value = self.array_load(kind)?;
        }
        for &stage in &shape.stages {
            match stage {
                Stage::Convert(kind) => value = self.graph.convert(value, Type::of(kind)),
                Stage::Map(kind) => value = self.apply(next_argument(), &[value], kind)?.ok_or(Stop::Ended)?,
                Stage::Peek => _ = self.apply(next_argument(), &[value], Kind::Void)?,
                Stage::Filter => {
                    let passes = self.apply(next_argument(), &[value], Kind::Boolean)?.ok_or(Stop::Ended)?;
                    let is_dropped = Check::new(Test::Equal, passes, self.graph.int(0));
                    self.when(is_dropped, 0.5, |builder| builder.finish(Op::Return, &[]))?;
                }
            }
        }
        let result = match shape.terminal {
            Terminal::ForEach => self.apply(next_argument(), &[value], Kind::Void)?,
            Terminal::Count => Some(self.graph.long(1)),
            _ => Some(value),
        };
        self.finish(Op::Return, result.as_slice())
    }

    /// Calls an object of one of the interfaces of `java.util.function`, which its types tell apart.
    fn apply(&mut self, function: NodeId, operands: &[NodeId], result: Kind) -> Built<Option<NodeId>> {
        let name = match result {
            Kind::Void => "accept",
            Kind::Boolean => "test",
            Kind::Int => "applyAsInt",
            Kind::Long => "applyAsLong",
            Kind::Double => "applyAsDouble",
            _ => "apply",
        };
        let kind_of = |operand| Kind::ALL.into_iter().rfind(|&kind| Type::of(kind) == self.graph.ty(operand));
        let parameters: String = operands.iter().filter_map(|&operand| kind_of(operand)).map(descriptor_of).collect();
        let (returned, class) = (descriptor_of(result), self.stamp(function).exact_class());
        let find = || self.kernel?.heap?.find_method(class?, name, &format!("({parameters}){returned}"));
        let method = find().ok_or_else(|| Stop::Bailout(format!("a function has no method {name}")))?;
        let arguments = &[&[function], operands].concat();
        let returns =
            self.call_directly(method, Invoke { arguments, result: &returned, frequency: 1.0, named_class: None })?;
        self.join(returns)?;
        Ok((result != Kind::Void).then(|| self.pop(result)))
    }

    /// A kernel gives up as soon as it starts to make an exception.
    pub(super) fn fail_if_exception(&mut self, class: ClassId) -> Built {
        let throwable = self.kernel.and_then(|_| self.vm.jdk_class("java/lang/Throwable"));
        match throwable {
            Some(throwable) if self.vm.is_subtype(class, throwable) => self.deoptimise(TrapReason::Exception),
            _ => Ok(()),
        }
    }

    /// Gives up at the first call that stays one, since most loops of an application soon come to such a call.
    pub(super) fn refuse_call_in_kernel(&self, method: Option<MethodRef>) -> Built {
        if self.kernel.is_none() {
            return Ok(());
        }
        let callee = method.map_or(UNKNOWN_CALLEE.into(), |it| method_name(self.vm, it));
        self.refuse_kernel(&format!("leads to a call of {callee}"))
    }

    /// The same at the first reference that is stored in an object which the kernel has not made.
    pub(super) fn refuse_escape_in_kernel(&self) -> Built {
        let Some(store) = self.kernel.map(|_| self.path.last) else { return Ok(()) };
        let is_reference = matches!(*self.graph.op(store), Op::Store { access, .. } if access.cell == Cell::Compressed);
        let base = |&node: &NodeId| {
            matches!(self.graph.kind(node), OpKind::Load | OpKind::Store).then(|| self.graph.input(node, 0))
        };
        match std::iter::successors(Some(store), base).last().map(|root| self.graph.kind(root)) {
            Some(OpKind::Parameter | OpKind::Constant) if is_reference => self.refuse_kernel("stores a reference"),
            _ => Ok(()),
        }
    }

    fn refuse_kernel(&self, deed: &str) -> Built {
        let frame = self.activations().filter(|frame| !frame.info.is_jdk).last().unwrap_or(&self.top);
        Err(Stop::Bailout(format!("{} {deed}", source_line(self.vm, frame.method, frame.bci))))
    }

    /// The classes that a kernel's receiver has among the values at hand.
    pub(super) fn sampled_types(&self, receiver: NodeId) -> Option<TypeProfile> {
        let (samples, heap) = self.kernel.and_then(|samples| Some((samples, samples.heap?)))?;
        let objects = self.sample(samples, heap, receiver, MAX_SAMPLE_DEPTH);
        let profile = profile_of(objects.into_iter().map(|object| heap.class_of(object)));
        (1..=MAX_SAMPLED_CLASSES).contains(&profile.classes.len()).then_some(profile)
    }

    /// Some of the objects that a value may be.
    fn sample(&self, samples: Samples<'_>, heap: &dyn LiveHeap, node: NodeId, depth: usize) -> Vec<u64> {
        let bases =
            || if depth > 0 { self.sample(samples, heap, self.graph.input(node, 0), depth - 1) } else { Vec::new() };
        let read = |object, offset: usize| heap.read(object, offset as u32, Kind::Reference);
        let mut objects: Vec<u64> = match *self.graph.op(node) {
            Op::Parameter { index } => {
                let argument = samples.arguments.get(index.wrapping_sub(samples.first) as usize);
                argument.map(|&(_, value)| value).into_iter().collect()
            }
            // A `Long` base is the address of a mirror.
            Op::Constant { value } => constant_of(&self.graph, node)
                .map(|object| heap.address_of(object))
                .or(value.bits())
                .into_iter()
                .collect(),
            Op::Load { access } if matches!(access.location, Location::Field { .. }) => {
                bases().into_iter().filter_map(|object| read(object, access.offset as usize)).collect()
            }
            Op::Load { access } if access.location == Location::Element => {
                let element = |array, index: usize| read(array, layout::ARRAY_ELEMENTS + (index << access.shift));
                let arrays = bases();
                let share = MAX_SAMPLES.div_ceil(arrays.len().max(1));
                // Each sample is from another part of the array, at a place in it that follows no short period.
                let elements = |array| {
                    let length = heap.length(array).unwrap_or(0) as usize;
                    let part = length.div_ceil(share).max(1);
                    (0..length.div_ceil(part))
                        .filter_map(move |n| element(array, (n * part + n * n / 3 % part).min(length - 1)))
                };
                arrays.into_iter().flat_map(elements).collect()
            }
            Op::Phi if depth > 0 && self.graph.kind(self.graph.input(node, 0)) == OpKind::Merge => {
                self.graph.inputs(node)[1..]
                    .iter()
                    .flat_map(|&value| self.sample(samples, heap, value, depth / 2))
                    .collect()
            }
            _ => Vec::new(),
        };
        objects.retain(|&object| object != 0);
        objects
    }
}

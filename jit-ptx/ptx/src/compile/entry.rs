//! What the graphs of one `.entry` share: its parameters, its footprint and its way of failing.

use cortado_graph::ir::Type;
use cortado_heap::layout;

use super::Module;
use super::writer::{Class, Label, Operand, Writer, compute, emit};
use crate::footprint::{Footprint, Source};

/// What the status word holds while no iteration has failed.
pub const NO_FAILURE: u64 = u64::MAX;

/// How many turns of its loops a thread makes between two looks at the status.
const POLL_INTERVAL: i64 = 1024;

/// A value of a graph.
#[derive(Clone, Copy)]
pub struct Value {
    pub operand: Operand,
    pub reference: Option<Reference>,
}

#[derive(Clone, Copy)]
pub struct Reference {
    pub address: Operand,
    /// In the footprint.
    pub variable: usize,
}

impl From<Operand> for Value {
    fn from(operand: Operand) -> Self {
        Self { operand, reference: None }
    }
}

/// A parameter that follows the fixed ones.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub source: Source,
    pub ty: Type,
    /// For a reference, its variable in the footprint.
    pub variable: Option<usize>,
}

/// The parameters of an entry start with the image, the status word, and a range of numbers, one for each thread.
pub struct Entry<'a> {
    pub out: Writer,
    pub footprint: &'a mut Footprint,
    /// This thread's number, a `Long`.
    pub number: Operand,
    /// Jump here to record the number in the status word and stop.
    pub failure: Label,
    image: Operand,
    status: Operand,
    until_poll: Operand,
    inputs: Vec<(Input, Value)>,
}

impl<'a> Entry<'a> {
    pub fn new(footprint: &'a mut Footprint) -> Self {
        let out = Writer::default();
        let [image, status, first, end] =
            ["image", "status", "first", "end"].map(|name| out.parameter(name, Class::Long));
        let number = compute!(out, Class::Long, "add.s64", first, out.thread_number());
        let until_poll = out.copy(Operand::integer(Class::Int, POLL_INTERVAL));
        let (failure, start) = (out.label(), out.label());
        emit!(out, "@{} bra {start}", out.compare("lt", number, end));
        emit!(out, "ret");
        out.bind(failure);
        emit!(out, "red.global.min.u64 [{status}], {number}");
        emit!(out, "ret");
        out.bind(start);
        Self { out, footprint, number, failure, image, status, until_poll, inputs: Vec::new() }
    }

    /// The first call for a source loads it, and so must be at a place that comes before all its uses.
    pub fn input(&mut self, source: Source, ty: Type) -> Value {
        if let Some(&(_, value)) = self.inputs.iter().find(|(input, _)| input.source == source) {
            return value;
        }
        let name = match source {
            Source::Argument(index) => format!("argument_{index}"),
            Source::Constant(_) => format!("constant_{}", self.inputs.len()),
            Source::Statics(_) => format!("statics_{}", self.inputs.len()),
        };
        let operand = self.out.parameter(&name, Class::of(ty));
        let variable = (ty == Type::Reference).then(|| self.footprint.add_variable());
        let value = variable.map_or(operand.into(), |variable| self.reference(operand, variable));
        self.inputs.push((Input { source, ty, variable }, value));
        value
    }

    /// A reference counts units of the heap's alignment from the start of the image.
    pub fn reference(&self, operand: Operand, variable: usize) -> Value {
        let address = compute!(self.out, Class::Long, "mad.wide.u32", operand, layout::ALIGNMENT, self.image);
        Value { operand, reference: Some(Reference { address, variable }) }
    }

    /// Jumps back to a loop's header, or stops if an iteration has failed: without that one, this may never end.
    pub fn poll_and_jump(&self, header: Label) {
        let Self { out, until_poll, status, .. } = self;
        emit!(out, "sub.s32 {until_poll}, {until_poll}, 1");
        emit!(out, "@{} bra {header}", out.compare("gt", *until_poll, 0));
        out.assign(*until_poll, Operand::integer(Class::Int, POLL_INTERVAL));
        let status = compute!(out, Class::Long, "ld.volatile.global.u64", format_args!("[{status}]"));
        emit!(out, "@{} bra {header}", out.compare("eq", status, NO_FAILURE.cast_signed()));
        emit!(out, "ret");
    }

    pub fn finish(self, name: String) -> Module {
        emit!(self.out, "ret");
        let inputs = self.inputs.into_iter().map(|(input, _)| input).collect();
        Module { text: self.out.finish(&name), entry: name, inputs, loaded: Default::default() }
    }
}

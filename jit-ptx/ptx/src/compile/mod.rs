//! Kernels as PTX modules.
//!
//! A thread runs one iteration, and neighbouring threads neighbouring ones. What an iteration returns goes into a
//! *row*: its values in one buffer, and a byte that tells whether there are any in another.

mod arithmetic;
mod entry;
mod fold;
mod lower;
mod math;
mod memory;
mod writer;

use std::sync::{Arc, OnceLock};

use cortado_api::{Diagnostics, MethodInfo};
use cortado_classfile::{Kind, descriptor};
use cortado_gpu::Device;
use cortado_graph::ir::Type;
use cortado_graph::kernel::{Function, Output, Row};
use entry::Entry;
pub use entry::{Input, NO_FAILURE};
pub use fold::FAN_IN;
use lower::{Lowered, lower};
use writer::{Class, Operand, compute, emit};

use crate::Error;
use crate::footprint::{Footprint, Source};

/// A module with one entry.
pub struct Module {
    text: String,
    entry: String,
    pub inputs: Vec<Input>,
    loaded: OnceLock<cortado_gpu::Result<cortado_gpu::Kernel>>,
}

impl Module {
    pub fn load(&self, device: &Arc<dyn Device>) -> cortado_gpu::Result<cortado_gpu::Kernel> {
        self.loaded.get_or_init(|| device.load(&self.text, &self.entry)).clone()
    }
}

/// The type suffix and the address of each cell of a numbered row.
fn places(entry: &Entry<'_>, row: &Row, rows: Operand, number: Operand) -> Vec<(&'static str, String)> {
    let start = compute!(entry.out, Class::Long, "mad.lo.s64", number, row.size(), rows);
    let place = |(index, &cell)| (memory::suffix(cell), format!("[{start}+{}]", index * row.stride()));
    row.0.iter().enumerate().map(place).collect()
}

/// Fills the row that has the thread's number.
fn store_row(entry: &Entry<'_>, row: &Row, rows: Operand, values: &[Operand]) {
    for ((suffix, address), value) in places(entry, row, rows, entry.number).into_iter().zip(values) {
        emit!(entry.out, "st.global.{suffix} {address}, {value}");
    }
}

/// The address of the byte that tells whether a numbered row has values.
fn presence(entry: &Entry<'_>, flags: Operand, number: Operand) -> String {
    format!("[{}]", compute!(entry.out, Class::Long, "add.s64", flags, number))
}

/// A kernel in PTX. It is for one device, the first that runs it.
pub struct DeviceKernel {
    /// Its own parameters, if it has results, are the addresses of the rows and of their flags.
    pub(crate) body: Module,
    pub(crate) fold: Option<Module>,
    pub(crate) footprint: Footprint,
    pub(crate) row: Option<Row>,
}

impl DeviceKernel {
    /// `name` is for the entry and for `--dump`.
    pub fn compile(
        iteration: &Function,
        output: &Output,
        name: &str,
        diagnostics: &Diagnostics,
    ) -> Result<Self, Error> {
        let (row, reductions) = match output {
            Output::Nothing => (None, None),
            Output::Reduce(all) => (Some(Row::of_types(all.iter().map(|reduction| reduction.ty))), Some(all)),
            Output::Collect(row) => (Some(row.clone()), None),
        };
        let (mut footprint, entry) = (Footprint::default(), writer::identifier(name));
        let body = body(iteration, row.as_ref(), &mut footprint).map_err(Error::Unsupported)?.finish(entry.clone());
        let fold = reductions.zip(row.as_ref()).map(|(reductions, row)| {
            fold::fold(reductions, row, &mut footprint).map(|fold| fold.finish(entry + "_fold"))
        });
        let kernel = Self { body, fold: fold.transpose().map_err(Error::Unsupported)?, footprint, row };
        if diagnostics.dumps(name) {
            kernel.modules().for_each(|module| diagnostics.dump(&format!("{}.ptx", module.entry), &module.text));
        }
        Ok(kernel)
    }

    fn modules(&self) -> impl Iterator<Item = &Module> {
        std::iter::once(&self.body).chain(&self.fold)
    }

    /// Has the driver compile the modules now, which otherwise delays the first launch. A refusal is kept for that.
    pub fn load(&self, device: &Arc<dyn Device>) {
        self.modules().for_each(|module| _ = module.load(device));
    }

    pub fn is_loaded(&self) -> bool {
        self.modules().all(|module| module.loaded.get().is_some())
    }
}

fn body<'a>(function: &Function, row: Option<&Row>, footprint: &'a mut Footprint) -> Lowered<Entry<'a>> {
    let mut entry = Entry::new(footprint);
    let results = row.map(|row| (row, ["rows", "flags"].map(|name| entry.out.parameter(name, Class::Long))));
    let parameter = |entry: &mut Entry<'_>, index, ty| match index {
        0 => entry.number.into(),
        _ => entry.input(Source::Argument(index - 1), ty),
    };
    lower(&mut entry, function, parameter, &mut |entry, values| {
        if let Some((row, [rows, flags])) = results {
            store_row(entry, row, rows, values);
            emit!(entry.out, "st.global.u8 {}, {}", presence(entry, flags, entry.number), u8::from(!values.is_empty()));
        }
    })?;
    Ok(entry)
}

/// A static method as a module. Each thread calls it, and stores what it returns in `results`, under its own number.
pub fn method_to_ptx(function: &Function, method: &MethodInfo<'_>) -> Result<String, Error> {
    let type_of = |descriptor| Type::of(Kind::of(descriptor));
    let result = type_of(descriptor::result(method.descriptor));
    if result == Type::Reference {
        return Err(Error::Unsupported("it returns a reference".into()));
    }
    let mut footprint = Footprint::default();
    let mut entry = Entry::new(&mut footprint);
    let (row, results) = (Row::of_types([result]), entry.out.parameter("results", Class::Long));
    let parameters = descriptor::parameters(method.descriptor).map(type_of).enumerate();
    let arguments: Vec<_> = parameters.map(|(index, ty)| entry.input(Source::Argument(index), ty)).collect();
    let on_return = &mut |entry: &mut Entry<'_>, values: &[Operand]| store_row(entry, &row, results, values);
    lower(&mut entry, function, |_, index, _| arguments[index], on_return).map_err(Error::Unsupported)?;
    Ok(entry.finish(writer::identifier(&format!("{}.{}", method.class_name, method.name))).text)
}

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

use cortado_api::{Diagnostics, MethodInfo, VmView};
use cortado_classfile::{Kind, descriptor};
use cortado_gpu::Device;
use cortado_graph::ir::{Cell, Type};
use cortado_graph::kernel::{Function, Kernel, Output};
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

/// The cells of a row. Each takes the room of the widest.
#[derive(Clone)]
pub struct Row(pub Vec<Cell>);

impl Row {
    fn of_types(types: impl Iterator<Item = Type>) -> Self {
        let cell = |ty| match ty {
            Type::Long => Cell::I64,
            Type::Float => Cell::F32,
            Type::Double => Cell::F64,
            _ => Cell::I32,
        };
        Self(types.map(cell).collect())
    }

    pub fn stride(&self) -> usize {
        self.0.iter().map(|cell| 1 << cell.shift()).max().unwrap_or(0)
    }

    pub fn size(&self) -> usize {
        self.0.len() * self.stride()
    }

    /// The type suffix and the address of each cell of a numbered row.
    fn places(&self, entry: &Entry<'_>, rows: Operand, number: Operand) -> Vec<(&'static str, String)> {
        let start = compute!(entry.out, Class::Long, "mad.lo.s64", number, self.size(), rows);
        let place = |(index, &cell)| (memory::suffix(cell), format!("[{start}+{}]", index * self.stride()));
        self.0.iter().enumerate().map(place).collect()
    }

    /// Fills the row that has the thread's number.
    fn store(&self, entry: &Entry<'_>, rows: Operand, values: &[Operand]) {
        for ((suffix, address), value) in self.places(entry, rows, entry.number).into_iter().zip(values) {
            emit!(entry.out, "st.global.{suffix} {address}, {value}");
        }
    }
}

/// The address of the byte that tells whether a numbered row has values.
fn presence(entry: &Entry<'_>, flags: Operand, number: Operand) -> String {
    format!("[{}]", compute!(entry.out, Class::Long, "add.s64", flags, number))
}

/// The modules that one launch needs.
pub struct Program {
    /// Its own parameters, if it has results, are the addresses of the rows and of their flags.
    pub body: Module,
    pub fold: Option<Module>,
    pub footprint: Footprint,
}

/// A kernel in PTX. It is for one device, the first that runs it.
pub struct DeviceKernel {
    pub(crate) checked: Program,
    pub(crate) unchecked: Option<Program>,
    pub(crate) row: Option<Row>,
}

impl DeviceKernel {
    /// `name` is for the entry and for `--dump`.
    pub fn compile(kernel: &Kernel, name: &str, vm: &dyn VmView, diagnostics: &Diagnostics) -> Result<Self, Error> {
        let row = match &kernel.output {
            Output::Nothing => None,
            Output::Reduce(reductions) => Some(Row::of_types(reductions.iter().map(|reduction| reduction.ty))),
            Output::Collect(Cell::Compressed) => return Err(Error::Unsupported("it collects references".into())),
            &Output::Collect(cell) => Some(Row(vec![cell])),
        };
        let program = |function, variant| {
            let (mut footprint, entry) = (Footprint::default(), writer::identifier(name));
            let body = body(function, row.as_ref(), vm, &mut footprint)?.finish(entry.clone());
            let fold = match (&kernel.output, &row) {
                (Output::Reduce(reductions), Some(row)) => {
                    Some(fold::fold(reductions, row, vm, &mut footprint)?.finish(entry + "_fold"))
                }
                _ => None,
            };
            if diagnostics.dumps(name) {
                diagnostics.dump(&format!("{name}.{variant}.ptx"), &body.text);
                fold.iter().for_each(|fold| diagnostics.dump(&format!("{name}.fold.ptx"), &fold.text));
            }
            Ok(Program { body, fold, footprint })
        };
        let checked = program(&kernel.checked, "checked").map_err(Error::Unsupported)?;
        let unchecked = kernel.unchecked.as_ref().map(|function| program(function, "unchecked"));
        Ok(Self { checked, unchecked: unchecked.transpose().map_err(Error::Unsupported)?, row })
    }

    pub(crate) fn program(&self, cannot_fail: bool) -> &Program {
        self.unchecked.as_ref().filter(|_| cannot_fail).unwrap_or(&self.checked)
    }

    /// Has the driver compile the modules now, which otherwise delays the first launch.
    pub fn load(&self, device: &Arc<dyn Device>) -> Result<(), Error> {
        for program in std::iter::once(&self.checked).chain(&self.unchecked) {
            std::iter::once(&program.body).chain(&program.fold).try_for_each(|module| module.load(device).map(drop))?;
        }
        Ok(())
    }
}

fn body<'a>(
    function: &Function,
    row: Option<&Row>,
    vm: &dyn VmView,
    footprint: &'a mut Footprint,
) -> Lowered<Entry<'a>> {
    let mut entry = Entry::new(footprint);
    let results = row.map(|row| (row, ["rows", "flags"].map(|name| entry.out.parameter(name, Class::Long))));
    let parameter = |entry: &mut Entry<'_>, index, ty| match index {
        0 => entry.number.into(),
        _ => entry.input(Source::Argument(index - 1), ty),
    };
    lower(&mut entry, vm, function, parameter, &mut |entry, values| {
        if let Some((row, [rows, flags])) = results {
            row.store(entry, rows, values);
            emit!(entry.out, "st.global.u8 {}, {}", presence(entry, flags, entry.number), u8::from(!values.is_empty()));
        }
    })?;
    Ok(entry)
}

/// A static method as a module. Each thread calls it, and stores what it returns in `results`, under its own number.
pub fn method_to_ptx(function: &Function, method: &MethodInfo<'_>, vm: &dyn VmView) -> Result<String, Error> {
    let type_of = |descriptor| Type::of(Kind::of(descriptor));
    let result = type_of(descriptor::result(method.descriptor));
    if result == Type::Reference {
        return Err(Error::Unsupported("it returns a reference".into()));
    }
    let mut footprint = Footprint::default();
    let mut entry = Entry::new(&mut footprint);
    let (row, results) = (Row::of_types([result].into_iter()), entry.out.parameter("results", Class::Long));
    let parameters = descriptor::parameters(method.descriptor).map(type_of).enumerate();
    let arguments: Vec<_> = parameters.map(|(index, ty)| entry.input(Source::Argument(index), ty)).collect();
    let on_return = &mut |entry: &mut Entry<'_>, values: &[Operand]| row.store(entry, results, values);
    lower(&mut entry, vm, function, |_, index, _| arguments[index], on_return).map_err(Error::Unsupported)?;
    Ok(entry.finish(writer::identifier(&format!("{}.{}", method.class_name, method.name))).text)
}

//! PTX as text: registers, labels, instructions and the module around them.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

use cortado_gpu::PTX_HEADER;
use cortado_graph::ir::Type;
use cortado_math::Table;

/// A kind of register. A reference is an `Int`: the object's place in the image.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Flag,
    Int,
    Long,
    Float,
    Double,
}

impl Class {
    const ALL: [Self; 5] = [Self::Flag, Self::Int, Self::Long, Self::Float, Self::Double];

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Long => Self::Long,
            Type::Float => Self::Float,
            Type::Double => Self::Double,
            _ => Self::Int,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn width(self) -> u32 {
        if matches!(self, Self::Long | Self::Double) { 64 } else { 32 }
    }

    fn prefix(self) -> &'static str {
        ["%p", "%r", "%rd", "%f", "%fd"][self as usize]
    }
}

/// The type suffix, which for integers is the signed one.
impl Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(["pred", "s32", "s64", "f32", "f64"][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Register(Class, u32),
    /// Given by its bits.
    Immediate(Class, u64),
}

impl Operand {
    pub fn class(self) -> Class {
        let (Self::Register(class, _) | Self::Immediate(class, _)) = self;
        class
    }

    pub fn integer(class: Class, value: i64) -> Self {
        Self::Immediate(class, value.cast_unsigned())
    }
}

impl Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, number) => write!(out, "{}{number}", class.prefix()),
            Self::Immediate(Class::Float, bits) => write!(out, "0f{:08X}", bits as u32),
            Self::Immediate(Class::Double, bits) => write!(out, "0d{bits:016X}"),
            Self::Immediate(Class::Int, bits) => write!(out, "{}", bits as i32),
            Self::Immediate(_, bits) if bits.cast_signed().unsigned_abs() >> 32 == 0 => write!(out, "{}", bits as i64),
            Self::Immediate(_, bits) => write!(out, "{bits:#x}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "$L{}", self.0)
    }
}

/// Writes an instruction.
macro_rules! emit {
    ($out:expr, $($format:tt)*) => { $out.instruction(format_args!($($format)*)) };
}

/// Writes an instruction whose result is a new register of a class, and gives that register.
macro_rules! compute {
    ($out:expr, $class:expr, $mnemonic:literal $(, $operand:expr)+) => {
        $out.define($class, format_args!($mnemonic), &[$(&$operand),+])
    };
}

pub(super) use {compute, emit};

/// One `.entry` in the making. It is shared, so that values can write their own arithmetic.
#[derive(Default)]
pub struct Writer {
    body: RefCell<String>,
    parameters: RefCell<Vec<String>>,
    tables: RefCell<Vec<&'static Table>>,
    registers: [Cell<u32>; Class::ALL.len()],
    labels: Cell<u32>,
}

impl Writer {
    pub fn register(&self, class: Class) -> Operand {
        let count = &self.registers[class as usize];
        Operand::Register(class, count.replace(count.get() + 1))
    }

    pub fn label(&self) -> Label {
        Label(self.labels.replace(self.labels.get() + 1))
    }

    pub fn bind(&self, label: Label) {
        _ = writeln!(self.body.borrow_mut(), "{label}:");
    }

    pub fn instruction(&self, text: fmt::Arguments<'_>) {
        _ = writeln!(self.body.borrow_mut(), "    {text};");
    }

    pub fn define(&self, class: Class, mnemonic: fmt::Arguments<'_>, operands: &[&dyn Display]) -> Operand {
        let result = self.register(class);
        let operands = fmt::from_fn(|out| operands.iter().try_for_each(|operand| write!(out, ", {operand}")));
        emit!(self, "{mnemonic} {result}{operands}");
        result
    }

    pub fn assign(&self, to: Operand, from: Operand) {
        if to != from {
            emit!(self, "mov.{} {to}, {from}", to.class());
        }
    }

    /// A new register with the same value.
    pub fn copy(&self, value: Operand) -> Operand {
        let copy = self.register(value.class());
        self.assign(copy, value);
        copy
    }

    pub fn select(&self, flag: Operand, yes: Operand, no: Operand) -> Operand {
        let class = yes.class();
        compute!(self, class, "selp.{class}", yes, no, flag)
    }

    pub fn compare(&self, relation: &str, a: Operand, b: impl Display) -> Operand {
        let class = a.class();
        compute!(self, Class::Flag, "setp.{relation}.{class}", a, b)
    }

    /// Declares the next parameter, and loads it.
    pub fn parameter(&self, name: &str, class: Class) -> Operand {
        self.parameters.borrow_mut().push(format!("    .param .{class} {name}"));
        compute!(self, class, "ld.param.{class}", format_args!("[{name}]"))
    }

    /// The number of the thread in its grid, as a `Long`.
    pub fn thread_number(&self) -> Operand {
        let [block, size, thread] =
            ["%ctaid.x", "%ntid.x", "%tid.x"].map(|name| compute!(self, Class::Int, "mov.u32", name));
        let thread = compute!(self, Class::Long, "cvt.u64.u32", thread);
        compute!(self, Class::Long, "mad.wide.u32", block, size, thread)
    }

    /// The address of a table, which becomes part of the module.
    pub fn table(&self, table: &'static Table) -> Operand {
        if !self.tables.borrow().iter().any(|known| known.name == table.name) {
            self.tables.borrow_mut().push(table);
        }
        compute!(self, Class::Long, "mov.u64", table.name)
    }

    /// A module with this one entry.
    pub fn finish(self, name: &str) -> String {
        let mut text = String::from(PTX_HEADER);
        for Table { name, words } in self.tables.into_inner() {
            let row = |words: &[u64]| words.iter().map(|word| format!("{word:#018x}")).collect::<Vec<_>>().join(", ");
            let rows = words.chunks(5).map(row).collect::<Vec<_>>().join(",\n    ");
            _ = writeln!(text, "\n.global .align 8 .b64 {name}[{}] = {{\n    {rows}\n}};", words.len());
        }
        _ = writeln!(text, "\n.visible .entry {name}(\n{}\n)\n{{", self.parameters.into_inner().join(",\n"));
        for (class, count) in Class::ALL.into_iter().zip(self.registers).filter(|(_, count)| count.get() > 0) {
            _ = writeln!(text, "    .reg .{class} {}<{}>;", class.prefix(), count.get());
        }
        text + "\n" + &self.body.into_inner() + "}\n"
    }
}

/// A Java name as a PTX identifier, which is ASCII.
pub fn identifier(name: &str) -> String {
    let letters = name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
    "java_".chars().chain(letters).collect()
}

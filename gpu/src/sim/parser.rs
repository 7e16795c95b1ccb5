//! Reads the structure of a module: functions, declarations, scopes and labels.

use std::collections::HashMap;

use super::code::{Action, Entry, Guard, Instruction, Label, Module, Register, SINK, Space, Special, Type, ZERO};
use super::memory::{self, Global};
use super::tokens::{Parsed, Tokens};
use crate::{Error, PTX_HEADER, Result};

const UNPLACED: usize = usize::MAX;

/// Decodes a module, and puts its global and constant variables into `global`.
pub fn parse(text: &str, entry: &str, global: &mut Global) -> Result<(Module, Entry)> {
    let mut parser = Parser {
        tokens: Tokens::new(text).map_err(Error::Rejected)?,
        module: Module::default(),
        global,
        guard: None,
        return_address: None,
        scopes: vec![Scope::default()],
        labels: HashMap::new(),
        constants: HashMap::new(),
        functions: HashMap::new(),
        tables: HashMap::new(),
        entries: HashMap::new(),
    };
    assert_eq!([parser.constant(0), parser.new_register("_")], [ZERO, SINK]);
    parser.whole_module().map_err(|problem| Error::Rejected(format!("line {}: {problem}", parser.tokens.line)))?;
    let found = parser.entries.remove(entry).ok_or_else(|| Error::Rejected(format!("there is no entry `{entry}`")))?;
    Ok((parser.module, found))
}

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(Register, Type),
    /// A `.param`, which is kept in a register but reached only by `ld.param` and `st.param`.
    Parameter(Register, Type),
    Variable(Space, u64),
}

#[derive(Default)]
struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol>,
    /// Each `%name<count>`. Its registers are made at their first use.
    families: HashMap<&'a str, (u64, Type)>,
}

#[derive(Clone)]
pub struct Function {
    pub start: Label,
    pub results: Vec<(Register, Type)>,
    pub parameters: Vec<(Register, Type)>,
    pub return_address: Register,
}

pub struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub module: Module,
    /// Of the instruction that is being read.
    pub guard: Option<Guard>,
    /// Of the function that is being read, unless it is an entry.
    pub return_address: Option<Register>,
    pub functions: HashMap<&'a str, Function>,
    pub tables: HashMap<&'a str, Vec<Label>>,
    global: &'a mut Global,
    scopes: Vec<Scope<'a>>,
    labels: HashMap<&'a str, Label>,
    constants: HashMap<u64, Register>,
    entries: HashMap<&'a str, Entry>,
}

impl<'a> Parser<'a> {
    fn whole_module(&mut self) -> Parsed<()> {
        PTX_HEADER.split_whitespace().try_for_each(|word| self.tokens.expect(word))?;
        while !self.tokens.peek().is_empty() {
            match self.tokens.take()? {
                ".visible" => {}
                ".entry" => self.function(true)?,
                ".func" => self.function(false)?,
                ".global" => self.variable(Space::Global)?,
                ".const" => self.variable(Space::Constant)?,
                ".shared" => self.variable(Space::Shared)?,
                word => return Err(format!("`{word}` is not supported outside a function")),
            }
        }
        Ok(())
    }

    /// Items between commas, up to and including `end`.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(end) {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn function(&mut self, is_entry: bool) -> Parsed<()> {
        self.scopes.push(Scope::default());
        let results = self.parameters()?;
        let name = self.tokens.take()?;
        let parameters = self.parameters()?;
        while matches!(self.tokens.peek(), ".maxntid" | ".minnctapersm" | ".maxnreg" | ",") {
            self.tokens.take()?;
            self.tokens.literal(Type::U32)?;
        }
        self.return_address = (!is_entry).then(|| self.new_register("the return address"));
        let start = self.new_label();
        self.place(start);
        self.body()?;
        self.scopes.pop();
        match self.return_address {
            // A function becomes known only after its body, which rules out recursion.
            Some(return_address) => {
                drop(self.functions.insert(name, Function { start, results, parameters, return_address }))
            }
            None => drop(self.entries.insert(name, Entry { start: self.module.labels[start], parameters })),
        }
        Ok(())
    }

    fn parameters(&mut self) -> Parsed<Vec<(Register, Type)>> {
        if !self.tokens.eat("(") {
            return Ok(Vec::new());
        }
        self.list(")", |parser| {
            let is_parameter = parser.tokens.eat(".param");
            if !is_parameter {
                parser.tokens.expect(".reg")?;
            }
            let (ty, name) = (parser.tokens.ty()?, parser.tokens.take()?);
            Ok((parser.declare_register(name, ty, is_parameter)?, ty))
        })
    }

    fn body(&mut self) -> Parsed<()> {
        let depth = self.scopes.len();
        self.tokens.expect("{")?;
        self.scopes.push(Scope::default());
        while self.scopes.len() > depth {
            match self.tokens.take()? {
                "{" => self.scopes.push(Scope::default()),
                "}" => drop(self.scopes.pop()),
                ".reg" => self.registers(false)?,
                ".param" => self.registers(true)?,
                ".shared" => self.variable(Space::Shared)?,
                ".local" => self.variable(Space::Local)?,
                ".pragma" => while self.tokens.take()? != ";" {},
                name if self.tokens.eat(":") => self.labelled(name)?,
                word => self.statement(word)?,
            }
        }
        self.leave();
        self.tables.clear();
        let missing = self.labels.drain().filter(|&(_, label)| self.module.labels[label] == UNPLACED).min();
        missing.map_or(Ok(()), |(name, _)| Err(format!("the label `{name}` is not defined")))
    }

    pub fn leave(&mut self) {
        match self.return_address {
            Some(address) => self.emit(Action::Return, SINK, &[address]),
            None => self.emit(Action::Exit, SINK, &[]),
        }
    }

    fn labelled(&mut self, name: &'a str) -> Parsed<()> {
        if self.tokens.eat(".branchtargets") {
            let targets = self.list(";", |parser| parser.tokens.take().map(|name| parser.label(name)))?;
            self.tables.insert(name, targets);
            return Ok(());
        }
        let label = self.label(name);
        if self.module.labels[label] != UNPLACED {
            return Err(format!("the label `{name}` is defined twice"));
        }
        self.place(label);
        Ok(())
    }

    pub fn label(&mut self, name: &'a str) -> Label {
        self.labels.get(name).copied().unwrap_or_else(|| {
            let label = self.new_label();
            self.labels.insert(name, label);
            label
        })
    }

    pub fn new_label(&mut self) -> Label {
        self.module.labels.push(UNPLACED);
        self.module.labels.len() - 1
    }

    pub fn place(&mut self, label: Label) {
        self.module.labels[label] = self.module.code.len();
    }

    fn registers(&mut self, is_parameter: bool) -> Parsed<()> {
        let ty = self.tokens.ty()?;
        let declared = self.list(";", |parser| {
            let name = parser.tokens.take()?;
            if !parser.tokens.eat("<") {
                return parser.declare_register(name, ty, is_parameter).map(drop);
            }
            let count = parser.tokens.literal(Type::U32)?;
            parser.scope().families.insert(name, (count, ty));
            parser.tokens.expect(">")
        });
        declared.map(drop)
    }

    fn variable(&mut self, space: Space) -> Parsed<()> {
        if self.tokens.eat(".align") {
            self.tokens.literal(Type::U32)?;
        }
        let (ty, name) = (self.tokens.ty()?, self.tokens.take()?);
        let is_array = self.tokens.eat("[");
        let lengths = if is_array { self.list("]", |parser| parser.tokens.literal(Type::U32))? } else { vec![1] };
        let values = match (self.tokens.eat("="), is_array) {
            (false, _) => Vec::new(),
            (true, false) => vec![self.tokens.literal(ty)?],
            (true, true) => {
                self.tokens.expect("{").and_then(|()| self.list("}", |parser| parser.tokens.literal(ty)))?
            }
        };
        self.tokens.expect(";")?;
        let size = lengths.first().map_or(values.len() as u64, |&length| length) * ty.bytes();
        let address = if matches!(space, Space::Global | Space::Constant) {
            self.initialise(space, size, ty, &values).map_err(|error| error.to_string())?
        } else if size <= memory::LARGEST_VARIABLE && values.is_empty() {
            let sizes = if space == Space::Shared { &mut self.module.shared } else { &mut self.module.local };
            sizes.push(size);
            memory::variable_address(sizes.len() - 1)
        } else {
            return Err(format!("`{name}` is too large for its state space, or cannot have initial values there"));
        };
        self.declare(name, Symbol::Variable(space, address))
    }

    fn initialise(&mut self, space: Space, size: u64, ty: Type, values: &[u64]) -> Result<u64> {
        let address = self.global.allocate(size, space == Space::Constant)?;
        let mut contents: Vec<u8> =
            values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bytes() as usize)).collect();
        contents.resize(contents.len().max(size as usize), 0);
        let (storage, range) = self.global.part(address, contents.len() as u64)?;
        storage.overwrite(range).copy_from_slice(&contents);
        Ok(address.0)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the module's scope is never left")
    }

    fn declare(&mut self, name: &'a str, symbol: Symbol) -> Parsed<()> {
        self.scope().symbols.insert(name, symbol).map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    fn declare_register(&mut self, name: &'a str, ty: Type, is_parameter: bool) -> Parsed<Register> {
        let register = self.new_register(name);
        let symbol = if is_parameter { Symbol::Parameter } else { Symbol::Register };
        self.declare(name, symbol(register, ty)).map(|()| register)
    }

    pub fn new_register(&mut self, name: &str) -> Register {
        self.module.registers.push(name.into());
        self.module.registers.len() - 1
    }

    pub fn constant(&mut self, value: u64) -> Register {
        self.constants.get(&value).copied().unwrap_or_else(|| {
            let register = self.new_register("a constant");
            self.constants.insert(value, register);
            self.module.constants.push((register, value));
            register
        })
    }

    /// What the next token names.
    pub fn symbol(&mut self) -> Parsed<Symbol> {
        let name = self.tokens.take()?;
        let (family, index) = name.split_at(name.trim_end_matches(|last: char| last.is_ascii_digit()).len());
        let mut member = None;
        for (depth, scope) in self.scopes.iter().enumerate().rev() {
            if let Some(&symbol) = scope.symbols.get(name) {
                return Ok(symbol);
            }
            if let Some(&(count, ty)) = scope.families.get(family)
                && index.parse().is_ok_and(|index: u64| index < count)
            {
                member = Some((depth, ty));
                break;
            }
        }
        let register = self.new_register(name);
        if member.is_none() {
            let special = special(name).ok_or_else(|| format!("`{name}` is not declared"))?;
            self.module.specials.push((register, special));
        }
        let (depth, ty) = member.unwrap_or((0, Type::U32));
        self.scopes[depth].symbols.insert(name, Symbol::Register(register, ty));
        Ok(Symbol::Register(register, ty))
    }

    pub fn emit(&mut self, action: Action, destination: Register, operands: &[Register]) {
        let mut sources = [ZERO; 4];
        sources[..operands.len()].copy_from_slice(operands);
        self.module.code.push(Instruction { action, guard: self.guard, destination, sources, line: self.tokens.line });
    }
}

fn special(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    Some(match (name, ["x", "y", "z"].iter().position(|&known| known == axis)) {
        ("%tid", Some(axis)) => Special::Thread(axis),
        ("%ntid", Some(axis)) => Special::BlockSize(axis),
        ("%ctaid", Some(axis)) => Special::Block(axis),
        ("%nctaid", Some(axis)) => Special::GridSize(axis),
        ("%laneid", None) => Special::Lane,
        ("%lanemask_lt", None) => Special::LaneMask([true, false, false]),
        ("%lanemask_le", None) => Special::LaneMask([true, true, false]),
        ("%lanemask_eq", None) => Special::LaneMask([false, true, false]),
        ("%lanemask_ge", None) => Special::LaneMask([false, true, true]),
        ("%lanemask_gt", None) => Special::LaneMask([false, false, true]),
        _ => return None,
    })
}

//! Turns one PTX instruction into one or a few of the simulator's.
//!
//! Operands are checked for their size, on which the formulas rely. The finer rules of typing are left to `ptxas`.

use super::code::{
    Access, Action, Exchange, Form, Formula, Guard, Kind, Register, SINK, Shuffle, Space, Tally, Type, ZERO,
};
use super::formulas::{self, HIGH_HALF, MOVE, NOT, PACK, SELECT};
use super::parser::{Parser, Symbol};
use super::tokens::Parsed;

/// Memory is sequentially consistent here, which satisfies all of these.
const ORDERINGS: &[&str] =
    &["weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu", "gl", "sys"];
const CACHE_HINTS: &[&str] = &["ca", "cg", "cs", "lu", "cv", "wb", "wt"];

const UNSUPPORTED: &str = "it is not supported, or its result is not exactly specified";

/// Whether a register must have just the size of the instruction's type. In `ld`, `st` and `cvt` it may be larger.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Exact,
    AtLeast,
}

impl Fit {
    fn check(self, found: Type, wanted: Type) -> Parsed<()> {
        let fits = found.bits == wanted.bits || self == Fit::AtLeast && found.bits > wanted.bits;
        if fits { Ok(()) } else { Err(format!("an operand has {} bits and needs {}", found.bits, wanted.bits)) }
    }
}

/// The words between the opcode and the type of a memory instruction.
struct Modifiers<'a>(Vec<&'a str>);

impl Modifiers<'_> {
    fn take(&mut self, word: &str) -> bool {
        self.0.iter().position(|&other| other == word).map(|position| self.0.remove(position)).is_some()
    }

    /// Generic addresses are supported for global memory.
    fn space(&mut self) -> Space {
        let spaces =
            [("global", Space::Global), ("const", Space::Constant), ("shared", Space::Shared), ("local", Space::Local)];
        spaces.into_iter().find(|(word, _)| self.take(word)).map_or(Space::Global, |(_, space)| space)
    }

    fn vector_length(&mut self) -> u64 {
        [("v2", 2), ("v4", 4)].into_iter().find(|(word, _)| self.take(word)).map_or(1, |(_, length)| length)
    }

    /// What is left apart from orderings and hints.
    fn rest(mut self) -> String {
        self.0.retain(|word| !ORDERINGS.contains(word) && !CACHE_HINTS.contains(word));
        self.0.join(".")
    }

    fn finish(self) -> Parsed<()> {
        if self.rest().is_empty() { Ok(()) } else { Err(UNSUPPORTED.into()) }
    }
}

impl<'a> Parser<'a> {
    /// Reads from after the first word up to and including the semicolon.
    pub fn statement(&mut self, mut mnemonic: &'a str) -> Parsed<()> {
        if mnemonic == "@" {
            let negated = self.tokens.eat("!");
            self.guard = Some(Guard { predicate: self.source(Type::PREDICATE)?, negated });
            mnemonic = self.tokens.take()?;
        }
        self.instruction(mnemonic)
            .and_then(|()| self.tokens.expect(";"))
            .map_err(|why| format!("`{mnemonic}`: {why}"))?;
        self.guard = None;
        Ok(())
    }

    fn instruction(&mut self, mnemonic: &str) -> Parsed<()> {
        let words: Vec<&str> = mnemonic.split('.').collect();
        match words[..] {
            ["bra"] | ["bra", "uni"] => {
                let target = self.tokens.take().map(|name| self.label(name))?;
                self.emit(Action::Jump(target), SINK, &[]);
            }
            ["brx", "idx"] | ["brx", "idx", "uni"] => {
                let index = self.source(Type::U32)?;
                self.tokens.expect(",")?;
                let table = self.tables.get(self.tokens.take()?).ok_or("its targets are not declared")?;
                self.emit(Action::Switch(table.clone()), SINK, &[index]);
            }
            ["call"] | ["call", "uni"] => self.behind_jump(Self::call)?,
            ["ret"] | ["ret", "uni"] => self.leave(),
            ["exit"] => self.emit(Action::Exit, SINK, &[]),
            ["trap"] => self.emit(Action::Trap, SINK, &[]),
            ["membar" | "fence", ref orderings @ ..] => Modifiers(orderings.to_vec()).finish()?,
            ["nanosleep", "u32"] => self.source(Type::U32).map(|time| self.emit(Action::Yield, SINK, &[time]))?,
            ["activemask", "b32"] => self.destination(Type::U32).map(|to| self.emit(Action::ActiveMask, to, &[]))?,
            ["bar" | "barrier" | "vote" | "shfl", ..] => self.behind_jump(|parser| parser.collective(&words))?,
            [opcode, ref modifiers @ .., ty] => self.typed(opcode, modifiers, Type::named(ty).ok_or(UNSUPPORTED)?)?,
            _ => return Err(UNSUPPORTED.into()),
        }
        Ok(())
    }

    fn typed(&mut self, opcode: &str, modifiers: &[&str], ty: Type) -> Parsed<()> {
        match (opcode, modifiers) {
            ("mov", []) | ("cvta", ["global"] | ["to", "global"]) => self.copy(ty),
            ("selp", []) => self.calculation(SELECT, "tttp", ty, None),
            ("setp", [relation]) => self.comparison(relation, None, ty),
            ("setp", [relation, combination]) => self.comparison(relation, Some(combination), ty),
            ("cvt", [rounding @ .., result]) => {
                self.conversion(&rounding.join("."), Type::named(result).ok_or(UNSUPPORTED)?, ty)
            }
            ("ld" | "st" | "atom" | "red", _) if ty == Type::PREDICATE => Err(UNSUPPORTED.into()),
            ("ld", ["param"]) => {
                let (to, width) = self.register(ty, Fit::AtLeast)?;
                let from = self.tokens.expect(",").and_then(|()| self.parameter(ty))?;
                let integer = if ty.kind == Kind::Signed { ty } else { Type::new(Kind::Unsigned, ty.bits) };
                self.convert("", (integer, to, width), (integer, from))
            }
            ("st", ["param"]) => {
                let (to, from) = (self.parameter(ty)?, self.next_source(ty)?);
                self.compute(MOVE, ty, ty, to, &[from]);
                Ok(())
            }
            ("ld", _) => self.load(Modifiers(modifiers.to_vec()), ty),
            ("st", _) => self.store(Modifiers(modifiers.to_vec()), ty),
            ("atom" | "red", _) => self.atomic(opcode == "atom", Modifiers(modifiers.to_vec()), ty),
            _ => {
                let name = [&[opcode], modifiers].concat().join(".");
                let (formula, operands) = formulas::operation(&name, ty).ok_or(UNSUPPORTED)?;
                let check = Action::CheckDivision { ty, is_remainder: name == "rem" };
                self.calculation(formula, operands, ty, matches!(&*name, "div" | "rem").then_some(check))
            }
        }
    }

    /// A register of the program, with its declared type.
    fn register(&mut self, ty: Type, fit: Fit) -> Parsed<(Register, Type)> {
        if self.tokens.eat("_") {
            return Ok((SINK, ty));
        }
        let Symbol::Register(register, declared) = self.symbol()? else { return Err("expected a register".into()) };
        fit.check(declared, ty).map(|()| (register, declared))
    }

    fn destination(&mut self, ty: Type) -> Parsed<Register> {
        self.register(ty, Fit::Exact).map(|(register, _)| register)
    }

    fn operand(&mut self, ty: Type, fit: Fit) -> Parsed<Register> {
        if self.tokens.is_at_literal() {
            return self.tokens.literal(ty).map(|value| self.constant(value));
        }
        let negated = ty == Type::PREDICATE && self.tokens.eat("!");
        let register = match self.symbol()? {
            Symbol::Register(register, declared) => fit.check(declared, ty).map(|()| register)?,
            Symbol::Variable(_, address) if address <= ty.mask => self.constant(address),
            _ => return Err("expected a register, a literal or an address that fits".into()),
        };
        Ok(if negated { self.temporary(NOT, ty, register) } else { register })
    }

    fn source(&mut self, ty: Type) -> Parsed<Register> {
        self.operand(ty, Fit::Exact)
    }

    fn next_source(&mut self, ty: Type) -> Parsed<Register> {
        self.tokens.expect(",").and_then(|()| self.source(ty))
    }

    fn compute(&mut self, formula: Formula, result: Type, source: Type, to: Register, from: &[Register]) {
        self.emit(Action::Compute(formula, Form { source, result, mask: result.mask, relation: 0 }), to, from);
    }

    fn temporary(&mut self, formula: Formula, ty: Type, from: Register) -> Register {
        let to = self.new_register("a temporary");
        self.compute(formula, ty, ty, to, &[from]);
        to
    }

    /// `operands` is as in [`formulas::Operation`].
    fn calculation(&mut self, formula: Formula, operands: &str, ty: Type, check: Option<Action>) -> Parsed<()> {
        let types: Vec<Type> = (operands.bytes())
            .map(|letter| match letter {
                b'w' => Type::new(ty.kind, ty.bits * 2),
                b'u' => Type::U32,
                b'p' => Type::PREDICATE,
                _ => ty,
            })
            .collect();
        let to = self.destination(types[0])?;
        let from = types[1..].iter().map(|&ty| self.next_source(ty)).collect::<Parsed<Vec<_>>>()?;
        if let Some(check) = check {
            self.emit(check, SINK, &from);
        }
        self.compute(formula, types[0], ty, to, &from);
        Ok(())
    }

    fn copy(&mut self, ty: Type) -> Parsed<()> {
        let half = Type::new(Kind::Bits, ty.bits.div_ceil(2));
        if self.tokens.eat("{") {
            let [low, high] = self.list("}", |parser| parser.destination(half))?[..] else {
                return Err(UNSUPPORTED.into());
            };
            let whole = self.next_source(ty)?;
            self.compute(MOVE, half, ty, low, &[whole]);
            self.compute(HIGH_HALF, half, ty, high, &[whole]);
            return Ok(());
        }
        let to = self.destination(ty)?;
        self.tokens.expect(",")?;
        if self.tokens.eat("{") {
            let halves = [self.source(half)?, self.next_source(half)?];
            self.compute(PACK, ty, half, to, &halves);
            return self.tokens.expect("}");
        }
        self.source(ty).map(|from| self.compute(MOVE, ty, ty, to, &[from]))
    }

    fn comparison(&mut self, relation: &str, combination: Option<&str>, ty: Type) -> Parsed<()> {
        let (formula, relation) = formulas::comparison(relation, ty).ok_or(UNSUPPORTED)?;
        let (to, from) = (self.destination(Type::PREDICATE)?, [self.next_source(ty)?, self.next_source(ty)?]);
        let outcome = if combination.is_some() { self.new_register("a temporary") } else { to };
        let form = Form { source: ty, result: Type::PREDICATE, mask: 1, relation };
        self.emit(Action::Compute(formula, form), outcome, &from);
        if let Some(combination) = combination {
            let (formula, _) = formulas::operation(combination, Type::PREDICATE).ok_or(UNSUPPORTED)?;
            let other = self.next_source(Type::PREDICATE)?;
            self.compute(formula, Type::PREDICATE, Type::PREDICATE, to, &[outcome, other]);
        }
        Ok(())
    }

    fn conversion(&mut self, rounding: &str, result: Type, source: Type) -> Parsed<()> {
        let (to, width) = self.register(result, Fit::AtLeast)?;
        self.tokens.expect(",")?;
        let from = self.operand(source, Fit::AtLeast)?;
        self.convert(rounding, (result, to, width), (source, from))
    }

    /// The destination comes with the declared type of its register.
    fn convert(&mut self, rounding: &str, to: (Type, Register, Type), from: (Type, Register)) -> Parsed<()> {
        let ((result, to, width), (source, from)) = (to, from);
        let formula = formulas::conversion(rounding, result, source).ok_or(UNSUPPORTED)?;
        self.emit(Action::Compute(formula, Form { source, result, mask: width.mask, relation: 0 }), to, &[from]);
        Ok(())
    }

    /// `[base]` or `[base + offset]`.
    fn bracketed(&mut self) -> Parsed<(Symbol, u64)> {
        self.tokens.expect("[")?;
        let base = self.symbol()?;
        let offset = if self.tokens.eat("+") { self.tokens.literal(Type::U64)? } else { 0 };
        self.tokens.expect("]").map(|()| (base, offset))
    }

    fn parameter(&mut self, ty: Type) -> Parsed<Register> {
        match self.bracketed()? {
            (Symbol::Parameter(register, declared), 0) => Fit::AtLeast.check(declared, ty).map(|()| register),
            _ => Err("expected the name of a parameter".into()),
        }
    }

    fn address(&mut self, space: Space, ty: Type) -> Parsed<(Register, Access)> {
        let (base, offset) = self.bracketed()?;
        let base = match base {
            Symbol::Register(register, declared) if declared.bits >= 32 => register,
            Symbol::Variable(home, address) if home == space => self.constant(address),
            _ => return Err("the address is not of this state space".into()),
        };
        Ok((base, Access { space, ty, offset, alignment: ty.bytes() }))
    }

    /// One operand, or `length` of them in braces.
    fn vector<T>(&mut self, length: u64, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = if self.tokens.eat("{") { self.list("}", item)? } else { vec![item(self)?] };
        if items.len() as u64 == length { Ok(items) } else { Err(format!("expected {length} operands")) }
    }

    fn load(&mut self, mut modifiers: Modifiers, ty: Type) -> Parsed<()> {
        let (space, length, non_coherent) = (modifiers.space(), modifiers.vector_length(), modifiers.take("nc"));
        modifiers.finish()?;
        let destinations = self.vector(length, |parser| parser.register(ty, Fit::AtLeast))?;
        self.tokens.expect(",")?;
        let (mut base, whole) = self.address(space, ty)?;
        if length > 1 && destinations.iter().any(|&(to, _)| to == base) {
            base = self.temporary(MOVE, Type::U64, base);
        }
        for ((to, width), access) in destinations.into_iter().zip(elements(whole, length)) {
            self.emit(Action::Load { access, mask: width.mask, non_coherent }, to, &[base]);
        }
        Ok(())
    }

    fn store(&mut self, mut modifiers: Modifiers, ty: Type) -> Parsed<()> {
        let length = modifiers.vector_length();
        let (base, whole) = self.address(writable(modifiers.space())?, ty)?;
        modifiers.finish()?;
        self.tokens.expect(",")?;
        let values = self.vector(length, |parser| parser.operand(ty, Fit::AtLeast))?;
        for (value, access) in values.into_iter().zip(elements(whole, length)) {
            self.emit(Action::Store(access), SINK, &[base, value]);
        }
        Ok(())
    }

    fn atomic(&mut self, has_result: bool, mut modifiers: Modifiers, ty: Type) -> Parsed<()> {
        let (space, name) = (writable(modifiers.space())?, modifiers.rest());
        let update = formulas::update(&name, ty).ok_or(UNSUPPORTED)?;
        let to =
            if has_result { self.destination(ty).and_then(|to| self.tokens.expect(",").map(|()| to))? } else { SINK };
        let (base, access) = self.address(space, ty)?;
        let from = [base, self.next_source(ty)?, if name == "cas" { self.next_source(ty)? } else { ZERO }];
        self.emit(Action::Atomic(access, update), to, &from);
        Ok(())
    }

    /// Turns the guard into a jump, for instructions that all lanes of a path must execute together.
    fn behind_jump(&mut self, instruction: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<()> {
        let Some(guard) = &mut self.guard else { return instruction(self) };
        guard.negated = !guard.negated;
        let after = self.new_label();
        self.emit(Action::Jump(after), SINK, &[]);
        self.guard = None;
        instruction(self).map(|()| self.place(after))
    }

    /// An argument or result, which is a `.param` of the caller or an ordinary operand.
    fn passed(&mut self, ty: Type) -> Parsed<Register> {
        if self.tokens.is_at_literal() {
            return self.source(ty);
        }
        match self.symbol()? {
            Symbol::Register(register, declared) | Symbol::Parameter(register, declared) => {
                Fit::Exact.check(declared, ty).map(|()| register)
            }
            Symbol::Variable(..) => Err("a variable cannot be passed".into()),
        }
    }

    fn call(&mut self) -> Parsed<()> {
        let mut results = Vec::new();
        if self.tokens.eat("(") {
            results = self.list(")", Self::symbol)?;
            self.tokens.expect(",")?;
        }
        let name = self.tokens.take()?;
        let callee =
            self.functions.get(name).ok_or_else(|| format!("`{name}` is not defined before this function"))?.clone();
        let mut parameters = callee.parameters.into_iter();
        if self.tokens.eat(",") {
            self.tokens.expect("(")?;
            self.list(")", |parser| {
                let (to, ty) = parameters.next().ok_or("too many arguments")?;
                parser.passed(ty).map(|from| parser.compute(MOVE, ty, ty, to, &[from]))
            })?;
        }
        if parameters.len() != 0 || results.len() != callee.results.len() {
            return Err(format!("the operands do not match those of `{name}`"));
        }
        let after_jump = self.constant(self.module.code.len() as u64 + 2);
        self.compute(MOVE, Type::U64, Type::U64, callee.return_address, &[after_jump]);
        self.emit(Action::Jump(callee.start), SINK, &[]);
        for (result, (from, ty)) in results.into_iter().zip(callee.results) {
            let (Symbol::Register(to, declared) | Symbol::Parameter(to, declared)) = result else {
                return Err("a variable cannot take a result".into());
            };
            Fit::Exact.check(declared, ty)?;
            self.compute(MOVE, ty, ty, to, &[from]);
        }
        Ok(())
    }

    fn collective(&mut self, words: &[&str]) -> Parsed<()> {
        match *words {
            ["bar", "warp", "sync"] => {
                self.source(Type::U32).map(|members| self.emit(Action::Meet(Exchange::Nothing), SINK, &[members]))
            }
            ["vote", "sync", "all", "pred"] => self.vote(Tally::All, Type::PREDICATE),
            ["vote", "sync", "any", "pred"] => self.vote(Tally::Any, Type::PREDICATE),
            ["vote", "sync", "uni", "pred"] => self.vote(Tally::Uniform, Type::PREDICATE),
            ["vote", "sync", "ballot", "b32"] => self.vote(Tally::Ballot, Type::U32),
            ["shfl", "sync", "up", "b32"] => self.shuffle(Shuffle::Up),
            ["shfl", "sync", "down", "b32"] => self.shuffle(Shuffle::Down),
            ["shfl", "sync", "bfly", "b32"] => self.shuffle(Shuffle::Butterfly),
            ["shfl", "sync", "idx", "b32"] => self.shuffle(Shuffle::Index),
            [opcode @ ("bar" | "barrier"), ref modifiers @ ..] => {
                let mut modifiers = Modifiers(modifiers.to_vec());
                let aligned = opcode == "bar" || modifiers.take("aligned");
                match modifiers.0[..] {
                    ["sync"] => self.barrier(None, aligned),
                    ["red", "popc", "u32"] => self.barrier(Some((Tally::Count, Type::U32)), aligned),
                    ["red", "and", "pred"] => self.barrier(Some((Tally::All, Type::PREDICATE)), aligned),
                    ["red", "or", "pred"] => self.barrier(Some((Tally::Any, Type::PREDICATE)), aligned),
                    _ => Err(UNSUPPORTED.into()),
                }
            }
            _ => Err(UNSUPPORTED.into()),
        }
    }

    fn vote(&mut self, tally: Tally, result: Type) -> Parsed<()> {
        let (to, opinion) = (self.destination(result)?, self.next_source(Type::PREDICATE)?);
        self.next_source(Type::U32)
            .map(|members| self.emit(Action::Meet(Exchange::Vote(tally)), to, &[members, opinion]))
    }

    fn shuffle(&mut self, mode: Shuffle) -> Parsed<()> {
        let to = self.destination(Type::U32)?;
        let in_range = if self.tokens.eat("|") { self.destination(Type::PREDICATE)? } else { SINK };
        let mut next = || self.next_source(Type::U32);
        let (value, lane, bounds, members) = (next()?, next()?, next()?, next()?);
        self.emit(Action::Meet(Exchange::Shuffle { mode, value, in_range }), to, &[members, lane, bounds]);
        Ok(())
    }

    fn barrier(&mut self, reduction: Option<(Tally, Type)>, aligned: bool) -> Parsed<()> {
        let (to, number, opinion) = match reduction {
            Some((_, ty)) => (self.destination(ty)?, self.next_source(Type::U32)?, self.next_source(Type::PREDICATE)?),
            None => (SINK, self.source(Type::U32)?, ZERO),
        };
        self.emit(Action::Barrier { tally: reduction.map(|(tally, _)| tally), aligned }, to, &[opinion]);
        if number == ZERO { Ok(()) } else { Err("only barrier 0 is supported".into()) }
    }
}

fn writable(space: Space) -> Parsed<Space> {
    if space == Space::Constant { Err("constant memory cannot be written".into()) } else { Ok(space) }
}

/// The accesses that make up one to a vector, which must be aligned as a whole.
fn elements(first: Access, length: u64) -> impl Iterator<Item = Access> {
    (0..length).map(move |index| Access {
        offset: first.offset.wrapping_add(index * first.ty.bytes()),
        alignment: if index == 0 { first.alignment * length } else { first.alignment },
        ..first
    })
}

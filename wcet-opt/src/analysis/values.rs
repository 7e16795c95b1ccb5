//! Interval analysis of one method: the range of each `int`, the length of each array, and how values relate to locals.

use std::collections::BTreeSet;

use cortado_classfile::{
    Arithmetic, BlockId, Code, Comparison, Condition, Constant, ConstantPool, Flow, Instruction, InvokeKind, Kind,
};
use hashbrown::HashMap;

use super::range::{Range, mirrored};
use crate::program::ClassId;

/// The visits of a loop header after which a range that still grows is given up.
const PATIENCE: u32 = 3;

/// What is known of one slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Value {
    pub range: Range,
    /// The exact class of a reference, unless it is null.
    pub class: Option<ClassId>,
    /// A reference that is not null.
    pub is_object: bool,
    /// A local, and what must be added to it, with wrap-around, to give this value.
    pub source: Option<(u16, i32)>,
}

impl Value {
    pub const ANY: Value = Value { range: Range::ANY, class: None, is_object: false, source: None };
    pub const OBJECT: Value = Value { is_object: true, ..Value::ANY };

    /// A local that holds the same value.
    pub fn copy_of(self) -> Option<u16> {
        self.source.filter(|&(_, offset)| offset == 0).map(|(local, _)| local)
    }

    pub fn join(self, other: Value) -> Value {
        Value {
            range: self.range.join(other.range),
            class: self.class.filter(|_| self.class == other.class),
            is_object: self.is_object && other.is_object,
            source: self.source.filter(|_| self.source == other.source),
        }
    }

    fn plus(self, amount: i32) -> Value {
        let source = self.source.map(|(local, offset)| (local, offset.wrapping_add(amount)));
        Value { source, ..self.range.apply(Arithmetic::Add, Range::exactly(amount)).into() }
    }

    fn apply(self, operation: Arithmetic, other: Value) -> Value {
        match (operation, self.range.constant(), other.range.constant()) {
            (Arithmetic::Add, _, Some(amount)) if self.source.is_some() => self.plus(amount),
            (Arithmetic::Add, Some(amount), _) => other.plus(amount),
            (Arithmetic::Sub, _, Some(amount)) => self.plus(amount.wrapping_neg()),
            _ => self.range.apply(operation, other.range).into(),
        }
    }
}

impl From<Range> for Value {
    fn from(range: Range) -> Value {
        Value { range, ..Value::ANY }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct State {
    pub locals: Vec<Value>,
    pub stack: Vec<Value>,
}

impl State {
    /// The state in which a call with these values in its first slots starts.
    pub fn on_entry(code: &Code, arguments: impl IntoIterator<Item = Value>) -> State {
        let locals = arguments.into_iter().chain(std::iter::repeat(Value::ANY)).take(code.max_locals.into());
        State { locals: locals.collect(), stack: Vec::new() }
    }

    /// The slots that an instruction is about to pop.
    pub fn inputs(&self, instruction: Instruction<'_>, pool: &ConstantPool) -> &[Value] {
        &self.stack[self.stack.len() - instruction.effect(pool).0..]
    }

    fn load(&self, local: u16) -> Value {
        Value { source: Some((local, 0)), ..self.locals[usize::from(local)] }
    }

    fn store(&mut self, local: u16, value: Value) {
        let moved = value.source.filter(|source| source.0 == local).map(|(_, amount)| amount);
        for other in self.locals.iter_mut().chain(&mut self.stack) {
            if let Some((_, offset)) = other.source.filter(|source| source.0 == local) {
                other.source = moved.map(|amount| (local, offset.wrapping_sub(amount)));
            }
        }
        self.locals[usize::from(local)] = Value { source: value.source.filter(|_| moved.is_none()), ..value };
    }

    fn note_object(&mut self, value: Value) {
        value.copy_of().inspect(|&local| self.locals[usize::from(local)].is_object = true);
    }

    /// What an `if` on integers compares.
    pub fn operands(&self, comparison: Comparison) -> Option<[Value; 2]> {
        match comparison {
            Comparison::Zero => Some([*self.stack.last()?, Range::exactly(0).into()]),
            Comparison::Ints => self.stack.last_chunk().copied(),
            Comparison::Null | Comparison::References => None,
        }
    }

    /// The state just before an `if` if its operands meet `condition`, unless they cannot.
    pub fn assuming(&self, comparison: Comparison, condition: Condition) -> Option<State> {
        let mut state = self.clone();
        if let Some([left, right]) = self.operands(comparison) {
            for (value, condition, other) in [(left, condition, right), (right, mirrored(condition), left)] {
                let range = value.range.narrow(condition, other.range)?;
                if let Some((local, offset)) = value.source {
                    let own = &mut state.locals[usize::from(local)].range;
                    *own = own.narrow(Condition::Eq, range.apply(Arithmetic::Sub, Range::exactly(offset)))?;
                }
            }
        } else if let (Comparison::Null, Some(&value)) = (comparison, self.stack.last()) {
            match condition {
                Condition::Ne => state.note_object(value),
                _ if value.is_object => return None,
                _ => {}
            }
        }
        Some(state)
    }

    /// Gives whether anything changed.
    pub fn join(&mut self, other: &State, widens: bool) -> bool {
        let mut changed = false;
        for (own, &other) in self.locals.iter_mut().zip(&other.locals).chain(self.stack.iter_mut().zip(&other.stack)) {
            let mut joined = own.join(other);
            if widens && joined.range.low < own.range.low {
                joined.range.low = Range::ANY.low;
            }
            if widens && joined.range.high > own.range.high {
                joined.range.high = Range::ANY.high;
            }
            changed |= std::mem::replace(own, joined) != joined;
        }
        changed
    }
}

/// The state on entry to each block, or `None` where control cannot go.
pub(crate) type States = Vec<Option<State>>;

/// What the field reads, allocations and calls at some bcis give.
pub(crate) type Known = HashMap<u32, Value>;

#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub code: &'a Code,
    pub pool: &'a ConstantPool,
    pub flow: &'a Flow,
    pub known: &'a Known,
}

impl Values<'_> {
    pub fn solve(&self, entry: State) -> States {
        self.solve_from(0, entry, |_| true)
    }

    /// The states that follow from one at `start`, over the edges to the blocks that `enters` admits.
    pub fn solve_from(&self, start: BlockId, state: State, enters: impl Fn(BlockId) -> bool) -> States {
        let mut states = vec![None; self.flow.blocks().len()];
        let (mut visits, mut pending) = (vec![0; states.len()], BTreeSet::from([start]));
        states[start as usize] = Some(state);
        while let Some(block) = pending.pop_first() {
            for (to, state) in self.outflow(&states, block).into_iter().filter(|&(to, _)| enters(to)) {
                // Only what comes round the loop is widened, so the counters of enclosing loops keep their ranges.
                let is_back = to <= block;
                visits[to as usize] += u32::from(is_back);
                let changed = match &mut states[to as usize] {
                    Some(known) => known.join(&state, is_back && visits[to as usize] > PATIENCE),
                    unknown => unknown.replace(state).is_none(),
                };
                pending.extend(changed.then_some(to));
            }
        }
        states
    }

    /// Calls `visit` with the state before each instruction of a block that control can reach. Gives the last state.
    pub fn walk(
        &self,
        states: &States,
        block: BlockId,
        mut visit: impl FnMut(u32, Instruction<'_>, &State),
    ) -> Option<State> {
        let mut state = states[block as usize].clone()?;
        for (bci, instruction) in self.flow.instructions(self.code, block) {
            visit(bci, instruction, &state);
            self.step(&mut state, bci, instruction);
        }
        Some(state)
    }

    /// Like [`Self::walk`], for every block.
    pub fn walk_all(&self, states: &States, mut visit: impl FnMut(u32, Instruction<'_>, &State)) {
        self.flow.reverse_postorder().iter().for_each(|&block| _ = self.walk(states, block, &mut visit));
    }

    /// The state on each edge that control can take out of a block, exceptional ones included.
    pub fn outflow(&self, states: &States, block: BlockId) -> Vec<(BlockId, State)> {
        let (successors, handlers) = (self.flow.successors(block), self.flow.handlers(block));
        let (mut branches, mut caught) = (None::<Vec<Option<State>>>, None::<State>);
        let end = self.walk(states, block, |bci, instruction, state| {
            let after = |mut state: State| {
                self.step(&mut state, bci, instruction);
                state
            };
            match instruction {
                Instruction::If(comparison, taken, _) => {
                    branches =
                        Some([taken, taken.negated()].map(|it| state.assuming(comparison, it).map(after)).into());
                }
                Instruction::Switch(switch) => {
                    let key = state.stack[state.stack.len() - 1].range;
                    let cases: Vec<_> = switch.cases().map(|(case, _)| key.contains(case)).collect();
                    let misses = cases.iter().filter(|&&is_hit| is_hit).count() as i64 <= key.high - key.low;
                    let possible = cases.into_iter().chain([misses]);
                    branches = Some(possible.map(|is_hit| is_hit.then(|| after(state.clone()))).collect());
                }
                _ => {}
            }
            if !handlers.is_empty() {
                let thrown = State { locals: state.locals.clone(), stack: vec![Value::OBJECT] };
                caught.get_or_insert_with(|| thrown.clone()).join(&thrown, false);
            }
        });
        let normal = successors.iter().copied().zip(branches.unwrap_or_else(|| vec![end]));
        let edges = normal.chain(handlers.iter().map(|catch| (catch.block, caught.clone())));
        edges.filter_map(|(to, state)| Some((to, state?))).collect()
    }

    fn step(&self, state: &mut State, bci: u32, instruction: Instruction<'_>) {
        use Instruction as I;
        let (popped, pushed) = instruction.effect(self.pool);
        let rest = state.stack.len() - popped;
        let first = state.stack.get(rest).copied().unwrap_or(Value::ANY);
        let length = Range::new(first.range.low.max(0), first.range.high.max(0));
        if dereferences(instruction) {
            state.note_object(first);
        }
        let result: Value = match instruction {
            I::Shuffle(shuffle) => return shuffle.apply(&mut state.stack),
            I::Load(kind, local) => {
                return (local..local + kind.slots() as u16).for_each(|slot| state.stack.push(state.load(slot)));
            }
            I::Store(kind, local) => {
                for slot in (local..local + kind.slots() as u16).rev() {
                    state.stack.pop().inspect(|&value| state.store(slot, value));
                }
                return;
            }
            I::Increment(local, amount) => return state.store(local, state.load(local).plus(amount.into())),
            I::Int(value) => Range::exactly(value).into(),
            I::Constant(index) => match self.pool.get(index) {
                Constant::Integer(value) => Range::exactly(value).into(),
                _ => Value::ANY,
            },
            I::Arithmetic(operation, Kind::Int) => first.apply(operation, state.stack[rest + 1]),
            I::Negate(Kind::Int) => Range::exactly(0).apply(Arithmetic::Sub, first.range).into(),
            I::Convert(Kind::Int, kind) if pushed == Kind::Int && first.range.as_kind(kind) == first.range => first,
            I::Convert(Kind::Int, kind) | I::ArrayLoad(kind) => Range::of_kind(kind).into(),
            I::NewArray(_) | I::NewReferenceArray(_) | I::NewMultiArray(..) => Value { range: length, ..Value::OBJECT },
            I::ArrayLength => length.into(),
            // The local lacks the type that the cast gives, so the result is no copy of it.
            I::CheckCast(_) => Value { source: None, ..first },
            I::Invoke(_, index) if clones_array(self.pool, index) => Value { range: length, ..Value::OBJECT },
            I::New(_) | I::GetStatic(_) | I::GetField(_) | I::Invoke(..) => {
                *self.known.get(&bci).unwrap_or(&Value::ANY)
            }
            _ => Value::ANY,
        };
        state.stack.truncate(rest);
        state.stack.extend(std::iter::repeat_n(result, pushed.slots()));
    }
}

/// Whether the instruction throws if its first operand is null.
pub(crate) fn dereferences(instruction: Instruction<'_>) -> bool {
    use Instruction as I;
    matches!(instruction, I::GetField(_) | I::PutField(_))
        || matches!(instruction, I::Invoke(kind, _) if kind != InvokeKind::Static)
}

pub(crate) fn clones_array(pool: &ConstantPool, method: u16) -> bool {
    let member = pool.member(method);
    member.class_name.starts_with('[') && member.name == "clone"
}

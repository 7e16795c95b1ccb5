//! What a method's values owe to other code: the contents of final fields, and the results of calls.

use cortado_classfile::{Access, Code, Constant, Flow, Instruction, Kind, descriptor, instructions};
use hashbrown::HashMap;

use super::range::Range;
use super::values::{Known, State, States, Value, Values};
use crate::program::ClassId;
use crate::resolve::FieldId;
use crate::{Analyser, MethodId};

/// How far calls are followed for their results.
pub(super) const CALL_DEPTH: u8 = 3;
/// How often results are fed into the arguments of further calls.
const ROUNDS: usize = 3;
/// How many classes may wait for each other's fields.
const MAX_PENDING: usize = 24;

#[derive(Default)]
pub(super) struct Facts {
    /// For each class, what is stored in its final fields, by their positions.
    stored: HashMap<ClassId, HashMap<usize, Value>>,
    pending: usize,
    results: HashMap<(MethodId, Vec<Range>, u8), Range>,
}

/// The code to evaluate, and how.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub class: ClassId,
    pub code: &'a Code,
    pub flow: &'a Flow,
    pub entry: &'a State,
    /// How far calls are followed.
    pub depth: u8,
    /// The code may run while a class is being initialised.
    pub is_early: bool,
}

impl Analyser {
    pub(super) fn evaluate(&mut self, question: Question<'_>) -> (Known, States) {
        let Question { code, flow, entry, depth, .. } = question;
        let (class, mut known) = (self.program.class(question.class), Known::new());
        let pool = &class.pool;
        for (bci, instruction) in instructions(&code.bytes) {
            let value = match instruction {
                Instruction::New(index) => {
                    Some(Value { class: self.program.find(pool.class_name(index)), ..Value::OBJECT })
                }
                Instruction::GetStatic(index) | Instruction::GetField(index) => {
                    self.program.field(pool.member(index)).map(|field| self.field_value(field, question.is_early))
                }
                _ => None,
            };
            known.extend(value.map(|value| (bci, value)));
        }
        // Each round is sound, as it rests on the one before.
        for round in 0.. {
            let values = Values { code, pool, flow, known: &known };
            let (states, mut improved) = (values.solve(entry.clone()), Vec::new());
            if depth > 0 && round < ROUNDS {
                values.walk_all(&states, |bci, instruction, state| {
                    let inputs = state.inputs(instruction, pool);
                    let range = self.call_result(question.class, instruction, inputs, depth - 1);
                    let old = known.get(&bci).unwrap_or(&Value::ANY).range;
                    improved.extend(range.filter(|&range| range != old).map(|range| (bci, range.into())));
                });
            }
            if improved.is_empty() {
                return (known, states);
            }
            known.extend(improved);
        }
        unreachable!("the last round improves nothing")
    }

    fn call_result(&mut self, caller: ClassId, call: Instruction<'_>, inputs: &[Value], depth: u8) -> Option<Range> {
        let Instruction::Invoke(kind, index) = call else { return None };
        let class = self.program.class(caller);
        let member = class.pool.member(index);
        let result = Some(descriptor::result(member.descriptor)).filter(|result| has_range(result))?;
        let receivers = self.program.receivers(caller, kind, member, inputs.first().and_then(|it| it.class)).ok()?;
        let arguments: Vec<_> = inputs.iter().map(|value| value.range).collect();
        let ranges = receivers.methods.iter().map(|&callee| self.result(callee, &arguments, depth));
        ranges.reduce(Range::join).map(|range| range.as_kind(Kind::of(result)))
    }

    fn result(&mut self, method: MethodId, arguments: &[Range], depth: u8) -> Range {
        let key = (method, arguments.to_vec(), depth);
        if let Some(&range) = self.facts.results.get(&key) {
            return range;
        }
        let mut returned = None::<Range>;
        self.visit_original(method, arguments, depth, |_, instruction, state| {
            if let (Instruction::Return(_), Some(value)) = (instruction, state.stack.last()) {
                returned = Some(returned.unwrap_or(value.range).join(value.range));
            }
        });
        *self.facts.results.entry(key).or_insert(returned.unwrap_or(Range::ANY))
    }

    /// Visits the instructions of a method as it was loaded. Visits none if it is native or does not verify.
    fn visit_original(
        &mut self,
        method: MethodId,
        arguments: &[Range],
        depth: u8,
        visit: impl FnMut(u32, Instruction<'_>, &State),
    ) {
        let class = self.program.class(method.class);
        let code = class.code(&class.methods[method.index]);
        let Some(code) = code.as_ref().filter(|_| self.program.check(method.class).is_ok()) else { return };
        let (flow, entry) =
            (&Flow::new(code, &class.pool), &State::on_entry(code, arguments.iter().map(|&it| it.into())));
        let (known, states) = self.evaluate(Question { class: method.class, code, flow, entry, depth, is_early: true });
        Values { code, pool: &class.pool, flow, known: &known }.walk_all(&states, visit);
    }

    pub(super) fn field_value(&mut self, (id, position): FieldId, is_early: bool) -> Value {
        let class = self.program.class(id);
        let field = &class.fields[position];
        let (is_static, descriptor) = (field.access.contains(Access::STATIC), class.pool.text(field.descriptor));
        // A VM sets some of the JDK's final fields itself.
        let is_trusted = self.program.is_own(id) || (is_static && descriptor.starts_with('['));
        match class.pool.get(field.constant_value) {
            _ if !field.access.contains(Access::FINAL) => return Value::ANY,
            Constant::Integer(value) => return Range::exactly(value).into(),
            _ if !is_trusted || !(has_range(descriptor) || descriptor.starts_with('L')) => return Value::ANY,
            _ => self.find_stores(id),
        }
        let stored = self.facts.stored.get(&id).and_then(|stored| stored.get(&position)).unwrap_or(&Value::ANY);
        // A read may come before the store. It then gives 0, or a null that has no length and no class.
        let range = match Kind::of(descriptor) {
            Kind::Reference => stored.range,
            kind if is_static && !is_early => stored.range.as_kind(kind),
            kind => stored.range.as_kind(kind).join(Range::exactly(0)),
        };
        Value { range, class: stored.class, ..Value::ANY }
    }

    fn find_stores(&mut self, id: ClassId) {
        if self.facts.stored.contains_key(&id) || self.facts.pending == MAX_PENDING {
            return;
        }
        let class = self.program.class(id);
        let mut stores = Vec::new();
        for (index, method) in class.methods.iter().enumerate() {
            let mut fields = HashMap::new();
            for (bci, instruction) in instructions(class.frame_and_instructions(method).unwrap_or_default().1) {
                if let Instruction::PutStatic(member) | Instruction::PutField(member) = instruction
                    && let Some((holder, position)) = self.program.field(class.pool.member(member))
                    && holder == id
                    && class.fields[position].access.contains(Access::FINAL)
                {
                    fields.insert(bci, position);
                }
            }
            stores.extend((!fields.is_empty()).then_some((MethodId { class: id, index }, fields)));
        }
        self.facts.stored.insert(id, HashMap::new());
        self.facts.pending += 1;
        // One field's length may follow from another's.
        for _ in 0..ROUNDS {
            let mut stored = HashMap::<usize, Value>::new();
            for (method, fields) in &stores {
                self.visit_original(
                    *method,
                    &[],
                    if self.program.is_own(id) { CALL_DEPTH } else { 1 },
                    |bci, _, state| {
                        if let Some((&position, &value)) = fields.get(&bci).zip(state.stack.last()) {
                            stored.entry(position).and_modify(|known| *known = known.join(value)).or_insert(value);
                        }
                    },
                );
            }
            self.facts.results.clear();
            if self.facts.stored.insert(id, stored).as_ref() == self.facts.stored.get(&id) {
                break;
            }
        }
        self.facts.pending -= 1;
    }
}

/// Whether values of the type are `int`s or arrays.
fn has_range(descriptor: &str) -> bool {
    Kind::of(descriptor).on_stack() == Kind::Int || descriptor.starts_with('[')
}

//! Inlines one call at the level of bytecode.

mod frames;
mod legality;
mod listing;
mod receivers;
mod tidy;

use cortado_classfile::{
    Access, Arithmetic, Code, ConstantPool, Flow, Instruction, InvokeKind, Kind, Liveness, decode, descriptor,
    instructions, op,
};
use listing::{Item, Listing, Op};

use crate::analysis::Outline;
use crate::analysis::values::{Known, State, Value, Values, dereferences};
use crate::program::{Body, ClassId};
use crate::{Analyser, MethodId};

/// What a caller may grow to.
const MAX_BYTES: usize = 512;
const MAX_LOCALS: u16 = 32;
const MAX_STACK: u16 = 32;
/// Keeps every branch within 16 bits and every local within 8 before tidying.
const MAX_UNTIDY_BYTES: usize = 8192;
const MAX_UNTIDY_LOCALS: u16 = 64;

/// A result, or why the call stays.
type Inlined<T> = Result<T, String>;

const POOL_IS_FULL: &str = "the caller's constant pool is full";

/// Who will inline the calls that are chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The rewritten code is the product, and must pass any JVM's checks of access and types.
    Jar,
    /// The rewritten code is only analysed. A compiler is bound by no such checks.
    Jit,
}

/// One call, and the caller's state there.
struct Site {
    purpose: Purpose,
    caller: MethodId,
    /// The call instruction, whose place the code around the callee's takes.
    call: Item,
    /// The first local that the callee may use.
    base: u16,
    /// A local that neither the caller nor a callee uses, as is every later one.
    spare: u16,
    /// Operands lie below the arguments.
    has_operands: bool,
    /// The class that the verifier knows the receiver to have, if there is a receiver.
    receiver_type: Option<ClassId>,
    /// A parameter that holds the receiver for the whole of the caller.
    steady_receiver: Option<u16>,
}

impl Site {
    fn items(&self, ops: impl IntoIterator<Item = Op>) -> Vec<Item> {
        ops.into_iter().map(|op| self.call.with(op)).collect()
    }
}

/// Visits code with what can be known of it on any heap and while classes are still being initialised.
fn walk_plainly(
    code: &Code,
    pool: &ConstantPool,
    flow: &Flow,
    parameters: &[Value],
    visit: impl FnMut(u32, Instruction<'_>, &State),
) {
    let values = Values { code, pool, flow, known: &Known::new() };
    values.walk_all(&values.solve(State::on_entry(code, parameters.iter().copied())), visit);
}

impl Analyser {
    /// The caller's code with the call at `bci` inlined. Fails if that would break a limit or change behaviour.
    pub(crate) fn inlined(&mut self, caller: MethodId, bci: u32, purpose: Purpose) -> Inlined<Body> {
        let (outline, class) = (self.outline(caller)?, self.program.class(caller.class));
        let (code, flow, pool) = (&outline.body.code, &outline.graph.flow, &class.pool);
        let call = outline.calls.iter().find(|call| call.bci == bci);
        let (Some(call), instruction @ Instruction::Invoke(kind, index)) = (call, decode(&code.bytes, bci).0) else {
            return Err("it is no call".into());
        };
        let callees = call.receivers.iter().map(|&callee| self.outline(callee)).collect::<Result<Vec<_>, _>>()?;
        let callee_locals = callees.iter().map(|callee| callee.body.code.max_locals).fold(0, u16::max);
        let untidy_bytes = outline.size() + callees.iter().map(|callee| callee.size()).sum::<usize>();
        if !self.program.is_own(caller.class) {
            return Err("the caller is the JDK's".into());
        } else if self.program.names(caller)[1].starts_with('<') {
            return Err("the caller is an initialiser".into());
        } else if untidy_bytes > MAX_UNTIDY_BYTES || code.max_locals.max(callee_locals) > MAX_UNTIDY_LOCALS {
            return Err("the methods are too large".into());
        }

        let (parameters, mut stack) = (self.parameters(caller), Vec::new());
        walk_plainly(code, pool, flow, &parameters, |at, _, state| {
            if at == bci {
                stack.clone_from(&state.stack);
            }
        });
        let first = stack.len().checked_sub(instruction.effect(pool).0).ok_or("it is never reached")?;
        let (arguments, has_receiver) = (&stack[first..], kind != InvokeKind::Static);
        let live = Liveness::new(code, flow).at(flow, bci);
        // The originals of the arguments stay untouched, so that the copies can be tidied away.
        let originals = arguments.iter().filter_map(|argument| Some(argument.copy_of()? + 1));
        let taken = live.live().map(|(local, kind)| local + kind.slots() as u16).chain(originals);
        let base = taken.fold(parameters.len() as u16, u16::max);
        let named = self.program.find(pool.member(index).class_name).filter(|_| has_receiver);
        let inherits = |named| call.receivers.iter().all(|callee| self.program.is_subtype(named, callee.class));
        let mut listing = Listing::of(caller, &outline, 0);
        let position = listing.items.iter().position(|item| item.op == Op::Label(bci)).ok_or("it is no call")? + 1;
        let site = Site {
            purpose,
            caller,
            call: listing.items[position].clone(),
            base,
            spare: code.max_locals.max(base + callee_locals),
            has_operands: first > 0,
            receiver_type: match named.is_none_or(inherits) {
                true => named,
                false => self.program.class_on_stack(caller, code, flow, bci, first).or(named),
            },
            steady_receiver: named.and_then(|named| self.steady_parameter(caller, code, arguments[0], named)),
        };
        let kinds = descriptor::parameters(pool.descriptor_of(index)).map(|it| Kind::of(it).on_stack());
        let kinds: Vec<_> = has_receiver.then_some(Kind::Reference).into_iter().chain(kinds).collect();
        drop(class);

        let mut local = base + arguments.len() as u16;
        let stores = site.items(kinds.into_iter().rev().map(|kind| {
            local -= kind.slots() as u16;
            Op::Store(kind, local)
        }));
        let [prologue, bodies] = self.dispatch(&site, &call.receivers, &mut listing)?;
        listing.items.splice(position..=position, [stores, bodies].concat());
        let line = listing.items[0].line;
        listing.items.splice(0..0, prologue.into_iter().map(|item| Item { line, ..item }));
        let body = listing.tidy(&self.program.class(caller.class).pool, &parameters);
        if body.code.bytes.len() > MAX_BYTES.max(outline.size()) {
            Err(format!("the caller would be over {MAX_BYTES} bytes"))
        } else if body.code.max_locals > MAX_LOCALS.max(code.max_locals)
            || body.code.max_stack > MAX_STACK.max(code.max_stack)
        {
            Err(format!("the caller would need over {MAX_LOCALS} locals or {MAX_STACK} stack slots"))
        } else if purpose == Purpose::Jar && self.program.stack_map(caller, &body.code).is_none() {
            Err("the result would not verify".into())
        } else {
            Ok(body)
        }
    }

    /// What is known of each slot of a method's parameters.
    fn parameters(&self, method: MethodId) -> Vec<Value> {
        let this = (!self.program.method(method).access.contains(Access::STATIC)).then_some(Value::OBJECT);
        this.into_iter().chain(vec![Value::ANY; descriptor::parameter_slots(self.program.names(method)[2])]).collect()
    }

    /// The parameter that `value` is, if it is declared as a `named` and never assigned.
    fn steady_parameter(&mut self, method: MethodId, code: &Code, value: Value, named: ClassId) -> Option<u16> {
        let local = value.copy_of()?;
        let declared = self.program.parameter_class(method, local)?;
        let is_assigned =
            instructions(&code.bytes).any(|(_, it)| matches!(it, Instruction::Store(_, other) if other == local));
        (!is_assigned && self.program.is_subtype(declared, named)).then_some(local)
    }

    /// A callee's code, to run with its arguments in the locals from `site.base` on.
    fn expand(&mut self, site: &Site, callee: MethodId, listing: &mut Listing) -> Inlined<Vec<Item>> {
        let (outline, into) = (self.outline(callee)?, site.caller.class);
        if site.has_operands && !outline.body.code.handlers.is_empty() {
            return Err("its handlers would clear the caller's operands; give the call a statement of its own".into());
        }
        self.program.may_move(callee, &outline, into, site.purpose)?;
        let mut items = site.items(self.effects_of_call(site, callee, &outline, listing)?);

        let inner = Listing::of(callee, &outline, listing.next_label);
        listing.next_label = inner.next_label;
        let end = listing.new_label();
        let shares_file = self.program.source_name(callee.class) == self.program.source_name(into);
        let source = (callee.class != into).then(|| self.program.class(callee.class));
        let pool = &mut self.program.class_mut(into).pool;
        let mut import = |index: u16| match source.as_ref().filter(|_| index != 0) {
            Some(source) => pool.import(&source.pool, index).ok_or("it uses a constant that cannot leave its class"),
            None => Ok(index),
        };
        for mut item in inner.items {
            match &mut item.op {
                Op::Load(_, local) | Op::Store(_, local) | Op::Increment(local, _) => *local += site.base,
                Op::Constant(index) => *index = import(*index)?,
                Op::Other(bytes) if bytes.len() > 2 => {
                    let index = import(u16::from_be_bytes([bytes[1], bytes[2]]))?;
                    bytes[1..3].copy_from_slice(&index.to_be_bytes());
                }
                exit if exit.is_return() => *exit = Op::Jump(op::GOTO, end),
                _ => {}
            }
            items.push(Item { line: if shares_file { item.line } else { site.call.line }, ..item });
        }
        items.push(site.call.with(Op::Label(end)));
        for (position, (labels, catch_type)) in inner.handlers.into_iter().enumerate() {
            listing.handlers.insert(position, (labels, import(catch_type)?));
        }
        listing.bounds.extend(inner.bounds);
        listing.headers.extend(inner.headers);
        Ok(items)
    }

    /// Code for the null check or the class initialisation that the call implied, unless the callee begins with it.
    fn effects_of_call(
        &mut self,
        site: &Site,
        callee: MethodId,
        outline: &Outline,
        listing: &mut Listing,
    ) -> Inlined<Vec<Op>> {
        let (class, first) = (self.program.class(callee.class), self.first_effect(callee, outline));
        if site.receiver_type.is_some() {
            if first.is_some_and(|(instruction, operand)| dereferences(instruction) && operand.copy_of() == Some(0)) {
                return Ok(Vec::new());
            }
            let is_there = listing.new_label();
            let test = [Op::Load(Kind::Reference, site.base), Op::Jump(op::IFNONNULL, is_there)];
            return Ok([&test[..], &[Op::plain(op::ACONST_NULL), Op::plain(op::ATHROW), Op::Label(is_there)]].concat());
        }
        let initialises = matches!(first, Some((Instruction::GetStatic(index) | Instruction::PutStatic(index), _))
            if self.program.field(class.pool.member(index)).is_some_and(|field| field.0 == callee.class));
        if initialises
            || site.purpose == Purpose::Jit
            || !self.program.call_may_initialise(callee.class, site.caller.class)
        {
            return Ok(Vec::new());
        }
        let field = self.program.initialising_field(&class, callee.class, site.caller.class);
        let field = field.ok_or("the call may initialise its class, and no static field is accessible to do that")?;
        let pool = &mut self.program.class_mut(site.caller.class).pool;
        let index = pool.add_field(field.class_name, field.name, field.descriptor).ok_or(POOL_IS_FULL)?;
        Ok(vec![Op::with_index(op::GETSTATIC, index), Op::pop(Kind::of(field.descriptor))])
    }

    /// The first instruction of a method that could throw, branch or be seen, with its first operand.
    fn first_effect<'a>(&self, method: MethodId, outline: &'a Outline) -> Option<(Instruction<'a>, Value)> {
        use Instruction as I;
        let (code, class) = (&outline.body.code, self.program.class(method.class));
        let is_silent = |instruction: &I<'_>| match *instruction {
            I::Load(..) | I::Int(_) | I::Long(_) | I::Null | I::Shuffle(_) | I::Convert(..) => true,
            I::Arithmetic(operation, _) => !matches!(operation, Arithmetic::Div | Arithmetic::Rem),
            _ => false,
        };
        let (first, instruction) =
            instructions(&code.bytes).find(|(_, it)| !is_silent(it)).filter(|_| code.handlers.is_empty())?;
        let mut operand = Value::ANY;
        walk_plainly(code, &class.pool, &outline.graph.flow, &[], |bci, _, state| {
            if bci == first {
                operand = *state.inputs(instruction, &class.pool).first().unwrap_or(&Value::ANY);
            }
        });
        Some((instruction, operand))
    }
}

//! The message of a `NullPointerException` that an instruction raised (JEP 358).

use crate::{Access, ClassFile, Code, Instruction, InvokeKind, Kind, Method, decode, descriptor, instructions};

/// How many fields and array accesses of an expression are shown.
const MAX_DETAIL: u32 = 5;
/// How deeply indices within indices are shown.
const MAX_NESTING: u32 = 64;
/// The analysis gives up rather than record more stack slots than this.
const MAX_SLOTS: usize = 1_000_000;

/// Says what the instruction at `bci` failed to do, and what was null. Gives `None` if the instruction cannot
/// raise the exception, as when the program constructed it. The code must be verified and free of subroutines.
pub fn null_pointer_message(class: &ClassFile, method: &Method, code: &Code, bci: u32) -> Option<String> {
    let (instruction, _) = crate::try_decode(&code.bytes, bci)?;
    let action = failed_action(class, instruction)?;
    let tracer = Tracer { class, method, code, states: trace(class, code) };
    // Each of these instructions has the reference as its deepest operand.
    let depth = instruction.effect(&class.pool).0 - 1;
    let Some(cause) = tracer.expression(bci, depth, MAX_DETAIL, MAX_NESTING) else { return Some(action) };
    let is_call = matches!(tracer.source(bci, depth), Some((_, Instruction::Invoke(..))));
    Some(format!("{action} because {}\"{cause}\" is null", if is_call { "the return value of " } else { "" }))
}

fn failed_action(class: &ClassFile, instruction: Instruction<'_>) -> Option<String> {
    let element = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.name() };
    Some(match instruction {
        Instruction::ArrayLoad(kind) => format!("Cannot load from {} array", element(kind)),
        Instruction::ArrayStore(kind) => format!("Cannot store to {} array", element(kind)),
        Instruction::ArrayLength => "Cannot read the array length".into(),
        Instruction::Throw => "Cannot throw exception".into(),
        Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
        Instruction::MonitorExit => "Cannot exit synchronized block".into(),
        Instruction::GetField(index) => format!("Cannot read field \"{}\"", class.pool.member(index).name),
        Instruction::PutField(index) => format!("Cannot assign field \"{}\"", class.pool.member(index).name),
        Instruction::Invoke(kind, index) if kind != InvokeKind::Static && class.pool.member(index).name != "<init>" => {
            format!("Cannot invoke \"{}\"", method_name(class, index))
        }
        _ => return None,
    })
}

fn class_name(internal: &str) -> String {
    match internal {
        "java/lang/Object" => "Object".into(),
        "java/lang/String" => "String".into(),
        other => other.replace('/', "."),
    }
}

fn method_name(class: &ClassFile, index: u16) -> String {
    let method = class.pool.member(index);
    // For parameters HotSpot looks at the prefix only, so `StringBuilder` loses its package too.
    let shorten = |name: String| match name.strip_prefix("java.lang.") {
        Some(short) if short.starts_with("Object") || short.starts_with("String") => short.to_owned(),
        _ => name,
    };
    let parameters: Vec<_> =
        descriptor::parameters(method.descriptor).map(descriptor::java_name).map(shorten).collect();
    format!("{}.{}({})", class_name(method.class_name), method.name, parameters.join(", "))
}

/// What is known just before one instruction.
#[derive(Clone, Default)]
struct State {
    /// For each stack slot the instruction that pushed it, unless paths disagree.
    sources: Vec<Option<u32>>,
    /// A bit for each of the first 64 locals that has been stored to.
    written: u64,
}

impl State {
    fn step(&mut self, class: &ClassFile, bci: u32, instruction: Instruction<'_>) {
        match instruction {
            Instruction::Shuffle(shuffle) => return shuffle.apply(&mut self.sources),
            Instruction::CheckCast(_) => return,
            Instruction::Store(kind, local) => self.written |= ((1u64 << kind.slots()) - 1).unbounded_shl(local.into()),
            _ => {}
        }
        let (popped, pushed) = instruction.effect(&class.pool);
        self.sources.truncate(self.sources.len() - popped);
        self.sources.extend(std::iter::repeat_n(Some(bci), pushed.slots()));
    }

    fn merge(&mut self, other: &State) {
        self.sources
            .iter_mut()
            .zip(&other.sources)
            .filter(|(own, other)| own != other)
            .for_each(|(own, _)| *own = None);
        self.written |= other.written;
    }
}

/// The state at each bci. Like HotSpot it sweeps the code only until every instruction has one, not to a fixed
/// point, and the wording of messages depends on that.
fn trace(class: &ClassFile, code: &Code) -> Vec<Option<State>> {
    let mut states = vec![None; code.bytes.len() + 1];
    for handler in &code.handlers {
        states[usize::from(handler.target)] = Some(State { sources: vec![None], written: 0 });
    }
    states[0] = Some(State::default());
    let mut slots = 0;
    loop {
        let (mut has_skipped, mut has_grown) = (false, false);
        let mut rest = instructions(&code.bytes);
        while let Some((bci, instruction)) = rest.next() {
            let Some(mut state) = states[bci as usize].clone() else {
                has_skipped = true;
                continue;
            };
            state.step(class, bci, instruction);
            let mut reach = |target: u32| {
                match &states[target as usize] {
                    Some(known) => state.merge(known),
                    None => (has_grown, slots) = (true, slots + state.sources.len()),
                }
                states[target as usize] = Some(state.clone());
            };
            if instruction.falls_through() {
                reach(rest.bci());
            }
            instruction.for_each_target(reach);
            if slots > MAX_SLOTS {
                return states;
            }
        }
        if !has_skipped || !has_grown {
            return states;
        }
    }
}

struct Tracer<'a> {
    class: &'a ClassFile,
    method: &'a Method,
    code: &'a Code,
    states: Vec<Option<State>>,
}

impl Tracer<'_> {
    /// The instruction that pushed the slot `depth` below the top of the stack at `bci`.
    fn source(&self, bci: u32, depth: usize) -> Option<(u32, Instruction<'_>)> {
        let source = (*self.states[bci as usize].as_ref()?.sources.iter().nth_back(depth)?)?;
        Some((source, decode(&self.code.bytes, source).0))
    }

    /// That slot's value as Java source.
    fn expression(&self, bci: u32, depth: usize, detail: u32, nesting: u32) -> Option<String> {
        let (source, instruction) = self.source(bci, depth).filter(|_| detail != 0 && nesting != 0)?;
        let member = |index| self.class.pool.member(index);
        Some(match instruction {
            Instruction::Null => "null".into(),
            Instruction::Int(value) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, local) => self.local(source, bci, local),
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                let array = self.expression(source, 1, detail - 1, nesting);
                let index = self.expression(source, 0, detail, nesting - 1);
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetStatic(index) => format!("{}.{}", class_name(member(index).class_name), member(index).name),
            Instruction::GetField(index) => match self.expression(source, 0, detail - 1, nesting) {
                Some(object) => format!("{object}.{}", member(index).name),
                None => member(index).name.into(),
            },
            Instruction::Invoke(_, index) => method_name(self.class, index),
            _ => return None,
        })
    }

    /// The name of a local that is loaded at `load` and used at `bci`.
    fn local(&self, load: u32, bci: u32, local: u16) -> String {
        let in_scope = |start: u32, length: u32| (start..=start + length).contains(&load);
        let mut variables = self.code.local_variables(self.class);
        if let Some(variable) = variables.find(|v| v.slot == local && in_scope(v.start.into(), v.length.into())) {
            return self.class.pool.text(variable.name).into();
        }
        let written = self.states[bci as usize].as_ref().map_or(0, |state| state.written);
        if (!written).unbounded_shr(local.into()) & 1 != 0 {
            let mut end = usize::from(!self.method.access.contains(Access::STATIC));
            if usize::from(local) < end {
                return "this".into();
            }
            for (number, parameter) in (1..).zip(descriptor::parameters(self.class.pool.text(self.method.descriptor))) {
                end += Kind::of(parameter).slots();
                if usize::from(local) < end {
                    return format!("<parameter{number}>");
                }
            }
        }
        format!("<local{local}>")
    }
}

//! Infers the types in rewritten code, and encodes them as a `StackMapTable`.

use std::collections::BTreeSet;
use std::rc::Rc;

use cortado_classfile::{Access, Code, ConstantPool, Flow, Instruction, Kind, Liveness, descriptor, tag};

use crate::program::ClassId;
use crate::resolve::OBJECT;
use crate::{MethodId, Program};

const FULL_FRAME: u8 = 255;

#[derive(Clone, PartialEq)]
enum Type {
    /// Unusable, or the second slot of a `long` or a `double`.
    Top,
    Number(Kind),
    Null,
    Uninitialized(u32, Rc<str>),
    /// With the name that a class entry would have.
    Object(Rc<str>),
}

impl Type {
    fn of(field: &str) -> Type {
        match Kind::of(field) {
            Kind::Reference => Type::Object(descriptor::class_name(field).into()),
            kind => Type::Number(kind.on_stack()),
        }
    }

    fn array_of(class: &str) -> Type {
        Type::Object(if class.starts_with('[') { format!("[{class}") } else { format!("[L{class};") }.into())
    }

    fn is_wide(&self) -> bool {
        matches!(self, Type::Number(kind) if kind.slots() == 2)
    }

    fn slots(self) -> impl Iterator<Item = Type> {
        let upper = self.is_wide().then_some(Type::Top);
        std::iter::once(self).chain(upper)
    }
}

#[derive(Clone, PartialEq)]
struct Frame {
    locals: Vec<Type>,
    stack: Vec<Type>,
}

impl Frame {
    fn step(&mut self, pool: &ConstantPool, bci: u32, instruction: Instruction<'_>) {
        use Instruction as I;
        if let I::Shuffle(shuffle) = instruction {
            return shuffle.apply(&mut self.stack);
        }
        let (popped, pushed) = instruction.effect(pool);
        let operands = self.stack.split_off(self.stack.len() - popped);
        let result = match (instruction, operands.first()) {
            (I::Store(_, local), _) => return self.locals[local.into()..][..popped].clone_from_slice(&operands),
            (I::Invoke(_, index), Some(new @ Type::Uninitialized(_, class))) if pool.member(index).name == "<init>" => {
                let copies = self.locals.iter_mut().chain(&mut self.stack).filter(|slot| *slot == new);
                return copies.for_each(|slot| *slot = Type::Object(class.clone()));
            }
            _ if pushed == Kind::Void => return,
            _ if pushed != Kind::Reference => Type::Number(pushed),
            (I::Load(_, local), _) => self.locals[usize::from(local)].clone(),
            (I::ArrayLoad(_), Some(Type::Object(array))) => Type::of(&array[1..]),
            (I::Constant(index), _) => match pool.tag(index) {
                tag::STRING => Type::Object("java/lang/String".into()),
                tag::CLASS => Type::Object("java/lang/Class".into()),
                tag::METHOD_TYPE => Type::Object("java/lang/invoke/MethodType".into()),
                tag::METHOD_HANDLE => Type::Object("java/lang/invoke/MethodHandle".into()),
                _ => Type::of(pool.descriptor_of(index)),
            },
            (I::GetField(index) | I::GetStatic(index), _) => Type::of(pool.descriptor_of(index)),
            (I::Invoke(_, index) | I::InvokeDynamic { index, .. }, _) => {
                Type::of(descriptor::result(pool.descriptor_of(index)))
            }
            (I::New(index), _) => Type::Uninitialized(bci, pool.class_name(index).into()),
            (I::NewArray(kind), _) => Type::Object(format!("[{}", kind.letter()).into()),
            (I::NewReferenceArray(index), _) => Type::array_of(pool.class_name(index)),
            (I::NewMultiArray(index, _) | I::CheckCast(index), _) => Type::Object(pool.class_name(index).into()),
            _ => Type::Null,
        };
        self.stack.extend(result.slots());
    }
}

impl Program {
    /// Gives `None` where no stack map would satisfy a verifier. The method must not be a constructor.
    pub(crate) fn stack_map(&mut self, method: MethodId, code: &Code) -> Option<Vec<u8>> {
        let flow = Flow::new(code, &self.class(method.class).pool);
        let frames = self.infer(method, code, &flow)?;
        let pool = &mut self.class_mut(method.class).pool;
        let (mut table, mut count, mut earliest) = (vec![0, 0], 0u16, 0);
        for (block, frame) in
            flow.blocks().iter().zip(frames).filter(|(block, _)| block.start != 0 || block.is_loop_header)
        {
            let frame = frame?;
            if block.is_backward_target
                && frame.locals.iter().chain(&frame.stack).any(|slot| matches!(slot, Type::Uninitialized(..)))
            {
                return None;
            }
            table.push(FULL_FRAME);
            table.extend(((block.start - earliest) as u16).to_be_bytes());
            let used = frame.locals.iter().rposition(|slot| *slot != Type::Top).map_or(0, |last| last + 1);
            encode(&frame.locals[..used], pool, &mut table)?;
            encode(&frame.stack, pool, &mut table)?;
            (count, earliest) = (count + 1, block.start + 1);
        }
        table[..2].copy_from_slice(&count.to_be_bytes());
        Some(table)
    }

    /// The class that a verifier gives to a slot of the operand stack just before `bci`.
    pub(super) fn class_on_stack(
        &mut self,
        method: MethodId,
        code: &Code,
        flow: &Flow,
        bci: u32,
        slot: usize,
    ) -> Option<ClassId> {
        let (class, block) = (self.class(method.class), flow.block_at(bci));
        let mut frame = self.infer(method, code, flow)?.swap_remove(block as usize)?;
        flow.instructions(code, block)
            .take_while(|&(at, _)| at < bci)
            .for_each(|(at, it)| frame.step(&class.pool, at, it));
        self.class_of(&frame.stack[slot])
    }

    /// The class with which the parameter in a local is declared.
    pub(super) fn parameter_class(&mut self, method: MethodId, local: u16) -> Option<ClassId> {
        self.class_of(self.parameter_types(method).get(usize::from(local))?)
    }

    fn class_of(&mut self, slot: &Type) -> Option<ClassId> {
        if let Type::Object(name) = slot { self.find(name) } else { None }
    }

    fn parameter_types(&self, method: MethodId) -> Vec<Type> {
        let [class, _, descriptor] = self.names(method);
        let receiver = (!self.method(method).access.contains(Access::STATIC)).then(|| Type::Object(class.into()));
        receiver.into_iter().chain(descriptor::parameters(descriptor).map(Type::of)).flat_map(Type::slots).collect()
    }

    /// The frame on entry to each block. Dead locals are `Top`, so their types never have to be merged.
    fn infer(&mut self, method: MethodId, code: &Code, flow: &Flow) -> Option<Vec<Option<Frame>>> {
        let (class, liveness) = (self.class(method.class), Liveness::new(code, flow));
        let mut locals = self.parameter_types(method);
        locals.resize(code.max_locals.into(), Type::Top);
        let (mut frames, mut pending) = (vec![None::<Frame>; flow.blocks().len()], BTreeSet::new());
        let mut arrivals = vec![(0, Frame { locals, stack: Vec::new() })];
        loop {
            for (block, mut frame) in arrivals.drain(..) {
                let live = liveness.at_entry(block);
                (0..)
                    .zip(&mut frame.locals)
                    .filter(|(local, _)| !live.is_live(*local))
                    .for_each(|(_, slot)| *slot = Type::Top);
                if let Some(known) = &frames[block as usize] {
                    for (slot, known) in
                        frame.locals.iter_mut().zip(&known.locals).chain(frame.stack.iter_mut().zip(&known.stack))
                    {
                        *slot = self.merge(slot, known)?;
                    }
                }
                if frames[block as usize].replace(frame) != frames[block as usize] {
                    pending.insert(block);
                }
            }
            let Some(block) = pending.pop_first() else { return Some(frames) };
            let mut frame = frames[block as usize].clone()?;
            for (bci, instruction) in flow.instructions(code, block) {
                for handler in code.handlers.iter().filter(|handler| handler.covers(bci)) {
                    let caught = if handler.catch_type == 0 {
                        "java/lang/Throwable"
                    } else {
                        class.pool.class_name(handler.catch_type)
                    };
                    let thrown = Frame { locals: frame.locals.clone(), stack: vec![Type::Object(caught.into())] };
                    arrivals.push((flow.block_at(handler.target.into()), thrown));
                }
                frame.step(&class.pool, bci, instruction);
            }
            arrivals.extend(flow.successors(block).iter().map(|&successor| (successor, frame.clone())));
        }
    }

    /// The nearest common supertype. Where that would be an interface it is `Object`, which passes for any.
    fn merge(&mut self, first: &Type, second: &Type) -> Option<Type> {
        Some(match (first, second) {
            _ if first == second => first.clone(),
            (Type::Null, object @ Type::Object(_)) | (object @ Type::Object(_), Type::Null) => object.clone(),
            (Type::Object(first), Type::Object(second)) => match (first.strip_prefix('['), second.strip_prefix('[')) {
                (Some(first), Some(second)) => match self.merge(&Type::of(first), &Type::of(second))? {
                    Type::Object(component) => Type::array_of(&component),
                    _ => Type::Object(OBJECT.into()),
                },
                (None, None) => {
                    let (first, second) = (self.find(first)?, self.find(second)?);
                    let others = self.ancestry(second);
                    let common = self.ancestry(first).into_iter().find(|class| others.contains(class))?;
                    Type::Object(self.class(common).name().into())
                }
                _ => Type::Object(OBJECT.into()),
            },
            _ => Type::Top,
        })
    }
}

fn encode(slots: &[Type], pool: &mut ConstantPool, table: &mut Vec<u8>) -> Option<()> {
    let values: Vec<_> = (0..slots.len()).filter(|&slot| slot == 0 || !slots[slot - 1].is_wide()).collect();
    table.extend((values.len() as u16).to_be_bytes());
    for slot in values {
        let (tag, operand) = match &slots[slot] {
            Type::Top => (0, None),
            Type::Number(Kind::Float) => (2, None),
            Type::Number(Kind::Double) => (3, None),
            Type::Number(Kind::Long) => (4, None),
            Type::Number(_) => (1, None),
            Type::Null => (5, None),
            Type::Object(class) => (7, Some(pool.add_class(class)?)),
            Type::Uninitialized(bci, _) => (8, Some(*bci as u16)),
        };
        table.push(tag);
        table.extend(operand.into_iter().flat_map(u16::to_be_bytes));
    }
    Some(())
}

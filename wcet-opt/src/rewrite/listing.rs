//! Code as a list that can be edited, and its assembly.

use cortado_classfile::{Code, ConstantPool, Flow, Handler, Instruction, Kind, decode, op};
use hashbrown::{HashMap, HashSet};

use crate::MethodId;
use crate::analysis::{LoopBound, Outline};
use crate::program::{Body, Origin};

pub(super) type Label = u32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Op {
    Label(Label),
    Int(i16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    /// `ldc` or `ldc_w`.
    Constant(u16),
    Jump(u8, Label),
    /// The first key if it is a table, the cases, and the default.
    Switch(Option<i32>, Vec<(i32, Label)>, Label),
    /// Any other instruction, encoded.
    Other(Vec<u8>),
}

impl Op {
    pub fn plain(opcode: u8) -> Op {
        Op::Other(vec![opcode])
    }

    pub fn pop(kind: Kind) -> Op {
        Op::plain(if kind.slots() == 2 { op::POP2 } else { op::POP })
    }

    pub fn with_index(opcode: u8, index: u16) -> Op {
        Op::Other([&[opcode], &index.to_be_bytes()[..]].concat())
    }

    pub fn is_return(&self) -> bool {
        matches!(self, Op::Other(bytes) if (op::IRETURN..=op::RETURN).contains(&bytes[0]))
    }

    pub fn targets(&self) -> Vec<Label> {
        match self {
            Op::Jump(_, target) => vec![*target],
            Op::Switch(_, cases, default) => cases.iter().map(|case| case.1).chain([*default]).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub op: Op,
    pub line: Option<u16>,
    pub origin: Origin,
}

impl Item {
    /// Another instruction from the same place.
    pub fn with(&self, op: Op) -> Item {
        Item { op, line: self.line, origin: self.origin }
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub items: Vec<Item>,
    /// The start, end and target of each handler, and its catch type.
    pub handlers: Vec<([Label; 3], u16)>,
    /// With labels in place of bcis.
    pub bounds: Vec<LoopBound>,
    /// The loop headers. They are kept apart, so that a bound never comes to describe another loop.
    pub headers: HashSet<Label>,
    pub next_label: Label,
}

impl Listing {
    /// The method's code, with labels from `first_label` on. The label at a bci is `first_label + bci`.
    pub fn of(method: MethodId, outline: &Outline, first_label: Label) -> Listing {
        let (code, flow, label) = (&outline.body.code, &outline.graph.flow, |bci: u32| first_label + bci);
        let end = label(code.bytes.len() as u32);
        let mut listing = Listing { next_label: end + 1, ..Listing::default() };
        for (bci, instruction) in cortado_classfile::instructions(&code.bytes) {
            let bytes = &code.bytes[bci as usize..decode(&code.bytes, bci).1 as usize];
            let op = match instruction {
                Instruction::Int(value) => Op::Int(value as i16),
                Instruction::Load(kind, local) => Op::Load(kind, local),
                Instruction::Store(kind, local) => Op::Store(kind, local),
                Instruction::Increment(local, amount) => Op::Increment(local, amount),
                Instruction::Constant(index) if bytes[0] != op::LDC2_W => Op::Constant(index),
                Instruction::If(_, _, target) => Op::Jump(bytes[0], label(target)),
                Instruction::Goto(target) => Op::Jump(op::GOTO, label(target)),
                Instruction::Switch(switch) => Op::Switch(
                    switch.low,
                    switch.cases().map(|(key, to)| (key, label(to))).collect(),
                    label(switch.default),
                ),
                _ => Op::Other(bytes.into()),
            };
            let origin = outline.body.origin(method, bci);
            let item = Item { op, line: code.line_at(bci), origin };
            listing.items.extend([item.with(Op::Label(label(bci))), item]);
        }
        listing.items.extend(listing.items.last().map(|last| last.with(Op::Label(end))));
        let row = |row: &Handler| ([row.start, row.end, row.target].map(|bci| label(bci.into())), row.catch_type);
        listing.handlers = code.handlers.iter().map(row).collect();
        let relabel =
            |bound: &LoopBound| LoopBound { header: label(bound.header), scope: label(bound.scope), ..*bound };
        listing.bounds = outline.stated.iter().map(relabel).collect();
        listing.headers =
            flow.blocks().iter().filter(|block| block.is_loop_header).map(|block| label(block.start)).collect();
        listing
    }

    pub fn new_label(&mut self) -> Label {
        self.next_label += 1;
        self.next_label - 1
    }

    /// The code, and the bci of each item. The code must be short enough for branches of 16 bits.
    pub fn assemble(&self, pool: &ConstantPool, parameter_slots: u16) -> (Body, Vec<u32>) {
        let mut out = Assembler { max_locals: parameter_slots, ..Assembler::default() };
        let (mut positions, mut lines, mut origins, mut last_header) = (Vec::new(), Vec::new(), HashMap::new(), None);
        for item in &self.items {
            if matches!(item.op, Op::Label(label) if self.headers.contains(&label)) {
                out.bytes.extend((last_header == Some(out.bytes.len())).then_some(op::NOP));
                last_header = Some(out.bytes.len());
            }
            let bci = out.bytes.len() as u32;
            positions.push(bci);
            if !matches!(item.op, Op::Label(_)) {
                lines.extend(item.line.map(|line| (bci as u16, line)));
                origins.insert(bci, item.origin);
            }
            out.emit(&item.op);
        }
        lines.dedup_by_key(|row| row.1);
        for &(base, range_start, width, label) in &out.patches {
            let offset = (out.labels[&label] as i32 - base as i32).to_be_bytes();
            out.bytes[range_start..][..width].copy_from_slice(&offset[4 - width..]);
        }
        let handlers = self.handlers.iter().map(|&(labels, catch_type)| {
            let [start, end, target] = labels.map(|label| out.labels[&label] as u16);
            Handler { start, end, target, catch_type }
        });
        let mut code = Code::new(0, out.max_locals, out.bytes, handlers.filter(|row| row.start < row.end).collect());
        code.lines = lines;
        code.max_stack = max_stack(&code, pool);
        let place = |it: &LoopBound| LoopBound { header: out.labels[&it.header], scope: out.labels[&it.scope], ..*it };
        (Body { code, bounds: Some(self.bounds.iter().map(place).collect()), origins }, positions)
    }
}

fn max_stack(code: &Code, pool: &ConstantPool) -> u16 {
    let (flow, mut deepest) = (Flow::new(code, pool), 0);
    for &block in flow.reverse_postorder() {
        let mut stack = flow.entry_stack(block).to_vec();
        for (_, instruction) in flow.instructions(code, block) {
            deepest = deepest.max(stack.len());
            instruction.step(pool, &mut stack);
        }
    }
    deepest as u16
}

#[derive(Default)]
struct Assembler {
    bytes: Vec<u8>,
    labels: HashMap<Label, u32>,
    /// The start of a branch instruction, the place and width of its offset, and its target.
    patches: Vec<(usize, usize, usize, Label)>,
    max_locals: u16,
}

impl Assembler {
    fn emit(&mut self, op: &Op) {
        let start = self.bytes.len();
        match *op {
            Op::Label(label) => _ = self.labels.insert(label, start as u32),
            Op::Int(value @ -1..=5) => self.bytes.push(op::ICONST_0.wrapping_add_signed(value as i8)),
            Op::Int(value @ -128..=127) => self.bytes.extend([op::BIPUSH, value as u8]),
            Op::Int(value) => self.emit(&Op::with_index(op::SIPUSH, value as u16)),
            Op::Load(kind, local) => self.local([op::ILOAD, op::ILOAD_0], kind, local),
            Op::Store(kind, local) => self.local([op::ISTORE, op::ISTORE_0], kind, local),
            Op::Increment(local, amount) => {
                self.max_locals = self.max_locals.max(local + 1);
                match u8::try_from(local).ok().zip(i8::try_from(amount).ok()) {
                    Some((local, amount)) => self.bytes.extend([op::IINC, local, amount as u8]),
                    None => {
                        self.bytes.extend([[op::WIDE, op::IINC], local.to_be_bytes(), amount.to_be_bytes()].concat())
                    }
                }
            }
            Op::Constant(index @ ..=255) => self.bytes.extend([op::LDC, index as u8]),
            Op::Constant(index) => self.emit(&Op::with_index(op::LDC_W, index)),
            Op::Jump(opcode, target) => {
                self.bytes.push(opcode);
                self.offset(start, 2, target);
            }
            Op::Switch(low, ref cases, default) => {
                self.bytes.push(if low.is_some() { op::TABLESWITCH } else { op::LOOKUPSWITCH });
                self.bytes.resize((start + 1).next_multiple_of(4), 0);
                self.offset(start, 4, default);
                let header = low.map_or(vec![cases.len() as i32], |low| vec![low, low + (cases.len() as i32 - 1)]);
                self.bytes.extend(header.into_iter().flat_map(i32::to_be_bytes));
                for &(key, target) in cases {
                    self.bytes.extend(low.is_none().then_some(key.to_be_bytes()).into_iter().flatten());
                    self.offset(start, 4, target);
                }
            }
            Op::Other(ref bytes) => self.bytes.extend(bytes),
        }
    }

    fn offset(&mut self, base: usize, width: usize, target: Label) {
        self.patches.push((base, self.bytes.len(), width, target));
        self.bytes.resize(self.bytes.len() + width, 0);
    }

    fn local(&mut self, [long_form, short_form]: [u8; 2], kind: Kind, local: u16) {
        // Typed opcodes list the kinds in the order of `Kind`.
        let typed = kind as u8 - Kind::Int as u8;
        self.max_locals = self.max_locals.max(local + kind.slots() as u16);
        match local {
            ..4 => self.bytes.push(short_form + 4 * typed + local as u8),
            4..256 => self.bytes.extend([long_form + typed, local as u8]),
            _ => self.bytes.extend([[op::WIDE, long_form + typed], local.to_be_bytes()].concat()),
        }
    }
}

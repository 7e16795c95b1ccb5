//! What is known of a method whatever its arguments: its graph, its costs, its calls and its stated loop bounds.

use std::sync::Arc;

use cortado_classfile::{Access, BlockId, ConstantPool, Instruction, Kind, descriptor, op};
use hashbrown::HashMap;

use super::LoopBound;
use super::counted::{Counting, MAX_VAGUE_COUNT};
use super::facts::Question;
use super::graph::Graph;
use super::values::{State, Value, Values, clones_array};
use crate::program::Body;
use crate::{Analyser, Bounded, MethodId, Refusal};

/// A call of methods that have bytecode.
pub(crate) struct Call {
    pub bci: u32,
    pub block: BlockId,
    pub receivers: Vec<MethodId>,
    /// No class that is loaded later could add a receiver.
    pub is_fixed: bool,
}

pub(crate) struct Outline {
    pub body: Arc<Body>,
    pub graph: Graph,
    /// The cycles of the instruction at each bci when the cache hits. Only those of `graph.blocks` are known.
    pub cycles: Vec<Option<u64>>,
    /// The instructions whose cost is unknown, by bci.
    pub problems: Vec<(u32, Refusal)>,
    pub calls: Vec<Call>,
    /// The calls of native methods whose cost follows their last argument, with the model's name for each.
    pub sized_calls: Vec<(u32, String)>,
    pub stated: Vec<LoopBound>,
    /// No cost or loop bound of its own depends on the arguments.
    pub is_settled: bool,
    /// The opcode with which the method returns.
    pub return_opcode: u8,
    /// The most that one miss on it adds.
    pub dearest_miss: u64,
}

impl Outline {
    pub fn size(&self) -> usize {
        self.body.code.bytes.len()
    }
}

impl Analyser {
    pub(crate) fn outline(&mut self, method: MethodId) -> Bounded<Arc<Outline>> {
        if !self.outlines.contains_key(&method) {
            let outline = Arc::new(self.draw_outline(method)?);
            self.outlines.insert(method, outline);
        }
        Ok(self.outlines[&method].clone())
    }

    fn draw_outline(&mut self, method: MethodId) -> Bounded<Outline> {
        self.program.check(method.class)?;
        let (class, name) = (self.program.class(method.class), self.program.name(method));
        let body = self.program.body(method).ok_or_else(|| Refusal(format!("{name} is native or abstract")))?;
        let (code, pool) = (&body.code, &class.pool);
        let graph = Graph::new(code, pool).map_err(|(bci, reason)| self.program.refusal(method, bci, reason))?;
        let stated = self.stated_bounds(method, &body, &graph)?;

        let (flow, entry, mut inputs) = (&graph.flow, &State::on_entry(code, []), HashMap::new());
        let (known, states) =
            self.evaluate(Question { class: method.class, code, flow, entry, depth: 0, is_early: false });
        let values = Values { code, pool, flow, known: &known };
        values.walk_all(&states, |bci, instruction, state| {
            if matches!(instruction, Instruction::Invoke(..) | Instruction::NewMultiArray(..)) {
                inputs.insert(bci, state.inputs(instruction, pool).to_vec());
            }
        });
        let mut outline = Outline {
            body: body.clone(),
            cycles: vec![None; code.bytes.len()],
            problems: Vec::new(),
            calls: Vec::new(),
            sized_calls: Vec::new(),
            is_settled: Counting::new(&graph, values, entry, &stated).is_settled(&states),
            return_opcode: match Kind::of(descriptor::result(self.program.names(method)[2])).on_stack() {
                Kind::Void => op::RETURN,
                kind => op::IRETURN + (kind as u8 - Kind::Int as u8),
            },
            dearest_miss: 0,
            stated,
            graph,
        };
        if self.model.cache().blocks_for(code.bytes.len()) > self.model.cache().blocks {
            let reason = format!("{name} is larger than the method cache; split it");
            outline.problems.push((0, self.program.refusal(method, 0, reason)));
        }
        // Code that cannot run with any arguments, as under a `static final` flag, needs no cost.
        let blocks = outline.graph.blocks.iter().filter(|&&block| states[block as usize].is_some());
        for (bci, instruction) in Vec::from_iter(blocks.flat_map(|&block| outline.graph.flow.instructions(code, block)))
        {
            let inputs = inputs.get(&bci).map_or(&[][..], Vec::as_slice);
            match self.price(method, &mut outline, pool, (bci, instruction), inputs) {
                Ok(cycles) => outline.cycles[bci as usize] = Some(cycles),
                Err(reason) => outline.problems.push((bci, self.program.refusal(method, bci, reason))),
            }
        }
        outline.is_settled &= outline.sized_calls.is_empty();
        match self.dearest_miss(outline.size(), outline.calls.is_empty()) {
            Some(cycles) => outline.dearest_miss = cycles,
            None => {
                let reason =
                    format!("unknown cost: the model gives no cycles for a miss on {name}, or fewer than for a hit");
                outline.problems.push((0, self.program.refusal(method, 0, reason)));
            }
        }
        Ok(outline)
    }

    /// The cycles of one instruction. A call is also noted in the outline.
    fn price(
        &mut self,
        method: MethodId,
        outline: &mut Outline,
        pool: &ConstantPool,
        (bci, instruction): (u32, Instruction<'_>),
        inputs: &[Value],
    ) -> Result<u64, String> {
        use Instruction as I;
        let mnemonic = op::mnemonic(outline.body.code.bytes[bci as usize]).unwrap_or_default();
        match instruction {
            I::GetField(index) | I::PutField(index) | I::GetStatic(index) | I::PutStatic(index) => {
                let kind = Kind::of(pool.descriptor_of(index));
                let suffix = if kind == Kind::Reference { "_ref" } else { ["", "_long"][kind.slots() - 1] };
                self.row(&[mnemonic, suffix].concat(), 0)
            }
            I::Switch(switch) => self.row(mnemonic, switch.cases().len()),
            I::NewMultiArray(..) => {
                let lengths = inputs.iter().rev().skip(1).map(|length| length.range.high.max(0));
                self.row(
                    mnemonic,
                    size(lengths.fold(1, |below, length| below.saturating_mul(length).saturating_add(1)))?,
                )
            }
            I::Return(_) if self.program.method(method).access.contains(Access::SYNCHRONIZED) => {
                [mnemonic, "monitorenter", "monitorexit"].into_iter().map(|operation| self.row(operation, 0)).sum()
            }
            I::InvokeDynamic { .. } => Err("unknown cost: `invokedynamic` may run anything; avoid lambdas, joining \
                strings with +, switches on patterns, and the methods that a record generates"
                .into()),
            I::Invoke(kind, index) => {
                let exact = inputs.first().and_then(|receiver| receiver.class);
                let found = self.program.receivers(method.class, kind, pool.member(index), exact)?;
                let native = found.methods.iter().find(|&&id| !self.program.method(id).code.is_present());
                let body_cycles = match native.map(|&id| self.program.name(id)) {
                    Some(name) if found.methods.len() > 1 => {
                        return Err(format!("unknown cost: it may call {name}, which is native"));
                    }
                    Some(name) if clones_array(pool, index) => self.row(&name, size(inputs[0].range.high.max(0))?)?,
                    Some(name) if self.row(&name, 0)? == self.row(&name, MAX_VAGUE_COUNT as usize)? => {
                        self.row(&name, 0)?
                    }
                    Some(name) if descriptor::parameters(pool.descriptor_of(index)).last() == Some("I") => {
                        outline.sized_calls.push((bci, name));
                        0
                    }
                    Some(name) => {
                        return Err(format!("unknown cost: {name} is native and its size is unknown; avoid it"));
                    }
                    None => {
                        let block = outline.graph.flow.block_at(bci);
                        outline.calls.push(Call { bci, block, receivers: found.methods, is_fixed: found.is_fixed });
                        0
                    }
                };
                Ok(self.row(mnemonic, 0)? + body_cycles)
            }
            _ => self.row(mnemonic, 0),
        }
    }

    fn row(&self, operation: &str, size: usize) -> Result<u64, String> {
        self.model.load_time(None).and_then(|hit| self.model.cycles(operation, size, hit)).ok_or_else(
            || match operation {
                "wide" => {
                    "unknown cost: the model has no `wide`; write `x += 1000` as `x = x + 1000`, or use fewer locals"
                        .into()
                }
                _ if operation.contains('.') => {
                    format!("unknown cost: {operation} is native; avoid it, or give it a row in --model")
                }
                _ => format!(
                    "unknown cost: the model has no cycles for `{operation}`; avoid it, or give it a row in --model"
                ),
            },
        )
    }
}

fn size(count: i64) -> Result<usize, &'static str> {
    if count < MAX_VAGUE_COUNT {
        Ok(count as usize)
    } else {
        Err("unknown cost: the array's length is not known; use a constant one")
    }
}

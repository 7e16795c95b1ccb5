//! What a loop's bytecode alone says about its chances of having a kernel.

use cortado_api::MethodInfo;
use cortado_classfile::{BlockId, Code, Comparison, Instruction, Kind, instructions};

use crate::build::Outline;

pub struct Candidate {
    pub header: u32,
    /// Why it can have no kernel.
    pub obstacle: Option<&'static str>,
    /// An `int` local of its test, and what each turn adds to it.
    pub counter: Option<(u16, i16)>,
    /// Whether optimised code can tell how far it has to count.
    pub has_plain_test: bool,
}

/// The loops of a method, outer ones first.
pub fn candidate_loops(method: &MethodInfo<'_>) -> Vec<Candidate> {
    let branches_back =
        |(bci, instruction)| matches!(instruction, Instruction::Goto(to) | Instruction::If(.., to) if to <= bci);
    let Some(code) = method.code.filter(|code| instructions(&code.bytes).any(branches_back)) else { return Vec::new() };
    let Ok(outline) = Outline::of(method) else { return Vec::new() };
    let headers = outline.flow.reverse_postorder().iter().filter(|&&block| outline.is_header(block));
    headers.map(|&header| Candidate::of(&outline, code, header)).collect()
}

impl Candidate {
    fn of(outline: &Outline, code: &Code, header: BlockId) -> Self {
        let flow = &outline.flow;
        let blocks = || flow.reverse_postorder().iter().copied().filter(|&block| outline.loop_contains(header, block));
        let body = || blocks().flat_map(|block| flow.instructions(code, block)).map(|(_, instruction)| instruction);
        let is_exit = |&to: &BlockId| !outline.loop_contains(header, to) && !outline.ends_in_throw(code, to);
        let leaves = |block| flow.successors(block).iter().any(is_exit);
        let tested = flow.instructions(code, header).find_map(|(_, instruction)| match instruction {
            Instruction::Load(Kind::Int | Kind::Long, local) => {
                outline.loop_assigns(header, local.into()).then_some(local)
            }
            _ => None,
        });
        let obstacle = if blocks().any(|block| block != header && leaves(block)) {
            Some(if leaves(header) { "it may end early" } else { "its test does not come first" })
        } else if !leaves(header) || tested.is_none() || !flow.entry_stack(header).is_empty() {
            Some("it does not count to a limit")
        } else {
            body().find_map(|instruction| match instruction {
                Instruction::MonitorEnter => Some("it takes a lock"),
                Instruction::PutStatic(_) => Some("it assigns a static field"),
                Instruction::ArrayStore(Kind::Reference) => Some("it stores a reference"),
                _ => None,
            })
        };
        let mut changes = body().filter_map(|instruction| match instruction {
            Instruction::Increment(local, step) if Some(local) == tested => Some(Some((local, step))),
            Instruction::Store(_, local) if Some(local) == tested => Some(None),
            _ => None,
        });
        let counter = changes.next().flatten().filter(|_| changes.next().is_none());
        let has_plain_test = plain_test(outline, code, header).is_some();
        Self { header: flow.block(header).start, obstacle, counter, has_plain_test }
    }
}

/// Where a header compares integers, if what comes before may as well be done twice.
pub(crate) fn plain_test(outline: &Outline, code: &Code, header: BlockId) -> Option<u32> {
    use Instruction as I;
    let mut instructions = outline.flow.instructions(code, header).skip_while(|(_, instruction)| {
        matches!(
            instruction,
            I::Load(..) | I::Int(_) | I::Long(_) | I::Constant(_) | I::Arithmetic(..) | I::Convert(..)
        ) || matches!(instruction, I::GetField(_) | I::GetStatic(_) | I::ArrayLength | I::ArrayLoad(_))
    });
    match (instructions.next()?, instructions.next()) {
        ((bci, I::If(Comparison::Ints | Comparison::Zero, ..)), _)
        | ((bci, I::Compare { kind: Kind::Long, .. }), Some((_, I::If(Comparison::Zero, ..)))) => Some(bci),
        _ => None,
    }
}

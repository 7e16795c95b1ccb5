//! Encodes allocated LIR.

use cortado_api::abi::MAX_COMPILED_FRAME;
use cortado_api::{Bailout, CompiledCode, DirectCall, Location, NullCheck, OnException, Site, SiteFrame};
use regalloc2::{Inst, Output};

use super::Entry;
use super::dispatch::Dispatches;
use super::layout::Layout;
use super::lir::{Context, Lir};
use super::places::{Move, Placed};
use super::registers::{frame_size, location};
use crate::asm::*;
use crate::masm::MacroAssembler;

/// A loop is aligned if it goes round this often for each entry of the code.
const BUSY_LOOP: f64 = 4.0;
const LOOP_ALIGNMENT: u8 = 32;
/// A loop that turns less often than this for each time that it is fallen into gets no more than one `nop`.
const LONG_LOOP: f64 = 12.0;
const LONGEST_NOP: u8 = 9;

pub fn emit(
    mut masm: MacroAssembler,
    mut lir: Lir,
    allocation: &Output,
    Placed { moves, mut tables }: Placed,
    entry: Entry,
) -> Result<(CompiledCode, usize), Bailout> {
    let frame_size = frame_size(allocation.num_spillslots);
    if frame_size > MAX_COMPILED_FRAME {
        return Err(Bailout(format!("a frame of {frame_size} bytes is too large")));
    }
    let has_frame = lir.needs_frame || allocation.num_spillslots != 0 || entry == Entry::Loop;
    match entry {
        Entry::Loop => masm.lea(true, RSP, RBP.at(-(frame_size as i32))),
        _ if has_frame => masm.enter_frame(frame_size),
        _ => {}
    }

    let moves_from = |index: usize| &moves[moves.partition_point(|step| step.before < index)..];
    let layout = Layout::new(&lir, |id| {
        let range = lir.blocks[id].instructions.clone();
        moves_from(range.start).first().is_none_or(|step| step.before >= range.end)
            && lir.instructions[range].iter().all(|instruction| instruction.encoder.is_none())
    });
    let labels: Vec<_> = lir.blocks.iter().map(|_| masm.label()).collect();
    let is_aligned = busy_loop_tops(&lir, &layout);
    let mut sites = Vec::new();
    let (mut successors, mut dispatches) = (Vec::new(), Dispatches::default());
    for (position, &id) in layout.order.iter().enumerate() {
        let block = &lir.blocks[id];
        if is_aligned[id] {
            let is_short = block.frequency < LONG_LOOP * falls_through(&lir, &layout, position);
            masm.align(LOOP_ALIGNMENT, if is_short { LONGEST_NOP } else { LOOP_ALIGNMENT - 1 });
        }
        masm.bind(labels[id]);
        successors.clear();
        successors.extend(block.successors.iter().map(|successor| labels[layout.targets[successor.index()]]));
        let next = layout.order.get(position + 1).map(|&next| labels[next]);
        let mut moves = moves_from(block.instructions.start).iter().peekable();
        for index in block.instructions.clone() {
            while let Some(&step) = moves.next_if(|step| step.before == index) {
                emit_move(&mut masm, step);
            }
            let allocations = allocation.inst_allocs(Inst::new(index));
            let mut context = Context { allocations, successors: &successors, next, has_frame, return_address: None };
            let instruction = &mut lir.instructions[index];
            match instruction.encoder.take() {
                Some(encoder) => encoder(&mut masm, &mut context),
                None if !instruction.is_branch || dispatches.copy(&mut masm, successors[0], block.frequency) => {}
                None => context.jump(&mut masm),
            }
            if let Some(site) = context.return_address.zip(tables.sites[index].take()) {
                sites.push((site, successors.get(1).copied()));
            }
        }
        dispatches.note(&mut masm, block, labels[id], next.is_some_and(|next| successors.contains(&next)));
    }

    let (null_checks, direct_calls) = (std::mem::take(&mut masm.null_checks), std::mem::take(&mut masm.direct_calls));
    let (code, length) = masm.finish()?;
    let null_checks = null_checks.into_iter().map(|labels| labels.map(|label| code.offset(label)));
    let null_checks = null_checks.map(|[start, end, failed]| NullCheck { start, end, failed }).collect();
    let direct_call =
        |(callee, after, detour)| DirectCall { callee, return_offset: code.offset(after), detour: code.offset(detour) };
    let direct_calls = direct_calls.into_iter().map(direct_call).collect();
    let mut sites: Vec<_> = (sites.into_iter())
        .map(|((return_address, mut site), handler)| {
            if let (OnException::Pad(offset), Some(handler)) = (&mut site.on_exception, handler) {
                *offset = code.offset(handler);
            }
            Site { return_offset: code.offset(return_address), frame: SiteFrame::Optimised(site) }
        })
        .collect();
    sites.sort_by_key(|site| site.return_offset);
    let embedded = |(offset, is_wide)| cortado_api::EmbeddedAddress { offset, is_wide };
    let addresses = code.addresses.map(|addresses| addresses.into_iter().map(embedded).collect());
    let states = tables.into_states();
    Ok((
        CompiledCode {
            bytes: code.bytes,
            sites,
            states,
            null_checks,
            direct_calls,
            addresses,
            ..CompiledCode::default()
        },
        length,
    ))
}

/// How often the block at this position is reached from the one before it.
fn falls_through(lir: &Lir, layout: &Layout, position: usize) -> f64 {
    let Some(before) = position.checked_sub(1).map(|at| &lir.blocks[layout.order[at]]) else { return 1.0 };
    let edges = before.successors.iter().filter(|to| layout.targets[to.index()] == layout.order[position]);
    edges.map(|to| before.frequency.min(lir.blocks[to.index()].frequency)).sum()
}

/// The blocks that busy edges jump back to.
fn busy_loop_tops(lir: &Lir, layout: &Layout) -> Vec<bool> {
    let (mut is_placed, mut is_top) = (vec![false; lir.blocks.len()], vec![false; lir.blocks.len()]);
    for &id in &layout.order {
        is_placed[id] = true;
        let block = &lir.blocks[id];
        for successor in &block.successors {
            let target = layout.targets[successor.index()];
            let frequency = block.frequency.min(lir.blocks[successor.index()].frequency);
            // Padding before a block that is mostly fallen into would run as often as the block.
            let is_main_edge = 2.0 * frequency > lir.blocks[target].frequency;
            is_top[target] |= is_placed[target] && block.in_loop && frequency >= BUSY_LOOP && is_main_edge;
        }
    }
    is_top
}

fn emit_move(masm: &mut MacroAssembler, step: Move) {
    use Location::{Frame, General, Vector};
    match (location(step.to), location(step.from)) {
        (General(to), General(from)) => masm.mov(true, Reg(to), Reg(from)),
        (General(to), Frame(from)) => masm.mov(true, Reg(to), RBP.at(from)),
        (Frame(to), General(from)) => masm.store(true, RBP.at(to), Reg(from)),
        (Vector(to), Vector(from)) => masm.copy_float(Xmm(to), Xmm(from)),
        (Vector(to), Frame(from)) => masm.load_float(true, Xmm(to), RBP.at(from)),
        (Frame(to), Vector(from)) => masm.store_float(true, RBP.at(to), Xmm(from)),
        _ => unreachable!("regalloc2 moves within a class, and never from memory to memory"),
    }
}

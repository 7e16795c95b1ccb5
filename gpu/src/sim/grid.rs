//! Runs the blocks of a launch, giving their warps turns of random order and length.

use std::array;

use super::code::{Entry, LANES, Lanes, Module, Register, Row, Special};
use super::memory::{Global, Storage};
use super::warp::{Surroundings, Trap, Warp};
use crate::{Launch, WARP_SIZE};

/// A turn is of up to 2 to this power instructions. Short turns find races, and long ones are fast.
const LONGEST_TURN_BITS: u32 = 10;

/// What lasts from one launch to the next.
pub struct Machine {
    pub global: Global,
    pub random: fastrand::Rng,
    pub lane_instructions: u64,
    /// Register files, kept because fresh ones cost more than a short kernel.
    pub spare_rows: Vec<Vec<Row>>,
}

/// A launch that has been checked.
pub struct Grid<'a> {
    pub module: &'a Module,
    pub entry: &'a Entry,
    pub shape: Launch,
    pub arguments: Vec<u64>,
    /// How many blocks run at once.
    pub residents: u64,
}

/// The place where one block after another runs.
struct Block {
    number: u64,
    warps: Vec<Warp>,
    ready_warps: usize,
    shared: Vec<Storage>,
}

pub fn volume(sides: [u32; 3]) -> u64 {
    sides.into_iter().fold(1, |volume, side| volume.saturating_mul(side.into()))
}

fn coordinates(number: u64, sides: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = sides.map(u64::from);
    [number % x, number / x % y, number / (x * y)]
}

impl Grid<'_> {
    /// An error says which thread did what.
    pub fn run(&self, machine: &mut Machine) -> Result<(), String> {
        let mut defined = vec![0; self.module.registers.len()];
        let preset = self.uniform_values().map(|(register, _)| register);
        preset.chain(self.module.specials.iter().map(|special| special.0)).for_each(|row| defined[row] = Lanes::MAX);

        let mut unstarted = 0..volume(self.shape.grid);
        let mut blocks: Vec<Block> = (0..self.residents.min(unstarted.end)).map(|_| self.new_block(machine)).collect();
        let mut ready = Vec::new();
        // The blocks in which no warp is ready.
        let mut stalled: Vec<usize> = (0..blocks.len()).collect();
        loop {
            for place in stalled.drain(..) {
                let block = &mut blocks[place];
                if !self.pass_barrier(block)?
                    && let Some(number) = unstarted.next()
                {
                    self.start(block, number, &defined);
                }
                let before = ready.len();
                ready.extend(
                    (0..block.warps.len()).filter(|&warp| block.warps[warp].is_ready()).map(|warp| (place, warp)),
                );
                block.ready_warps = ready.len() - before;
            }
            if ready.is_empty() {
                break;
            }
            let chosen = machine.random.usize(..ready.len());
            let (place, warp) = ready[chosen];
            let block = &mut blocks[place];
            self.give_turn(block, warp, machine)?;
            if !block.warps[warp].is_ready() {
                ready.swap_remove(chosen);
                block.ready_warps -= 1;
                stalled.extend((block.ready_warps == 0).then_some(place));
            }
        }
        machine.spare_rows.extend(blocks.into_iter().flat_map(|block| block.warps).map(|warp| warp.rows));
        Ok(())
    }

    fn uniform_values(&self) -> impl Iterator<Item = (Register, u64)> {
        let parameters = self.entry.parameters.iter().map(|parameter| parameter.0).zip(self.arguments.iter().copied());
        self.module.constants.iter().copied().chain(parameters)
    }

    fn new_block(&self, machine: &mut Machine) -> Block {
        let new_warp = |_| {
            let mut warp = Warp::new(self.module, machine.spare_rows.pop().unwrap_or_default());
            self.uniform_values().for_each(|(register, value)| warp.rows[register] = [value; LANES]);
            warp
        };
        let warps = (0..volume(self.shape.block).div_ceil(WARP_SIZE.into())).map(new_warp).collect();
        Block {
            number: 0,
            warps,
            ready_warps: 0,
            shared: self.module.shared.iter().map(|&size| Storage::new(size)).collect(),
        }
    }

    fn start(&self, block: &mut Block, number: u64, defined: &[Lanes]) {
        block.number = number;
        block.shared.iter_mut().for_each(Storage::forget);
        for (warp, first) in block.warps.iter_mut().zip((0..).step_by(LANES)) {
            for &(register, special) in &self.module.specials {
                warp.rows[register] = self.special_row(special, number, first);
            }
            let threads = (volume(self.shape.block) - first).min(WARP_SIZE.into()) as u32;
            warp.start(self.entry.start, Lanes::MAX >> (WARP_SIZE - threads), defined);
        }
    }

    fn special_row(&self, special: Special, block: u64, first_thread: u64) -> Row {
        match special {
            Special::Thread(axis) => {
                array::from_fn(|lane| coordinates(first_thread + lane as u64, self.shape.block)[axis])
            }
            Special::Block(axis) => [coordinates(block, self.shape.grid)[axis]; LANES],
            Special::BlockSize(axis) => [self.shape.block[axis].into(); LANES],
            Special::GridSize(axis) => [self.shape.grid[axis].into(); LANES],
            Special::Lane => array::from_fn(|lane| lane as u64),
            Special::LaneMask(wanted) => array::from_fn(|lane| {
                let own: Lanes = 1 << lane;
                let parts = [own - 1, own, !(own | (own - 1))];
                parts.into_iter().zip(wanted).map(|(part, is_wanted)| u64::from(part) * u64::from(is_wanted)).sum()
            }),
        }
    }

    fn give_turn(&self, block: &mut Block, warp: usize, machine: &mut Machine) -> Result<(), String> {
        let Machine { global, random, lane_instructions, .. } = machine;
        let longest = 1 << random.u32(..=LONGEST_TURN_BITS);
        let mut around = Surroundings { module: self.module, global, shared: &mut block.shared, lane_instructions };
        let outcome = block.warps[warp].take_turn(&mut around, random.u32(1..=longest), random);
        outcome.map_err(|trap| self.report(block.number, warp, trap))
    }

    /// For a block in which no warp is ready. False if all its threads have exited.
    fn pass_barrier(&self, block: &mut Block) -> Result<bool, String> {
        let (mut yes, mut voters) = (0, 0);
        for (index, warp) in block.warps.iter().enumerate() {
            let votes = warp.barrier_votes(self.module).map_err(|trap| self.report(block.number, index, trap))?;
            (yes, voters) = (yes + votes.0, voters + votes.1);
        }
        block.warps.iter_mut().for_each(|warp| warp.pass_barrier(self.module, yes, voters));
        Ok(voters != 0)
    }

    fn report(&self, block: u64, warp: usize, Trap { position, lane, problem }: Trap) -> String {
        let thread = coordinates((warp * LANES + lane) as u64, self.shape.block);
        let (line, block) = (self.module.code[position].line, coordinates(block, self.shape.grid));
        format!("line {line}: {problem}, in thread {thread:?} of block {block:?}")
    }
}

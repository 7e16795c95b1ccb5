//! Executes the threads of one warp.
//!
//! Lanes that are at the same instruction form a path. The path that is earliest in the code runs, and joins any
//! other that it reaches. So lanes come together again after a branch or loop, and, as a function stands before its
//! callers, after a call.

use super::code::{
    Access, Action, Exchange, Instruction, LANES, Lanes, Module, Register, Row, Shuffle, Space, Tally, each_lane,
    lanes_where,
};
use super::formulas::division_problem;
use super::memory::{self, Checked, Global, OUT_OF_BOUNDS, Storage, Use};

/// After so many turns apart a later path gets a turn, since the earliest may be spinning until that one has run.
const PATIENCE: u32 = 128;

/// Why a thread cannot go on.
pub struct Trap {
    pub position: usize,
    pub lane: usize,
    pub problem: String,
}

/// What a warp works on beside its own state.
pub struct Surroundings<'a> {
    pub module: &'a Module,
    pub global: &'a mut Global,
    pub shared: &'a mut [Storage],
    pub lane_instructions: &'a mut u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// For other lanes to come to the same instruction, or to exit.
    AwaitsLanes,
    AtBarrier,
}

#[derive(Clone, Copy)]
struct Path {
    position: usize,
    lanes: Lanes,
    state: State,
}

pub struct Warp {
    pub rows: Vec<Row>,
    /// For each register, the lanes in which it has a specified value.
    defined: Vec<Lanes>,
    paths: Vec<Path>,
    /// The lanes that have not exited.
    live: Lanes,
    /// For each variable, one for each lane.
    local: Vec<Storage>,
    turns_apart: u32,
}

/// `yes` is the number of the `voters` whose predicate holds, or for a ballot their lanes.
pub fn verdict(tally: Tally, yes: u32, voters: u32) -> u64 {
    match tally {
        Tally::All => (yes == voters).into(),
        Tally::Any => (yes != 0).into(),
        Tally::Uniform => (yes == 0 || yes == voters).into(),
        Tally::Ballot | Tally::Count => yes.into(),
    }
}

fn trap(position: usize, lanes: Lanes, problem: impl Into<String>) -> Trap {
    Trap { position, lane: lanes.trailing_zeros() as usize, problem: problem.into() }
}

impl Warp {
    /// The contents of `rows` do not matter.
    pub fn new(module: &Module, mut rows: Vec<Row>) -> Warp {
        rows.resize(rows.len().max(module.registers.len()), [0; LANES]);
        let local = module.local.iter().flat_map(|&size| (0..LANES).map(move |_| Storage::new(size))).collect();
        Warp { rows, defined: Vec::new(), paths: Vec::new(), live: 0, local, turns_apart: 0 }
    }

    /// Starts new threads. `defined` names the rows that the caller fills.
    pub fn start(&mut self, position: usize, lanes: Lanes, defined: &[Lanes]) {
        defined.clone_into(&mut self.defined);
        self.local.iter_mut().for_each(Storage::forget);
        self.live = lanes;
        self.go(position, lanes);
    }

    pub fn is_ready(&self) -> bool {
        self.paths.iter().any(|path| path.state == State::Ready)
    }

    /// Executes up to `budget` instructions.
    pub fn take_turn(
        &mut self,
        around: &mut Surroundings,
        mut budget: u32,
        random: &mut fastrand::Rng,
    ) -> Result<(), Trap> {
        self.turns_apart = if self.paths.len() > 1 { self.turns_apart + 1 } else { 0 };
        if self.turns_apart > PATIENCE {
            self.turns_apart = 0;
            let index = random.usize(..self.paths.len());
            if self.paths[index].state == State::Ready {
                self.follow(index, around, &mut budget)?;
            }
        }
        while budget > 0
            && let Some((index, _)) = self
                .paths
                .iter()
                .enumerate()
                .filter(|(_, path)| path.state == State::Ready)
                .min_by_key(|(_, path)| path.position)
        {
            self.follow(index, around, &mut budget)?;
        }
        Ok(())
    }

    fn go(&mut self, position: usize, lanes: Lanes) {
        self.park(position, lanes, State::Ready);
    }

    fn park(&mut self, position: usize, lanes: Lanes, state: State) {
        if lanes == 0 {
            return;
        }
        let at_barrier = state == State::AtBarrier;
        match self
            .paths
            .iter_mut()
            .find(|path| path.position == position && (path.state == State::AtBarrier) == at_barrier)
        {
            Some(path) => {
                path.lanes |= lanes;
                path.state = if at_barrier { state } else { State::Ready };
            }
            None => self.paths.push(Path { position, lanes, state }),
        }
    }

    /// Runs one path until it splits, waits, or catches up with another.
    fn follow(&mut self, index: usize, around: &mut Surroundings, budget: &mut u32) -> Result<(), Trap> {
        let Path { mut position, lanes, .. } = self.paths.swap_remove(index);
        let next_path = self.paths.iter().map(|path| path.position).filter(|&other| other > position).min();
        let (module, end, count) = (around.module, next_path.unwrap_or(usize::MAX), u64::from(lanes.count_ones()));
        while position < end && *budget > 0 {
            *budget -= 1;
            *around.lane_instructions += count;
            let instruction = &module.code[position];
            let active = self.admit(instruction, lanes).map_err(|(register, lanes)| {
                trap(position, lanes, format!("read of {}, which has no specified value", module.registers[register]))
            })?;
            match instruction.action {
                _ if active == 0 => {}
                Action::Compute(formula, form) => {
                    formula(&mut self.rows, instruction, form, active);
                    self.defined[instruction.destination] |= active;
                }
                Action::Jump(label) if active == lanes => {
                    position = module.labels[label];
                    continue;
                }
                Action::CheckDivision { .. }
                | Action::Load { .. }
                | Action::Store(_)
                | Action::Atomic(..)
                | Action::ActiveMask => {
                    self.each_thread(instruction, active, around)
                        .map_err(|(lane, problem)| trap(position, 1 << lane, problem))?;
                    self.defined[instruction.destination] |= active;
                }
                Action::Yield => *budget = 0,
                _ => {
                    self.go(position + 1, lanes & !active);
                    return self.redirect(module, position, active);
                }
            }
            position += 1;
        }
        self.go(position, lanes);
        Ok(())
    }

    /// The lanes that the guard lets through, or else a register and the lanes in which it is not defined.
    #[inline]
    fn admit(&self, instruction: &Instruction, mut lanes: Lanes) -> Result<Lanes, (Register, Lanes)> {
        let check = |register: Register, lanes: Lanes| match lanes & !self.defined[register] {
            0 => Ok(()),
            undefined => Err((register, undefined)),
        };
        if let Some(guard) = instruction.guard {
            check(guard.predicate, lanes)?;
            let holds = self.holds(guard.predicate);
            lanes &= if guard.negated { !holds } else { holds };
        }
        instruction.sources.iter().try_for_each(|&source| check(source, lanes)).map(|()| lanes)
    }

    fn holds(&self, predicate: Register) -> Lanes {
        lanes_where(&self.rows[predicate], |value| value & 1 != 0)
    }

    /// Executes the instructions that can fail in a single lane.
    fn each_thread(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        around: &mut Surroundings,
    ) -> Result<(), (usize, &'static str)> {
        let Instruction { destination, sources: [a, b, c, _], .. } = *instruction;
        let Warp { rows, local, .. } = self;
        #[inline(always)]
        fn each(lanes: Lanes, mut step: impl FnMut(usize) -> Checked<()>) -> Result<(), (usize, &'static str)> {
            each_lane(lanes).try_for_each(|lane| step(lane).map_err(|problem| (lane, problem)))
        }
        match instruction.action {
            Action::CheckDivision { ty, is_remainder } => {
                each(lanes, |lane| division_problem(ty, is_remainder, rows[a][lane], rows[b][lane]).map_or(Ok(()), Err))
            }
            Action::Load { access, mask, non_coherent } => each(lanes, |lane| {
                let purpose = non_coherent.then_some(Use::NonCoherentRead);
                let (storage, offset) = locate(around, local, lane, rows[a][lane], &access, purpose)?;
                storage.load(offset, &access).map(|value| rows[destination][lane] = access.ty.extend(value) & mask)
            }),
            Action::Store(access) => each(lanes, |lane| {
                let (storage, offset) = locate(around, local, lane, rows[a][lane], &access, Some(Use::Write))?;
                storage.store(offset, &access, rows[b][lane])
            }),
            Action::Atomic(access, update) => each(lanes, |lane| {
                let (storage, offset) = locate(around, local, lane, rows[a][lane], &access, Some(Use::Write))?;
                let old = storage.load(offset, &access)?;
                storage.store(offset, &access, update(access.ty, old, rows[b][lane], rows[c][lane]))?;
                rows[destination][lane] = old;
                Ok(())
            }),
            _ => {
                self.define(destination, lanes, lanes.into());
                Ok(())
            }
        }
    }

    fn define(&mut self, register: Register, lanes: Lanes, value: u64) {
        each_lane(lanes).for_each(|lane| self.rows[register][lane] = value);
        self.defined[register] |= lanes;
    }

    /// Executes the instructions after which `lanes` are somewhere else, or have to wait.
    fn redirect(&mut self, module: &Module, position: usize, lanes: Lanes) -> Result<(), Trap> {
        let instruction = &module.code[position];
        let selector = instruction.sources[0];
        match &instruction.action {
            Action::Jump(label) => self.go(module.labels[*label], lanes),
            Action::Switch(labels) => {
                for (index, lanes) in partition(self.rows[selector], lanes) {
                    let label =
                        labels.get(index as usize).ok_or_else(|| trap(position, lanes, "brx.idx out of range"))?;
                    self.go(module.labels[*label], lanes);
                }
            }
            Action::Return => partition(self.rows[selector], lanes).for_each(|(to, lanes)| self.go(to as usize, lanes)),
            Action::Exit => {
                self.live &= !lanes;
                let waiting = self.paths.iter_mut().filter(|path| path.state == State::AwaitsLanes);
                waiting.for_each(|path| path.state = State::Ready);
            }
            Action::Barrier { .. } => self.park(position, lanes, State::AtBarrier),
            Action::Meet(exchange) => {
                let mut waiting = 0;
                for (members, present) in partition(self.rows[selector], lanes) {
                    let members = members as Lanes & self.live;
                    if present & !members != 0 {
                        return Err(trap(position, present & !members, "the thread is not in its own member mask"));
                    } else if present == members {
                        self.exchange(*exchange, instruction, members);
                    } else {
                        waiting |= present;
                    }
                }
                self.park(position, waiting, State::AwaitsLanes);
                self.go(position + 1, lanes & !waiting);
            }
            _ => return Err(trap(position, lanes, "trap")),
        }
        Ok(())
    }

    fn exchange(&mut self, exchange: Exchange, instruction: &Instruction, members: Lanes) {
        let Instruction { destination, sources: [_, b, c, _], .. } = *instruction;
        match exchange {
            Exchange::Nothing => {}
            Exchange::Vote(tally) => {
                self.define(destination, members, verdict(tally, self.holds(b) & members, members))
            }
            Exchange::Shuffle { mode, value, in_range } => {
                let (values, specified) = (self.rows[value], self.defined[value] & members);
                self.defined[destination] &= !members;
                self.defined[in_range] |= members;
                for lane in each_lane(members) {
                    let partner = partner(mode, lane, self.rows[b][lane], self.rows[c][lane]);
                    let from = partner.unwrap_or(lane);
                    self.rows[destination][lane] = values[from];
                    self.rows[in_range][lane] = partner.is_some().into();
                    self.defined[destination] |= (specified >> from & 1) << lane;
                }
            }
        }
    }

    /// For a warp that is not ready: how many of its threads are at the barrier with a true predicate, and in all.
    pub fn barrier_votes(&self, module: &Module) -> Result<(u32, u32), Trap> {
        let mut yes = 0;
        for &Path { position, lanes, .. } in &self.paths {
            let instruction = &module.code[position];
            let Action::Barrier { aligned, .. } = instruction.action else {
                return Err(trap(position, lanes, "deadlock: lanes in the member mask never arrive"));
            };
            if aligned && self.paths.iter().any(|other| other.state == State::AtBarrier && other.position != position) {
                return Err(trap(position, lanes, "the threads of a warp wait at different aligned barriers"));
            }
            yes += (self.holds(instruction.sources[0]) & lanes).count_ones();
        }
        Ok((yes, self.live.count_ones()))
    }

    /// The votes are those of the whole block.
    pub fn pass_barrier(&mut self, module: &Module, yes: u32, voters: u32) {
        for index in 0..self.paths.len() {
            let Path { position, lanes, .. } = self.paths[index];
            if let Instruction { action: Action::Barrier { tally: Some(tally), .. }, destination, .. } =
                module.code[position]
            {
                self.define(destination, lanes, verdict(tally, yes, voters));
            }
            self.paths[index] = Path { position: position + 1, lanes, state: State::Ready };
        }
    }
}

#[inline(always)]
fn locate<'a>(
    around: &'a mut Surroundings,
    local: &'a mut [Storage],
    lane: usize,
    base: u64,
    access: &Access,
    purpose: Option<Use>,
) -> Checked<(&'a mut Storage, u64)> {
    let address = base.wrapping_add(access.offset);
    let (variable, offset) = memory::variable_at(address);
    let storage = match access.space {
        Space::Global | Space::Constant => {
            return around.global.place(address, access.space == Space::Constant, purpose);
        }
        Space::Shared => around.shared.get_mut(variable),
        Space::Local => local.get_mut(variable.saturating_mul(LANES).saturating_add(lane)),
    };
    Ok((storage.ok_or(OUT_OF_BOUNDS)?, offset))
}

/// Each value that `row` has in `lanes`, with the lanes that have it.
fn partition(row: Row, mut lanes: Lanes) -> impl Iterator<Item = (u64, Lanes)> {
    std::iter::from_fn(move || {
        let value = row[each_lane(lanes).next()?];
        let same = lanes_where(&row, |other| other == value) & lanes;
        lanes &= !same;
        Some((value, same))
    })
}

/// The lane that a `shfl` reads, if that is in range. `bounds` holds a segment mask above a clamp value.
fn partner(mode: Shuffle, lane: usize, operand: u64, bounds: u64) -> Option<usize> {
    let (lane, operand, segment) = (lane as i32, operand as i32 & 31, (bounds >> 8) as i32 & 31);
    let limit = lane & segment | bounds as i32 & 31 & !segment;
    let partner = match mode {
        Shuffle::Up => return (lane - operand >= limit).then(|| (lane - operand) as usize),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (partner <= limit).then_some(partner as usize)
}

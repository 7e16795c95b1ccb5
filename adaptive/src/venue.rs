//! Where a loop whose iterations are independent is quickest: on one core, on all cores or on the GPU.
//!
//! Times are in nanoseconds. The constants are first guesses, which each loop corrects from its own runs.

/// One operation of a kernel on one core.
const OPERATION: f64 = 0.25;
/// Calling one iteration of a kernel.
const ITERATION: f64 = 2.5;
/// Leaving the program's own code, planning the run and coming back.
const DETOUR: f64 = 15e3;
const THREAD_START: f64 = 30e3;
/// The collector cannot stop a core within an iteration, so a longer one stays in the program's own code.
const LONGEST_ITERATION: f64 = 50e6;

const GPU_LAUNCH: f64 = 60e3;
/// Writing a kernel, and having the driver compile it.
const GPU_COMPILATION: f64 = 80e6;
const BYTES_PER_NANOSECOND: f64 = 6.0;
/// One operation of a lone GPU thread.
const GPU_OPERATION: f64 = 3.0;
const OPERATIONS_PER_MULTIPROCESSOR: f64 = 32.0;

/// A loop moves if that is expected to take this share of the time, and moves back only at the second share.
const TO_MOVE: f64 = 0.75;
const TO_STAY: f64 = 1.1;
/// The weight of a new measurement.
const LEARNING: f64 = 0.3;

/// One run of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub iterations: u64,
    /// In one iteration.
    pub operations: f64,
    /// To the device and back.
    pub bytes: u64,
}

/// What a run could use.
#[derive(Clone, Copy, Debug)]
pub struct Supply {
    /// The cores that the program's own code would use: one for a loop, all for a parallel stream.
    pub own_cores: usize,
    /// The cores that a kernel could use. Zero if it cannot run on the CPU.
    pub idle_cores: usize,
    /// Those of a GPU that is ready and could run it.
    pub multiprocessors: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Venue {
    /// The program's own code.
    InPlace,
    Cores(usize),
    Gpu,
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub venue: Venue,
    pub expected: f64,
    /// What the program's own code is expected to take.
    pub in_place: f64,
}

/// What has been learnt of one loop.
#[derive(Clone, Debug)]
pub struct VenueModel {
    operation: f64,
    /// How much longer than the formulas say runs have taken. `None` before the first.
    cores_error: Option<f64>,
    gpu_error: Option<f64>,
    /// What the GPU would have saved so far. It gets the kernel once that would have paid for compiling it.
    forgone: f64,
    gpu_runs: u64,
    has_moved: bool,
}

impl Default for VenueModel {
    fn default() -> Self {
        Self { operation: OPERATION, cores_error: None, gpu_error: None, forgone: 0.0, gpu_runs: 0, has_moved: false }
    }
}

fn learn(known: Option<f64>, measured: f64) -> f64 {
    known.map_or(measured, |known| known + LEARNING * (measured - known))
}

impl VenueModel {
    /// The time of a run on one core.
    pub fn sequential(&self, demand: Demand) -> f64 {
        demand.iterations as f64 * demand.operations * self.operation
    }

    /// The time of one iteration of a kernel on a core.
    pub fn iteration(&self, demand: Demand) -> f64 {
        demand.operations * self.operation + ITERATION
    }

    fn on_cores(&self, demand: Demand, cores: usize) -> f64 {
        let share = demand.iterations.div_ceil(cores as u64) as f64;
        DETOUR + THREAD_START * (cores - 1) as f64 + share * self.iteration(demand)
    }

    fn on_gpu(demand: Demand, multiprocessors: u32) -> f64 {
        let side_by_side = demand.iterations as f64 / (f64::from(multiprocessors) * OPERATIONS_PER_MULTIPROCESSOR);
        let copying = demand.bytes as f64 / BYTES_PER_NANOSECOND;
        DETOUR + GPU_LAUNCH + copying + demand.operations * side_by_side.max(GPU_OPERATION)
    }

    pub fn choose(&mut self, demand: Demand, supply: Supply) -> Verdict {
        let in_place = self.sequential(demand) / supply.own_cores as f64;
        let mut best = (Venue::InPlace, in_place * if self.has_moved { TO_STAY } else { TO_MOVE });
        for cores in (2..=supply.idle_cores).filter(|_| self.iteration(demand) <= LONGEST_ITERATION) {
            let time = self.on_cores(demand, cores) * self.cores_error.unwrap_or(1.0);
            best = if time < best.1 { (Venue::Cores(cores), time) } else { best };
        }
        if let Some(multiprocessors) = supply.multiprocessors {
            let time = Self::on_gpu(demand, multiprocessors) * self.gpu_error.unwrap_or(1.0);
            let rival = best.1.min(in_place);
            self.forgone += (rival - time).max(0.0);
            best = if time < rival && self.forgone >= GPU_COMPILATION { (Venue::Gpu, time) } else { best };
        }
        self.has_moved = best.0 != Venue::InPlace;
        Verdict { venue: best.0, expected: if self.has_moved { best.1 } else { in_place }, in_place }
    }

    /// `busy` is the sum of the times that the cores spent on iterations.
    pub fn ran_on_cores(&mut self, demand: Demand, cores: usize, elapsed: f64, busy: f64) {
        let each = busy / demand.iterations as f64;
        let operation = (each - ITERATION).max(each / 4.0) / demand.operations.max(1.0);
        self.operation = learn(self.cores_error.map(|_| self.operation), operation);
        // A run that something else held up says little about the next.
        let error = (elapsed / self.on_cores(demand, cores)).min(1.5 * cores as f64);
        self.cores_error = Some(learn(self.cores_error.or(Some(1.0)), error));
    }

    pub fn ran_on_gpu(&mut self, demand: Demand, multiprocessors: u32, elapsed: f64) {
        self.gpu_runs += 1;
        let running = if self.gpu_runs == 1 { elapsed - GPU_COMPILATION } else { elapsed };
        let error = running / Self::on_gpu(demand, multiprocessors);
        self.gpu_error = Some(if self.gpu_runs == 1 { error.max(1.0).sqrt() } else { learn(self.gpu_error, error) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_CORES: Supply = Supply { own_cores: 1, idle_cores: 2, multiprocessors: None };
    const WITH_GPU: Supply = Supply { own_cores: 1, idle_cores: 16, multiprocessors: Some(132) };
    const HEAVY: Demand = Demand { iterations: 1_000_000, operations: 5_000.0, bytes: 16_000_000 };

    fn first_choice(demand: Demand, supply: Supply) -> Venue {
        VenueModel::default().choose(demand, supply).venue
    }

    #[test]
    fn a_heavy_loop_takes_the_idle_cores() {
        assert_eq!(first_choice(HEAVY, TWO_CORES), Venue::Cores(2));
        assert_eq!(first_choice(HEAVY, Supply { idle_cores: 1, ..TWO_CORES }), Venue::InPlace);
    }

    #[test]
    fn short_loops_and_tiny_bodies_stay() {
        assert_eq!(first_choice(Demand { iterations: 20, ..HEAVY }, WITH_GPU), Venue::InPlace);
        assert_eq!(first_choice(Demand { operations: 4.0, ..HEAVY }, TWO_CORES), Venue::InPlace);
    }

    #[test]
    fn an_iteration_that_would_hold_up_the_collector_stays() {
        assert_eq!(first_choice(Demand { iterations: 8, operations: 1e10, bytes: 0 }, TWO_CORES), Venue::InPlace);
    }

    #[test]
    fn the_gpu_gets_a_loop_once_compiling_would_have_paid() {
        let mut model = VenueModel::default();
        let venues: Vec<_> = (0..4).map(|_| model.choose(HEAVY, WITH_GPU).venue).collect();
        assert_eq!(venues, [Venue::Cores(16), Venue::Gpu, Venue::Gpu, Venue::Gpu]);
    }

    #[test]
    fn a_loop_that_is_bound_by_copying_never_goes_to_the_gpu() {
        let (mut model, saxpy) =
            (VenueModel::default(), Demand { iterations: 1 << 24, operations: 5.0, bytes: 16 << 24 });
        assert!((0..1000).all(|_| model.choose(saxpy, WITH_GPU).venue != Venue::Gpu));
    }

    #[test]
    fn slow_runs_bring_a_loop_back() {
        let mut model = VenueModel::default();
        let mut runs = 0;
        while let Verdict { venue: venue @ (Venue::Gpu | Venue::Cores(_)), in_place, .. } =
            model.choose(HEAVY, Supply { multiprocessors: Some(132), ..TWO_CORES })
        {
            match venue {
                Venue::Gpu => model.ran_on_gpu(HEAVY, 132, 3.0 * in_place),
                _ => model.ran_on_cores(HEAVY, 2, 3.0 * in_place, in_place),
            }
            runs += 1;
            assert!(runs < 20);
        }
        assert!(runs > 1);
    }
}

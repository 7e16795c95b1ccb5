//! Where a loop whose iterations are independent is quickest: on one core, on all cores or on the GPU.
//!
//! Times are in nanoseconds. The constants are first guesses, which each loop corrects from its own runs.

/// One operation of a kernel on one core.
const OPERATION: f64 = 0.15;
/// Leaving the program's own code, planning the run and coming back.
const DETOUR: f64 = 25e3;
/// Following one reference while planning, and taking in one term that has to stay in order.
const REFERENCE: f64 = 15.0;
const TERM: f64 = 1.5;
/// Waking the other cores: for all together, and for each.
const WAKING: (f64, f64) = (30e3, 3e3);

const GPU_LAUNCH: f64 = 60e3;
/// Writing a kernel, and having the driver compile it.
const GPU_COMPILATION: f64 = 80e6;
const BYTES_PER_NANOSECOND: f64 = 6.0;
/// Copying one object.
const GPU_REFERENCE: f64 = 20.0;
/// One operation of a lone GPU thread.
const GPU_OPERATION: f64 = 3.0;
const OPERATIONS_PER_MULTIPROCESSOR: f64 = 32.0;

/// A loop moves if that is expected to take this share of the time, and moves back only at the second share.
const TO_MOVE: f64 = 0.75;
const TO_STAY: f64 = 1.02;
/// The weight of a new measurement.
const LEARNING: f64 = 0.3;

/// One run of a loop.
#[derive(Clone, Copy, Default, Debug)]
pub struct Demand {
    pub iterations: u64,
    /// In one iteration.
    pub operations: f64,
    /// Among how many threads of a GPU an iteration can be divided.
    pub breadth: u64,
    /// To the device and back.
    pub bytes: u64,
    /// Those that planning follows.
    pub references: u64,
    /// Those that one thread has to take in, in order.
    pub terms: u64,
}

impl Demand {
    /// A run of another length.
    fn with_iterations(self, iterations: u64) -> Self {
        let scaled = |amount| (amount as f64 * iterations as f64 / self.iterations as f64) as u64;
        Self {
            iterations,
            bytes: scaled(self.bytes),
            references: scaled(self.references),
            terms: scaled(self.terms),
            ..self
        }
    }

    /// The time in which only the loop's own thread works.
    fn serial(self) -> f64 {
        DETOUR + self.references as f64 * REFERENCE + self.terms as f64 * TERM
    }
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
    is_measured: bool,
    /// How much longer than the formulas say runs have taken.
    cores_error: f64,
    gpu_error: Option<f64>,
    /// What the GPU would have saved so far. It gets the kernel once that would have paid for compiling it.
    forgone: f64,
    has_moved: bool,
}

impl Default for VenueModel {
    fn default() -> Self {
        Self {
            operation: OPERATION,
            is_measured: false,
            cores_error: 1.0,
            gpu_error: None,
            forgone: 0.0,
            has_moved: false,
        }
    }
}

fn learn(known: f64, measured: f64) -> f64 {
    known + LEARNING * (measured - known)
}

impl VenueModel {
    /// The time of one iteration on a core.
    pub fn iteration(&self, demand: Demand) -> f64 {
        demand.operations.max(1.0) * self.operation
    }

    /// The time of a run on one core.
    pub fn sequential(&self, demand: Demand) -> f64 {
        demand.iterations as f64 * self.iteration(demand)
    }

    /// Until a run has been measured, takes an iteration to need at least this long.
    pub fn expect_at_least(&mut self, demand: Demand, iteration: f64) {
        if !self.is_measured {
            self.operation = self.operation.max(iteration / demand.operations.max(1.0));
        }
    }

    fn on_cores(&self, demand: Demand, cores: usize) -> f64 {
        let share = demand.iterations.div_ceil(cores as u64) as f64;
        demand.serial() + WAKING.0 + WAKING.1 * cores as f64 + share * self.iteration(demand)
    }

    fn on_gpu(demand: Demand, multiprocessors: u32) -> f64 {
        let side_by_side = demand.iterations as f64 / (f64::from(multiprocessors) * OPERATIONS_PER_MULTIPROCESSOR);
        let copying = demand.bytes as f64 / BYTES_PER_NANOSECOND + demand.references as f64 * GPU_REFERENCE;
        let alone = GPU_OPERATION / demand.breadth.max(1) as f64;
        demand.serial() + GPU_LAUNCH + copying + demand.operations * side_by_side.max(alone)
    }

    /// The quickest place for a run, if kernels cost nothing to compile.
    pub fn foresee(&self, demand: Demand, supply: Supply) -> Verdict {
        let in_place = self.sequential(demand) / supply.own_cores as f64;
        let on_cores =
            (2..=supply.idle_cores).map(|cores| (Venue::Cores(cores), self.on_cores(demand, cores) * self.cores_error));
        let on_gpu =
            supply.multiprocessors.map(|it| (Venue::Gpu, Self::on_gpu(demand, it) * self.gpu_error.unwrap_or(1.0)));
        let best = on_cores.chain(on_gpu).min_by(|a, b| a.1.total_cmp(&b.1));
        let best = best.filter(|best| best.1 < in_place * if self.has_moved { TO_STAY } else { TO_MOVE });
        let (venue, expected) = best.unwrap_or((Venue::InPlace, in_place));
        Verdict { venue, expected, in_place }
    }

    /// Roughly the fewest iterations for which a run like this one would move.
    pub fn least_iterations(&self, demand: Demand, supply: Supply) -> Option<u64> {
        let moves =
            |&iterations: &u64| self.foresee(demand.with_iterations(iterations), supply).venue != Venue::InPlace;
        (1..=30).map(|power| 1 << power).find(moves)
    }

    pub fn choose(&mut self, demand: Demand, supply: Supply) -> Verdict {
        let (best, without_gpu) =
            (self.foresee(demand, supply), self.foresee(demand, Supply { multiprocessors: None, ..supply }));
        self.forgone += (without_gpu.expected - best.expected).max(0.0);
        let verdict = if self.forgone >= GPU_COMPILATION { best } else { without_gpu };
        self.has_moved = verdict.venue != Venue::InPlace;
        verdict
    }

    /// Lets a bad experience fade, since whatever held up the other cores may be over.
    pub fn forgive(&mut self) {
        self.cores_error = self.cores_error.sqrt();
    }

    /// `iteration` is the time that one took on a core. `elapsed` covers the planning, but not the terms.
    pub fn ran_on_cores(&mut self, demand: Demand, cores: usize, elapsed: f64, iteration: f64) {
        // A run that something else held up says little about the next.
        let operation = iteration / demand.operations.max(1.0);
        self.operation = if self.is_measured { operation.min(learn(self.operation, operation)) } else { operation };
        let error = (elapsed + demand.terms as f64 * TERM) / self.on_cores(demand, cores);
        // The first run also has threads to start and pages to fault in.
        if std::mem::replace(&mut self.is_measured, true) {
            self.cores_error = learn(self.cores_error, error.min(1.5 * cores as f64));
        }
    }

    pub fn ran_on_gpu(&mut self, demand: Demand, multiprocessors: u32, elapsed: f64) {
        let error = elapsed / Self::on_gpu(demand, multiprocessors);
        // The first run also has memory to allocate.
        self.gpu_error = Some(self.gpu_error.map_or(error.max(1.0).sqrt(), |known| learn(known, error)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_CORES: Supply = Supply { own_cores: 1, idle_cores: 2, multiprocessors: None };
    const WITH_GPU: Supply = Supply { own_cores: 1, idle_cores: 16, multiprocessors: Some(132) };
    const HEAVY: Demand =
        Demand { iterations: 1_000_000, operations: 8_000.0, breadth: 1, bytes: 16_000_000, references: 0, terms: 0 };

    fn first_choice(demand: Demand, supply: Supply) -> Venue {
        VenueModel::default().choose(demand, supply).venue
    }

    #[test]
    fn a_heavy_loop_takes_the_idle_cores() {
        assert_eq!(first_choice(HEAVY, TWO_CORES), Venue::Cores(2));
        assert_eq!(first_choice(HEAVY, Supply { idle_cores: 1, ..TWO_CORES }), Venue::InPlace);
    }

    #[test]
    fn a_short_run_stays_and_tells_how_long_it_should_be() {
        let short = HEAVY.with_iterations(20);
        assert_eq!(first_choice(short, WITH_GPU), Venue::InPlace);
        let least = VenueModel::default().least_iterations(short, TWO_CORES).unwrap();
        assert_eq!(
            [least / 2, least].map(|it| first_choice(short.with_iterations(it), TWO_CORES)),
            [Venue::InPlace, Venue::Cores(2)]
        );
    }

    #[test]
    fn a_light_body_does_not_pay_for_following_references_or_for_keeping_terms() {
        let light = Demand { operations: 10.0, ..HEAVY };
        for demand in [Demand { references: light.iterations, ..light }, Demand { terms: light.iterations, ..light }] {
            assert_eq!(VenueModel::default().least_iterations(demand, TWO_CORES), None);
        }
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
            (VenueModel::default(), Demand { iterations: 1 << 24, operations: 5.0, bytes: 16 << 24, ..HEAVY });
        assert!((0..1000).all(|_| model.choose(saxpy, WITH_GPU).venue != Venue::Gpu));
    }

    #[test]
    fn slow_runs_bring_a_loop_back_until_they_are_forgiven() {
        let (mut model, mut runs) = (VenueModel::default(), 0);
        while let Verdict { venue: venue @ (Venue::Gpu | Venue::Cores(_)), in_place, .. } =
            model.choose(HEAVY, Supply { multiprocessors: Some(132), ..TWO_CORES })
        {
            match venue {
                Venue::Gpu => model.ran_on_gpu(HEAVY, 132, 3.0 * in_place),
                _ => model.ran_on_cores(HEAVY, 2, 3.0 * in_place, model.iteration(HEAVY)),
            }
            runs += 1;
            assert!(runs < 20);
        }
        assert!(runs > 1);
        (0..3).for_each(|_| model.forgive());
        assert_eq!(model.choose(HEAVY, TWO_CORES).venue, Venue::Cores(2));
    }
}

//! What compiling costs and gains: the figures of a rates file, corrected by what this run shows.

use cortado_api::journal::Total;
use cortado_api::{Activity, Level};

use super::Settings;
use crate::Rates;

/// A step, which is a call or a loop turn, of baseline code takes longer the larger its method is. This is its time
/// for each square root of a byte, as a share of the time in which the baseline compiler translates one byte.
const STEP: f64 = 0.01;
/// How much faster code is expected to get from inlining a call that has turned hot.
const INLINING_SPEEDUP: f64 = 1.1;
/// The weight of the latest tick in the price of compiling.
const LOAD_LEARNING: f64 = 0.05;

/// The size of one step of a method, in the unit of [`STEP`].
pub(super) fn step_size(activity: &Activity) -> f64 {
    (activity.bytecode_bytes as f64).sqrt()
}

/// Whether the interpreter has lost as much time on a method as the baseline compiler would cost at `price`.
pub(crate) fn baseline_pays(rates: &Rates, activity: &Activity, price: f64) -> bool {
    let loss = rates[Level::Baseline].speedup / rates[Level::Interpreter].speedup - 1.0;
    activity.counts.steps() as f64 * step_size(activity) * STEP * loss >= price * activity.bytecode_bytes as f64
}

/// The ratio of what has happened to what was expected. Both sums start at a prior, so one outlier moves it little.
#[derive(Clone, Copy)]
struct Correction {
    actual: f64,
    expected: f64,
}

impl Correction {
    fn with_prior(prior: f64) -> Self {
        Correction { actual: prior, expected: prior }
    }

    fn add(&mut self, actual: f64, expected: f64) {
        self.actual += actual;
        self.expected += expected;
    }

    fn factor(self) -> f64 {
        self.actual / self.expected
    }
}

pub(super) struct Model {
    rates: Rates,
    idle_price: f64,
    /// For each level, the higher ones that are faster, each with its run time as a fraction of the lower one's.
    choices: [Vec<(Level, f64)>; Level::ALL.len()],
    /// The sum of the logarithms of the baseline compiler's rates, and their number.
    baseline_rates: (f64, f64),
    /// The baseline compiler's time for a byte, by the geometric mean of those rates.
    ms_per_byte: f64,
    compile_times: [Correction; Level::ALL.len()],
    step_times: Correction,
    /// The samples that methods have had since they were optimised, against those that their speed-ups promised.
    run_times: Correction,
    /// The share of recent ticks at which no processor was idle, and how many ticks there have been.
    load: (f64, f64),
}

impl Model {
    pub fn new(settings: &Settings) -> Self {
        let rates = settings.rates;
        let choices = Level::ALL.map(|from| {
            let higher = Level::ALL.into_iter().filter(|&level| from < level && level <= settings.top);
            higher.map(|level| (level, rates[from].speedup / rates[level].speedup)).filter(|it| it.1 < 1.0).collect()
        });
        Model {
            rates,
            idle_price: settings.idle_price,
            choices,
            baseline_rates: (0.0, 0.0),
            ms_per_byte: 1.0 / rates[Level::Baseline].bytes_per_ms,
            compile_times: [Correction::with_prior(20.0); Level::ALL.len()],
            step_times: Correction::with_prior(20.0),
            run_times: Correction::with_prior(50.0),
            load: (1.0, 0.0),
        }
    }

    /// What a millisecond of compiling costs the program: all of it if that takes a processor away, and else little.
    pub fn price(&self) -> f64 {
        self.idle_price + (1.0 - self.idle_price) * self.load.0
    }

    pub fn has_idle_processor(&self) -> bool {
        self.load.0 < 0.5
    }

    /// The milliseconds that baseline code takes for so many steps of size one.
    pub fn time_of(&self, work: f64) -> f64 {
        self.nominal_time_of(work) * self.step_times.factor().clamp(0.25, 4.0)
    }

    fn nominal_time_of(&self, work: f64) -> f64 {
        work * STEP / self.rates[Level::Baseline].bytes_per_ms
    }

    fn nominal_compile_time(&self, level: Level, bytes: usize) -> f64 {
        bytes as f64 * self.ms_per_byte * self.rates[Level::Baseline].bytes_per_ms / self.rates[level].bytes_per_ms
    }

    /// The run time at `to` as a fraction of that at `from`, by the rates alone.
    pub fn nominal_run(&self, from: Level, to: Level) -> f64 {
        self.rates[from].speedup / self.rates[to].speedup
    }

    /// A correction changes every speed-up by the same power, so the levels keep their order.
    pub fn corrected(&self, run: f64) -> f64 {
        run.powf(1.0 / self.run_times.factor().clamp(0.8, 2.0))
    }

    /// Each choice for code that would otherwise run for `forecast`. Its own level is one if a call has turned hot.
    pub fn totals(&self, activity: &Activity, forecast: f64, has_new_edge: bool) -> impl Iterator<Item = Total> {
        let (again, bytes) =
            (has_new_edge.then_some((activity.level, 1.0 / INLINING_SPEEDUP)), activity.bytecode_bytes);
        again.into_iter().chain(self.choices[activity.level as usize].iter().copied()).map(move |(level, run)| Total {
            level,
            compile: self.nominal_compile_time(level, bytes) * self.compile_times[level as usize].factor(),
            run: forecast * self.corrected(run),
        })
    }

    pub fn learn_load(&mut self, has_idle_processor: bool) {
        let (share, ticks) = &mut self.load;
        *ticks += 1.0;
        *share += (f64::from(!has_idle_processor) - *share) * ticks.recip().max(LOAD_LEARNING);
    }

    pub fn learn_compile_time(&mut self, level: Level, bytes: usize, milliseconds: f64) {
        let logarithm = (bytes as f64 / milliseconds).ln();
        if level > Level::Baseline {
            let expected = self.nominal_compile_time(level, bytes);
            self.compile_times[level as usize].add(milliseconds, expected);
        } else if logarithm.is_finite() {
            let (logarithms, count) = (self.baseline_rates.0 + logarithm, self.baseline_rates.1 + 1.0);
            (self.baseline_rates, self.ms_per_byte) = ((logarithms, count), (-logarithms / count).exp());
        }
    }

    /// Baseline code has been sampled for `milliseconds` more, and has counted `work` more.
    pub fn learn_step_time(&mut self, milliseconds: f64, work: f64) {
        self.step_times.add(milliseconds, self.nominal_time_of(work));
    }

    pub fn learn_run_time(&mut self, samples: f64, promised: f64) {
        self.run_times.add(samples, promised);
    }
}

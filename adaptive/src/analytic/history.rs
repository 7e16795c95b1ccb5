//! What has been seen of one method.

use cortado_api::{Activity, Level};

use super::model::{Model, step_size};

/// As evidence of a method's time, its counts weigh as much as so many samples.
const WEIGHT_OF_COUNTS: f64 = 2.0;
/// Past this many, further deoptimisations do not raise the price of compiling.
const MAX_STRIKES: f64 = 6.0;

#[derive(Default)]
pub(super) struct History {
    /// The samples of the method's version at each level.
    pub samples: [f64; Level::ALL.len()],
    /// The steps of baseline code, times their size.
    work: f64,
    /// How many steps `work` has taken in.
    steps: u64,
    pub bytecode_bytes: usize,
    /// The latest optimising compilation of the whole method.
    pub optimised: Option<Optimised>,
    /// How often its code has been dropped.
    strikes: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Optimised {
    pub level: Level,
    pub milliseconds: f64,
    /// A baseline frame has been reported since.
    pub has_straggler: bool,
    /// The code makes a call that would now be inlined.
    pub has_new_edge: bool,
}

impl History {
    /// Takes in a baseline frame's counts, and gives the work that is new.
    pub fn count(&mut self, activity: &Activity) -> f64 {
        let steps = activity.counts.steps().max(self.steps);
        let work = (steps - std::mem::replace(&mut self.steps, steps)) as f64 * step_size(activity);
        self.work += work;
        work
    }

    /// How long the version at `level` has run, in samples of `tick` milliseconds.
    ///
    /// Most methods run for less than a tick, and then have a sample only by chance. So the estimate starts from the
    /// counts, and comes to follow the samples as there are more of them.
    pub fn time(&self, level: Level, model: &Model, tick: f64) -> f64 {
        let samples = self.samples[level as usize];
        if level > Level::Baseline || self.steps == 0 {
            return samples;
        }
        let counted = model.time_of(self.work) / tick;
        counted * (WEIGHT_OF_COUNTS + samples) / (WEIGHT_OF_COUNTS + counted)
    }

    pub fn clear(&mut self, level: Level) {
        self.samples[level as usize] = 0.0;
        if level == Level::Baseline {
            self.work = 0.0;
        }
    }

    /// The method starts afresh, which gives its profile time to record what the compiler had not seen.
    pub fn strike(&mut self, is_whole: bool) {
        self.strikes = MAX_STRIKES.min(self.strikes + 1.0);
        if is_whole {
            (self.samples, self.optimised) = Default::default();
        }
        self.clear(Level::Baseline);
    }

    /// Code that was dropped before is likely to be dropped again, so each time doubles the price of compiling.
    pub fn back_off(&self) -> f64 {
        self.strikes.exp2()
    }

    pub fn decay(&mut self, factor: f64) {
        self.samples.iter_mut().chain([&mut self.work, &mut self.strikes]).for_each(|value| *value *= factor);
    }
}

//! Checks speed-ups against the run: faster code should get a smaller share of the samples than its method had.

use cortado_api::MethodRef;

/// A share is taken over this many samples, before a compilation and after it.
const WINDOW: usize = 64;
/// A method that had fewer of them tells too little.
const LEAST_SAMPLES: usize = 4;

#[derive(Default)]
pub(super) struct Trials {
    /// The latest samples, in a ring.
    window: Vec<MethodRef>,
    samples: usize,
    /// Each method on trial, with the number of the sample that ends it and the samples that it should have by then.
    open: Vec<(MethodRef, usize, f64)>,
}

impl Trials {
    fn samples_of(&self, method: MethodRef) -> usize {
        self.window.iter().filter(|&&sampled| sampled == method).count()
    }

    /// The method has new code, which should take `run` times as long.
    pub fn open(&mut self, method: MethodRef, run: f64) {
        let before = self.samples_of(method);
        if before >= LEAST_SAMPLES && self.window.len() == WINDOW {
            let (own, others) = (before as f64 * run, (WINDOW - before) as f64);
            self.open.push((method, self.samples + WINDOW, WINDOW as f64 * own / (own + others)));
        }
    }

    pub fn cancel(&mut self, method: MethodRef) {
        self.open.retain(|trial| trial.0 != method);
    }

    /// Counts a sample. For the trials that it ends, gives the samples that they had and those that were promised.
    pub fn sample(&mut self, method: MethodRef) -> (f64, f64) {
        match self.window.get_mut(self.samples % WINDOW) {
            Some(oldest) => *oldest = method,
            None => self.window.push(method),
        }
        self.samples += 1;
        let ended: Vec<_> = self.open.extract_if(.., |trial| trial.1 == self.samples).collect();
        ended.iter().fold((0.0, 0.0), |sum, trial| (sum.0 + self.samples_of(trial.0) as f64, sum.1 + trial.2))
    }
}

//! Running a kernel on several cores.
//!
//! The VM does not know the helper threads: the loop's own thread counts as running on their behalf. When the collector
//! wants it to stop, all of them leave off after their current iteration, and start again once the objects have moved.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use cortado_api::{Host, MethodRef, Outcome, VmView};
use cortado_graph::ir::{BinaryOp, Type};
use cortado_graph::kernel::{Kernel, Launch, Operator, Output, Reduction, combine};
use cortado_math::Native;
use cortado_x64::{KernelFrame, NativeKernel, Substitute};
use parking_lot::Mutex;

/// The time for which a thread takes iterations at once, in nanoseconds.
const BATCH_TIME: f64 = 40e3;

pub struct CoreKernel {
    code: NativeKernel,
    /// The order of their terms does not matter.
    reductions: Vec<(BinaryOp, Type)>,
}

impl CoreKernel {
    pub fn compile(kernel: &Kernel, vm: &dyn VmView) -> Result<Self, String> {
        let simple = |reduction: &Reduction| match reduction.operator {
            Operator::Binary(op) => Some((op, reduction.ty)),
            Operator::Function(_) => None,
        };
        let reductions = match &kernel.output {
            Output::Nothing => Some(Vec::new()),
            Output::Reduce(reductions) => reductions.iter().map(simple).collect(),
            Output::Collect(_) => None,
        };
        let reductions = reductions.ok_or("its terms must stay in order")?;
        let function = kernel.unchecked.as_ref().ok_or("it might throw")?;
        let code = NativeKernel::compile(function, kernel.arguments.len(), vm.target(), &|it| substitute(vm, it));
        Ok(Self { code: code.map_err(|bailout| bailout.0)?, reductions })
    }

    /// Runs a launch that cannot fail, each of whose iterations takes about `iteration` nanoseconds.
    /// Also gives the sum of the threads' times.
    pub fn run(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        host: &mut dyn Host,
        threads: usize,
        iteration: f64,
    ) -> (Outcome, Duration) {
        assert!(launch.cannot_fail);
        let typed = launch.arguments.iter().zip(&kernel.arguments);
        let kept: Vec<_> =
            typed.map(|(&word, &ty)| (ty == Type::Reference && word != 0).then(|| host.keep(word))).collect();
        // Small batches keep the threads ending together.
        let batch = ((BATCH_TIME / iteration) as u64).min(launch.count / (8 * threads as u64)).max(1);
        let work = Work { left: Mutex::new([0..launch.count].into()), batch, stop: host.stop_request() };
        let done = Mutex::new((Vec::new(), Duration::ZERO));
        loop {
            let current = launch.arguments.iter().zip(&kept);
            let arguments: Vec<_> = current.map(|(&word, kept)| kept.map_or(word, |kept| host.address(kept))).collect();
            let help = || {
                let start = Instant::now();
                let totals = self.take_part_in(&work, &arguments);
                let done = &mut *done.lock();
                self.add_terms(&mut done.0, &totals);
                done.1 += start.elapsed();
            };
            thread::scope(|scope| {
                // If a helper cannot be started, the others do its share.
                (1..threads)
                    .for_each(|_| _ = thread::Builder::new().name("Cortado loop".into()).spawn_scoped(scope, help));
                help();
            });
            if work.left.lock().is_empty() {
                let (totals, busy) = done.into_inner();
                let reduced: Vec<_> = (0..self.reductions.len()).map(|index| totals.get(index).copied()).collect();
                return (if reduced.is_empty() { Outcome::Nothing } else { Outcome::Reduced(reduced) }, busy);
            }
            host.blocking(&mut || {});
        }
    }

    /// Runs iterations until none is left or the collector is waiting. Gives their reductions, if there was a term.
    fn take_part_in(&self, work: &Work, arguments: &[u64]) -> Vec<u64> {
        let (mut frame, mut totals) = (KernelFrame::new(arguments), Vec::new());
        while let Some(mut batch) = work.take() {
            while let Some(iteration) = batch.next() {
                // SAFETY: the launch cannot fail, and the loop's thread reaches no safepoint until every helper ends.
                self.add_terms(&mut totals, unsafe { self.code.run(&mut frame, iteration) });
                if work.stop.load(Relaxed) {
                    work.left.lock().extend((!batch.is_empty()).then_some(batch));
                    return totals;
                }
            }
        }
        totals
    }

    #[inline]
    fn add_terms(&self, totals: &mut Vec<u64>, terms: &[u64]) {
        if totals.is_empty() {
            return totals.extend(terms);
        }
        for ((total, &term), &(op, ty)) in totals.iter_mut().zip(terms).zip(&self.reductions) {
            *total = combine(op, ty, *total, term);
        }
    }
}

struct Work {
    /// The iterations that nobody has taken. No range is empty.
    left: Mutex<Vec<Range<u64>>>,
    batch: u64,
    stop: &'static AtomicBool,
}

impl Work {
    fn take(&self) -> Option<Range<u64>> {
        let mut left = self.left.lock();
        let Range { start, end } = left.pop()?;
        let split = end.min(start + self.batch);
        left.extend((split < end).then_some(split..end));
        Some(start..split)
    }
}

/// The function of `Math` that a method is.
fn substitute(vm: &dyn VmView, method: MethodRef) -> Option<Substitute> {
    macro_rules! on_bits {
        ($name:ident($($argument:ident),*), $($parameter:pat),*) => {{
            extern "C" fn function($($parameter: u64),*) -> u64 {
                cortado_math::$name(Native, $(f64::from_bits($argument)),*).to_bits()
            }
            &(function as extern "C" fn(u64, u64) -> u64)
        }};
    }
    let info = vm.method(method);
    Some(match info.name {
        _ if !info.is_jdk || info.class_name != "java/lang/Math" => return None,
        "sin" => on_bits!(sin(x), x, _),
        "cos" => on_bits!(cos(x), x, _),
        "tan" => on_bits!(tan(x), x, _),
        "exp" => on_bits!(exp(x), x, _),
        "log" => on_bits!(log(x), x, _),
        "log10" => on_bits!(log10(x), x, _),
        "pow" => on_bits!(pow(x, y), x, y),
        _ => return None,
    })
}

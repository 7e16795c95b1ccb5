//! Running a kernel on several cores. The VM does not know the helper threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

use cortado_api::{Gang, Host, Outcome, Refusal, VmView};
use cortado_graph::ir::Type;
use cortado_graph::kernel::{Checks, Kernel, Launch, Operator, Output, combine};
use cortado_x64::{KernelFrame, NativeKernel};
use parking_lot::Mutex;

use crate::for_now;

/// The shortest time for which a thread takes iterations at once, in nanoseconds.
const SHORTEST_BATCH: f64 = 5e3;
/// The longest, which is how long the collector may have to wait.
const LONGEST_BATCH: f64 = 300e3;
/// A batch is at most this part of a thread's share of what is left, so that the threads end together.
const BATCHES_IN_A_SHARE: u64 = 4;

pub struct CoreKernel(NativeKernel);

/// What keeps a kernel's objects where they are.
pub enum Shelter<'a> {
    /// For a kernel that reaches only its arguments. The collector is free to run.
    Pins(&'a mut dyn Host),
    /// The loop's own thread counts as running for all. Once the flag is set, the run ends with the current batches.
    Until(&'static AtomicBool),
}

/// The first iterations of a launch.
pub struct Progress {
    pub count: u64,
    pub outcome: Outcome,
    /// The nanoseconds that an iteration took.
    pub iteration: f64,
}

struct Work<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    threads: usize,
    /// The fewest and the most iterations in a batch.
    batch: (u64, u64),
    /// The address of the rows to collect.
    rows: u64,
    /// The first iteration that nobody has taken.
    next: AtomicU64,
    stop: Option<&'static AtomicBool>,
    has_failed: AtomicBool,
    /// The reductions of the threads that are done, and the nanoseconds that they took.
    done: Mutex<(Vec<u64>, f64)>,
}

impl CoreKernel {
    pub fn compile(
        kernel: &Kernel,
        launch: &Launch,
        checks: Checks,
        vm: &dyn VmView,
        may_use_avx512: bool,
    ) -> Result<Self, Refusal> {
        let code = NativeKernel::compile(
            &kernel.batch(vm, checks)?,
            launch.arguments.len() + 4,
            (vm.target(), may_use_avx512),
        );
        code.map(Self).map_err(|bailout| for_now(bailout.0))
    }

    /// Runs the launch that it has the checks for. An iteration takes about so many nanoseconds. `None` if one fails.
    pub fn run(
        &self,
        (kernel, launch): (&Kernel, &Launch),
        shelter: Shelter<'_>,
        (gang, threads): (&Gang, usize),
        iteration: f64,
    ) -> Option<Progress> {
        assert!(launch.cannot_fail || kernel.only_reads());
        let row_size = if let Output::Collect(row) = &kernel.output { row.size() } else { 0 };
        let mut rows = vec![0u8; row_size * launch.count as usize];
        let [fewest, most] = [SHORTEST_BATCH, LONGEST_BATCH].map(|time| ((time / iteration) as u64).max(1));
        let work = Work {
            kernel,
            launch,
            threads,
            batch: (fewest.min(launch.count.div_ceil(BATCHES_IN_A_SHARE * threads as u64)), most),
            rows: rows.as_mut_ptr() as u64,
            next: AtomicU64::new(0),
            stop: if let Shelter::Until(stop) = shelter { Some(stop) } else { None },
            has_failed: AtomicBool::new(false),
            done: Mutex::default(),
        };
        let helpers = AtomicUsize::new(1);
        let help = || _ = (helpers.fetch_add(1, Relaxed) < threads).then(|| self.take_part_in(&work));
        let mut run = || gang.run(|| self.take_part_in(&work), &help);
        if let Shelter::Pins(host) = shelter {
            let arguments = launch.arguments.iter().zip(&kernel.arguments).filter(|(_, ty)| **ty == Type::Reference);
            let constants = kernel.constants.iter().map(|&constant| host.address_of(constant));
            let objects: Vec<u64> = arguments.map(|(&word, _)| word).chain(constants).filter(|&it| it != 0).collect();
            host.pinning(&objects, &mut run);
        } else {
            run();
        }
        if work.has_failed.into_inner() {
            return None;
        }
        let (count, (totals, busy)) = (work.next.into_inner(), work.done.into_inner());
        rows.truncate(row_size * count as usize);
        let outcome = match kernel.output {
            Output::Nothing => Outcome::Nothing,
            Output::Reduce(_) => Outcome::Reduced(totals.into_iter().map(Some).collect()),
            Output::Collect(_) => Outcome::Collected(rows),
        };
        Some(Progress { count, outcome, iteration: busy / count as f64 })
    }

    /// Runs batches until none is left or the collector is waiting.
    fn take_part_in(&self, work: &Work<'_>) {
        let (start, mut frame, mut totals) = (Instant::now(), KernelFrame::default(), Vec::new());
        let mut arguments =
            [&[0][..], &work.launch.arguments, &[0, work.rows, work.has_failed.as_ptr() as u64]].concat();
        while let Some((first, end)) = work.take() {
            (arguments[0], arguments[1 + work.launch.arguments.len()]) = (first, end);
            // SAFETY: the code checks what the plan has not proved, the rows have room, and `run` keeps its objects in place.
            match unsafe { self.0.run(&mut frame, &arguments) } {
                [] => return work.has_failed.store(true, Relaxed),
                [_, terms @ ..] => work.add_terms(&mut totals, terms),
            }
            if work.stop.is_some_and(|stop| stop.load(Relaxed)) || work.has_failed.load(Relaxed) {
                break;
            }
        }
        let done = &mut *work.done.lock();
        work.add_terms(&mut done.0, &totals);
        done.1 += start.elapsed().as_nanos() as f64;
    }
}

impl Work<'_> {
    fn take(&self) -> Option<(u64, u64)> {
        let (count, (fewest, most)) = (self.launch.count, self.batch);
        let end_of = |first: u64| {
            count.min(first + ((count - first) / (BATCHES_IN_A_SHARE * self.threads as u64)).clamp(fewest, most))
        };
        let first = self.next.fetch_update(Relaxed, Relaxed, |first| (first < count).then(|| end_of(first))).ok()?;
        Some((first, end_of(first)))
    }

    fn add_terms(&self, totals: &mut Vec<u64>, terms: &[u64]) {
        let Output::Reduce(reductions) = &self.kernel.output else { return };
        if totals.is_empty() {
            return totals.extend(terms);
        }
        for ((total, &term), reduction) in totals.iter_mut().zip(terms).zip(reductions) {
            if let Operator::Binary(op) = reduction.operator {
                *total = combine(op, reduction.ty, *total, term);
            }
        }
    }
}

//! The threads that help with a collection or a loop. They are started when they are first needed.

use std::sync::{Arc, LazyLock, Once};
use std::thread;

use parking_lot::{Condvar, Mutex};

/// How many threads the process can run at once. Finding out reads the files of its control groups, so it is done once.
pub fn processors() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    job: Option<Job<'static>>,
    /// Counts jobs, so that a helper joins each only once.
    round: u64,
    working: usize,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    posted: Condvar,
    left: Condvar,
}

pub struct Gang {
    name: &'static str,
    most: usize,
    started: Once,
    shared: Arc<Shared>,
}

impl Gang {
    /// A gang of one thread for each core, but no more than `most`.
    pub fn new(name: &'static str, most: usize) -> Self {
        Self { name, most, started: Once::new(), shared: Arc::default() }
    }

    /// How many threads can work at once, the calling thread included.
    pub fn size(&self) -> usize {
        processors().min(self.most)
    }

    /// Runs `own` on this thread, and `help` on each helper that wakes before `own` returns. Waits for those.
    pub fn run(&self, own: impl FnOnce(), help: Job<'_>) {
        self.started.call_once(|| self.start_helpers());
        let _withdrawal = Withdrawal(&self.shared);
        let mut board = self.shared.board.lock();
        // SAFETY: dropping `_withdrawal` takes the job back and waits for whoever runs it, before `help` ends.
        board.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(help) });
        board.round += 1;
        drop(board);
        self.shared.posted.notify_all();
        own();
    }

    /// Calls `act` with each item, on several threads if that is `worth_sharing`.
    pub fn for_each<I: Iterator + Send>(&self, worth_sharing: bool, items: I, act: impl Fn(I::Item) + Sync) {
        if !worth_sharing || self.size() == 1 {
            return items.for_each(act);
        }
        let items = Mutex::new(items.fuse());
        let job = || std::iter::from_fn(|| items.lock().next()).for_each(&act);
        self.run(job, &job);
    }

    fn start_helpers(&self) {
        for _ in 1..self.size() {
            let shared = Arc::clone(&self.shared);
            // No job needs helpers, so a system that has no thread to spare only makes it slower.
            _ = thread::Builder::new().name(self.name.into()).spawn(move || shared.serve());
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut served = 0;
        let mut board = self.board.lock();
        loop {
            let Some(job) = board.job.filter(|_| board.round != served) else {
                self.posted.wait(&mut board);
                continue;
            };
            served = board.round;
            board.working += 1;
            parking_lot::MutexGuard::unlocked(&mut board, job);
            board.working -= 1;
            self.left.notify_one();
        }
    }
}

struct Withdrawal<'a>(&'a Shared);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let mut board = self.0.board.lock();
        board.job = None;
        self.0.left.wait_while(&mut board, |board| board.working > 0);
    }
}

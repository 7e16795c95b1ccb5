//! Cuts a kernel's iterations into launches, and brings their rows together.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cortado_api::Outcome;
use cortado_gpu::{Address, Argument, Buffer, Device};
use cortado_graph::kernel::{Launch, Row};

use crate::Error;
use crate::compile::{FAN_IN, Module, NO_FAILURE};

/// Few enough that a block fits however many registers a thread takes.
const BLOCK: u64 = 128;
const LARGEST_LAUNCH: u64 = 1 << 30;
/// The iterations whose rows are on the device together. Reductions repeat exactly, as this alone shapes their tree.
const BATCH: u64 = 1 << 22;
/// What a launch aims to take under a watchdog. It leaves room for iterations to get dearer before 100 ms are reached.
const SLICE_TIME: Duration = Duration::from_millis(25);
/// The operations of a first launch under a watchdog: a few milliseconds on the slowest of cards.
const FIRST_SLICE_WORK: f64 = 5e7;

/// A module, and the arguments for its inputs.
pub type Bound<'a> = (&'a Module, &'a Vec<Argument>);

/// The buffers of a run, which are kept for the next: allocating makes a driver wait for the device, and is slow.
#[derive(Default)]
pub struct Scratch {
    status: Option<Buffer>,
    rows: [[Option<Buffer>; 2]; 2],
}

fn at_least<'a>(device: &Arc<dyn Device>, held: &'a mut Option<Buffer>, size: u64) -> Result<&'a Buffer, Error> {
    let buffer = held.take().filter(|buffer| buffer.size() >= size);
    Ok(held.insert(buffer.map_or_else(|| Buffer::new(device, size), Ok)?))
}

pub struct Grid<'a> {
    device: &'a Arc<dyn Device>,
    image: Address,
    status: &'a Buffer,
    /// For the rows of the iterations, and for those of a reduction's tree.
    rows: std::slice::IterMut<'a, [Option<Buffer>; 2]>,
    count: u64,
    /// How many iterations the next launch may have.
    slice: u64,
}

struct Rows<'a> {
    values: &'a Buffer,
    flags: &'a Buffer,
    size: u64,
}

impl Rows<'_> {
    /// The addresses at which a kernel finds row `index` when it asks for `number`.
    fn arguments(&self, index: u64, number: u64) -> [Argument; 2] {
        let shift = index.wrapping_sub(number);
        [(self.values, self.size), (self.flags, 1)]
            .map(|(buffer, size)| Argument::U64(buffer.address().0.wrapping_add(shift.wrapping_mul(size))))
    }

    /// Appends the values of those of the first `count` rows that have any.
    fn download(&self, count: u64, to: &mut Vec<u8>) -> Result<(), Error> {
        let (start, size, mut flags) = (to.len(), self.size as usize, vec![0; count as usize]);
        to.try_reserve(flags.len() * size).map_err(|_| Error::Unsupported("its result is too large".into()))?;
        to.resize(start + flags.len() * size, 0);
        self.values.download(0, &mut to[start..])?;
        self.flags.download(0, &mut flags)?;
        let (mut from, mut end) = (start, start);
        for run in flags.chunk_by(|a, b| a == b) {
            let bytes = run.len() * size;
            if run[0] != 0 {
                to.copy_within(from..from + bytes, end);
                end += bytes;
            }
            from += bytes;
        }
        to.truncate(end);
        Ok(())
    }
}

/// How many iterations to launch next under a watchdog, after so many took so long.
fn next_slice(iterations: u64, time: Duration) -> u64 {
    let growth = SLICE_TIME.div_duration_f64(time).min(4.0);
    ((iterations as f64 * growth) as u64).clamp(BLOCK, LARGEST_LAUNCH)
}

impl<'a> Grid<'a> {
    pub fn new(
        device: &'a Arc<dyn Device>,
        image: Address,
        launch: &Launch,
        scratch: &'a mut Scratch,
    ) -> Result<Self, Error> {
        let cautious = ((FIRST_SLICE_WORK / launch.effort.work) as u64).clamp(BLOCK, LARGEST_LAUNCH);
        let slice = if device.facts().watchdog { cautious } else { LARGEST_LAUNCH };
        let status = at_least(device, &mut scratch.status, 8)?;
        status.upload(0, &NO_FAILURE.to_le_bytes())?;
        Ok(Self { device, image, status, rows: scratch.rows.iter_mut(), count: launch.count, slice })
    }

    fn rows(&mut self, row: &Row, count: u64) -> Result<Rows<'a>, Error> {
        let ([values, flags], size) = (self.rows.next().expect("a run takes two sets of rows"), row.size() as u64);
        Ok(Rows {
            values: at_least(self.device, values, count * size)?,
            flags: at_least(self.device, flags, count)?,
            size,
        })
    }

    pub fn run(mut self, body: Bound<'_>, fold: Option<Bound<'_>>, row: Option<&Row>) -> Result<Outcome, Error> {
        match (row, fold) {
            (None, _) => self.iterate(body, 0..self.count, &[]).map(|()| Outcome::Nothing),
            (Some(row), None) => self.collect(body, row),
            (Some(row), Some(fold)) => self.reduce(body, fold, row),
        }
    }

    fn batches(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let count = self.count;
        (0..count).step_by(BATCH as usize).map(move |first| first..count.min(first + BATCH))
    }

    fn collect(&mut self, body: Bound<'_>, row: &Row) -> Result<Outcome, Error> {
        let (rows, mut elements) = (self.rows(row, self.count.min(BATCH))?, Vec::new());
        for batch in self.batches() {
            self.iterate(body, batch.clone(), &rows.arguments(0, batch.start))?;
            rows.download(batch.end - batch.start, &mut elements)?;
        }
        Ok(Outcome::Collected(elements))
    }

    /// The first row carries the result so far from batch to batch.
    fn reduce(&mut self, body: Bound<'_>, fold: Bound<'_>, row: &Row) -> Result<Outcome, Error> {
        let capacity = 1 + self.count.min(BATCH);
        let (terms, spare) = (self.rows(row, capacity)?, self.rows(row, capacity.div_ceil(FAN_IN))?);
        terms.flags.fill(0, 1, 0)?;
        for batch in self.batches() {
            self.iterate(body, batch.clone(), &terms.arguments(1, batch.start))?;
            let (mut from, mut other, mut count) = (&terms, &spare, 1 + batch.end - batch.start);
            while count > 1 {
                let threads = count.div_ceil(FAN_IN);
                let to = if threads == 1 { &terms } else { other };
                let own = [&to.arguments(0, 0)[..], &from.arguments(0, 0), &[Argument::U64(count)]].concat();
                self.launch(fold, 0..threads, &own)?;
                (from, other, count) = (to, from, threads);
            }
        }
        let mut totals = Vec::new();
        terms.download(1, &mut totals)?;
        Ok(Outcome::Reduced((0..row.0.len()).map(|index| row.column(&totals, index).next()).collect()))
    }

    fn iterate(&mut self, body: Bound<'_>, mut numbers: Range<u64>, own: &[Argument]) -> Result<(), Error> {
        body.0.load(self.device)?;
        while !numbers.is_empty() {
            let (count, started) = (self.slice.min(numbers.end - numbers.start), Instant::now());
            self.launch(body, numbers.start..numbers.start + count, own)?;
            if self.device.facts().watchdog {
                self.slice = next_slice(count, started.elapsed());
            }
            numbers.start += count;
        }
        Ok(())
    }

    /// Runs a thread for each number, and waits to learn whether any failed.
    fn launch(&self, (module, inputs): Bound<'_>, numbers: Range<u64>, own: &[Argument]) -> Result<(), Error> {
        let fixed = [self.image.0, self.status.address().0, numbers.start, numbers.end].map(Argument::U64);
        let shape = cortado_gpu::Launch::linear((numbers.end - numbers.start).div_ceil(BLOCK) as u32, BLOCK as u32);
        self.device.launch(module.load(self.device)?, shape, &[&fixed, own, inputs].concat())?;
        let mut status = [0; 8];
        self.status.download(0, &mut status)?;
        match u64::from_le_bytes(status) {
            NO_FAILURE => Ok(()),
            iteration => Err(Error::Failed { iteration }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_shrink_at_once_and_grow_with_care() {
        assert_eq!(next_slice(80_000, SLICE_TIME * 8), 10_000);
        assert_eq!(next_slice(80_000, Duration::ZERO), 320_000);
        assert_eq!(next_slice(BLOCK, Duration::from_secs(1)), BLOCK);
    }
}

//! Running a kernel: the copies before and after, as one step that either happens or leaves the heap alone.

mod gather;
mod grid;
mod image;

use std::ops::Range;
use std::sync::Arc;

use cortado_api::{Host, Kept, Outcome};
use cortado_gpu::{Address, Argument, Device};
use cortado_graph::kernel::Launch;
use cortado_heap::ObjRef;
use gather::{Gathering, Target};
use grid::{Grid, Scratch};
use image::Image;
use parking_lot::Mutex;

use crate::Error;
use crate::compile::{DeviceKernel, Input, Module};
use crate::footprint::Source;

/// Two ranges with less than this between them are fetched in one copy.
const GAP: usize = 4096;

/// Runs kernels on one device, and remembers what they left there.
#[derive(Default)]
pub struct Launcher {
    held: Mutex<(Image, Scratch)>,
}

/// Part of the image, as the device has it after a kernel.
struct Fetched {
    start: usize,
    bytes: Vec<u8>,
}

impl Launcher {
    /// Runs all the iterations and updates the heap. The collector is free to run while the device works.
    pub fn run(
        &self,
        kernel: &DeviceKernel,
        device: &Arc<dyn Device>,
        launch: &Launch,
        host: &mut dyn Host,
    ) -> Result<Outcome, Error> {
        // Waiting here would hold up a collection that the other thread may be waiting for.
        let (image, scratch) = &mut *self.held.try_lock().ok_or(Error::Busy)?;
        let is_subtype = |class, other| host.is_subtype(class, other);
        let mut gathering = Gathering::new(&kernel.footprint, &is_subtype, &launch.extents, image);
        let mut arguments_of = |module: &Module| {
            module.inputs.iter().map(|&input| argument(input, launch, host, &mut gathering)).collect()
        };
        let (body_inputs, fold_inputs) = (arguments_of(&kernel.body), kernel.fold.as_ref().map(arguments_of));
        let mut targets = gathering.finish();
        targets.sort_unstable_by_key(|target| target.bytes.start);
        let kept = keep(&targets, host);

        let mut result = Err(Error::Busy);
        host.blocking(&mut || {
            result = image.upload(device).map_err(Error::from).and_then(|address| {
                let grid = Grid::new(device, address, launch, scratch)?;
                let fold = kernel.fold.as_ref().zip(fold_inputs.as_ref());
                let outcome = grid.run((&kernel.body, &body_inputs), fold, kernel.row.as_ref())?;
                Ok((outcome, fetch(device, address, &targets)?))
            });
        });
        match result {
            Ok((outcome, fetched)) => {
                write_back(&targets, &kept, &fetched, image, host);
                Ok(outcome)
            }
            Err(error @ Error::Failed { .. }) => {
                targets.into_iter().for_each(|target| image.spoil(target.bytes));
                Err(error)
            }
            // This also makes room on a device that is full.
            Err(error) => {
                (*image, *scratch) = Default::default();
                Err(error)
            }
        }
    }
}

fn argument(input: Input, launch: &Launch, host: &dyn Host, gathering: &mut Gathering<'_>) -> Argument {
    let word = match input.source {
        Source::Argument(index) => launch.arguments[index],
        Source::Constant(constant) => host.address_of(constant),
        Source::Statics(mirror) => mirror,
    };
    match input.variable {
        // SAFETY: the word is null or an object's address, and nothing has been collected since it was read.
        Some(variable) => Argument::U32(gathering.root(unsafe { ObjRef::from_address(word as usize) }, variable)),
        None if input.ty.is_wide() => Argument::U64(word),
        None => Argument::U32(word as u32),
    }
}

/// A handle for each target. Neighbours with the same object share one.
fn keep(targets: &[Target], host: &mut dyn Host) -> Vec<Kept> {
    let runs = targets.chunk_by(|a, b| a.object == b.object);
    runs.flat_map(|run| std::iter::repeat_n(host.keep(run[0].object as u64), run.len())).collect()
}

fn fetch(device: &Arc<dyn Device>, image: Address, targets: &[Target]) -> cortado_gpu::Result<Vec<Fetched>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for Target { bytes, .. } in targets {
        match ranges.last_mut().filter(|last| bytes.start < last.end + GAP) {
            Some(last) => last.end = last.end.max(bytes.end),
            None => ranges.push(bytes.clone()),
        }
    }
    let download = |range: Range<usize>| {
        let mut bytes = vec![0; range.len()];
        device.download(image + range.start as u64, &mut bytes).map(|()| Fetched { start: range.start, bytes })
    };
    ranges.into_iter().map(download).collect()
}

/// Stores only the cells that the kernel changed, so that other threads' stores to their neighbours survive.
fn write_back(targets: &[Target], kept: &[Kept], fetched: &[Fetched], image: &mut Image, host: &dyn Host) {
    for (target, &kept) in targets.iter().zip(kept) {
        let Fetched { start, bytes } = &fetched[fetched.partition_point(|part| part.start <= target.bytes.start) - 1];
        let now = &bytes[target.bytes.start - start..target.bytes.end - start];
        let cells = (host.address(kept) as usize + target.offset) as *mut u8;
        image.accept(target.bytes.start, now, target.cell_size, |offset, cell| {
            // SAFETY: a target is primitive cells of its object, which stays where it is until the next `blocking`.
            unsafe { cells.add(offset).copy_from_nonoverlapping(cell.as_ptr(), cell.len()) }
        });
    }
}

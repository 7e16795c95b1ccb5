//! One run of a kernel, as the values of that moment allow it.

use std::ops::Range;

use cortado_api::{LiveHeap, Refusal, VmView};
use hashbrown::HashMap;

use super::function::{Prepared, constants_of, run};
use super::interpreter::{Numbering, Objects};
use super::lanes::Lanes;
use super::lifting::{Lifted, Word};
use super::survey::{Survey, Surveyor, Touch};
use super::{Kernel, Operator, Output, dependence};
use crate::ir::{Cell, Location, OpKind, Type};
use crate::passes::{Canonicalise, HoistInvariants};

/// For estimates: the size of an object that is no array.
const OBJECT_BYTES: u64 = 32;

/// Estimates of what a launch takes.
#[derive(Clone, Copy, Default, Debug)]
pub struct Effort {
    /// The operations in one iteration.
    pub work: f64,
    /// Among how many threads of a device an iteration might be divided.
    pub breadth: u64,
    /// How many references planning has to follow.
    pub references: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

/// The only elements of an array that a launch can reach.
#[derive(Clone, Debug)]
pub struct Extent {
    pub array: u64,
    pub elements: Range<usize>,
}

/// One run of a kernel, whose iterations are independent. It is valid until the heap changes.
#[derive(Clone, Default, Debug)]
pub struct Launch {
    /// At least one.
    pub count: u64,
    /// A word for each argument of the kernel; a reference is a full address.
    pub arguments: Vec<u64>,
    /// No iteration can fail, whatever primitives it reads.
    pub cannot_fail: bool,
    /// It is known how many turns each inner loop makes at most.
    pub is_bounded: bool,
    /// `1 << lane_bits` neighbouring numbers share one iteration of the program.
    pub lane_bits: u32,
    pub effort: Effort,
    pub extents: Vec<Extent>,
}

impl Kernel {
    pub(super) fn new(
        vm: &dyn VmView,
        Prepared { mut graph, method, assumptions }: Prepared,
        (arguments, lifted): (Vec<Type>, Vec<Lifted>),
        output: Output,
        needs_proof: bool,
    ) -> Result<Self, Refusal> {
        run(&[&Canonicalise], &mut graph, vm)?;
        let (mut hoisted, copies) = graph.copy();
        run(&[&HoistInvariants], &mut hoisted, vm)?;
        let bases =
            lifted.iter().filter_map(|it| if let Word::Object(base) = it.address[0] { Some(base) } else { None });
        let constants = bases.chain(constants_of(&graph)).chain(constants_of(&hoisted)).collect();
        let surveyor = Surveyor::new(hoisted, vm);
        let lanes = Lanes::find(&surveyor, &copies).filter(|_| matches!(output, Output::Nothing));
        Ok(Self { graph, surveyor, lifted, lanes, method, needs_proof, arguments, output, assumptions, constants })
    }

    /// Whether it reaches objects other than its arguments and constants.
    pub fn follows_references(&self) -> bool {
        self.surveyor.follows_references
    }

    /// Whether a launch that fails half-way leaves no trace.
    pub fn only_reads(&self) -> bool {
        self.graph.nodes_of(OpKind::Store).next().is_none()
    }

    /// Adds the lifted arguments to the site's own.
    pub(super) fn with_lifted(&self, heap: &dyn LiveHeap, mut arguments: Vec<u64>) -> Vec<u64> {
        self.lifted.iter().for_each(|lifted| arguments.push(lifted.read(heap, &arguments)));
        arguments
    }

    /// What a launch would take, at a cost that does not grow with its objects.
    pub fn sketch(&self, heap: &dyn LiveHeap, arguments: &[u64], count: u64) -> Effort {
        self.effort(heap, &self.surveyor.survey(heap, arguments, Numbering::Sketch(count)), count).0
    }

    /// `arguments` and `count` are what the loop or the stream gave for its next run.
    pub fn plan(&self, heap: &dyn LiveHeap, arguments: &[u64], count: u64) -> Result<Launch, Refusal> {
        let mut survey = self.surveyor.survey(heap, arguments, Numbering::Iterations(count));
        let (effort, extents) = self.effort(heap, &survey, count);
        if self.needs_proof {
            let contested = self.lifted.iter().filter_map(|lifted| Touch::of_lifted(lifted, heap, arguments, count));
            survey.touches.extend(contested);
            dependence::check(&survey.touches, count)?;
        }
        let is_all_surveyed =
            !matches!(&self.output, Output::Reduce(all) if matches!(all[0].operator, Operator::Function(_)));
        let lengths = survey.lengths.iter().flat_map(|&(least, most)| [least as u64, (most - least) as u64]);
        Ok(Launch {
            count,
            arguments: arguments.iter().copied().chain([0]).chain(lengths).collect(),
            cannot_fail: survey.cannot_fail,
            is_bounded: survey.is_bounded,
            lane_bits: 0,
            effort,
            // A kernel that keeps its checks may read an element early that it turns out not to need.
            extents: if survey.cannot_fail && is_all_surveyed { extents } else { Vec::new() },
        })
    }

    fn effort(&self, heap: &dyn LiveHeap, survey: &Survey, count: u64) -> (Effort, Vec<Extent>) {
        let mut sizes = HashMap::new();
        let (mut hulls, mut are_hulls_complete) = (HashMap::<u64, Range<usize>>::new(), true);
        for Touch { access, writes, objects, index, .. } in &survey.touches {
            let is_element = access.location == Location::Element && access.cell != Cell::Compressed;
            let Some(Objects { sightings, total, .. }) = objects.as_deref() else {
                sizes.insert((*writes, 0), OBJECT_BYTES.saturating_mul(count));
                are_hulls_complete &= !is_element;
                continue;
            };
            let Some(first) = sightings.first() else { continue };
            let mut length = heap.length(first.object).map(u64::from);
            if let Some(length) = length.as_mut().filter(|_| is_element && *total == 1) {
                let [low, high] = [index.all.0, index.all.1 + 1].map(|end| end.clamp(0, (*length).into()) as usize);
                let hull = hulls.entry(first.object).or_insert(low..high);
                *hull = hull.start.min(low)..hull.end.max(high);
                *length = hull.len() as u64;
            } else {
                are_hulls_complete &= !is_element;
            }
            sizes.insert((*writes, first.object), length.map_or(OBJECT_BYTES, |length| length << access.shift) * total);
        }
        let bytes =
            |writes| sizes.iter().filter(|(key, _)| key.0 == writes).fold(0, |sum, it| it.1.saturating_add(sum));
        let collected =
            if let Output::Collect(row) = &self.output { count.saturating_mul(row.size() as u64) } else { 0 };
        let effort = Effort {
            work: survey.work,
            breadth: self.lanes.as_ref().and_then(|lanes| lanes.turns(survey)).unwrap_or(1),
            references: survey.references,
            bytes_read: bytes(false),
            bytes_written: collected.saturating_add(bytes(true)),
        };
        let hulls = hulls.into_iter().filter(|_| are_hulls_complete);
        (effort, hulls.map(|(array, elements)| Extent { array, elements }).collect())
    }
}

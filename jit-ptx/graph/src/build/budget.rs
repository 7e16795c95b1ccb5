//! What the graph's nodes are spent on, so that an inliner can give its budget to the calls that run most often,
//! although it is asked in the order of the bytecode.

use super::{Activation, Builder};

/// Code that runs this many times as often as other code is much hotter.
const MUCH: f64 = 4.0;
/// How much a node in much colder code counts. Something has to, or the graph could grow without end.
const COLD_WEIGHT: f64 = 0.25;
/// What inlining a call is expected to add.
const NODES_PER_CALL: f64 = 40.0;
/// No inliner is short of room in a graph that is smaller than this.
const ROOMY: usize = 500;

/// How many nodes have gone into code of each frequency.
#[derive(Default)]
pub(super) struct Spending {
    /// One entry for each power of two.
    by_frequency: Vec<(f64, usize)>,
    total: usize,
}

impl Activation<'_> {
    /// How often each call after the current instruction runs.
    fn later_calls(&self) -> impl Iterator<Item = f64> {
        let outline = &self.outline;
        let here = (outline.rank[self.block as usize], self.bci);
        let all = self.call_frequencies.get_or_init(|| {
            let calls = outline.calls(self.code);
            calls.map(|(block, bci)| ((outline.rank[block as usize], bci), self.call_frequency(block, bci))).collect()
        });
        all[all.partition_point(|call| call.0 <= here)..].iter().map(|call| call.1)
    }
}

impl Builder<'_> {
    /// Charges the nodes that have been added since the last time to the innermost method.
    pub(super) fn settle_spending(&mut self) {
        let (Spending { by_frequency, total }, size) = (&mut self.spending, self.graph.live_count());
        let (frequency, added) = (self.top.frequency.log2().round().exp2(), size - std::mem::replace(total, size));
        match by_frequency.iter_mut().find(|entry| entry.0 == frequency) {
            Some(entry) => entry.1 += added,
            None => by_frequency.push((frequency, added)),
        }
    }

    /// [`InlineCandidate::rival_size`](cortado_api::InlineCandidate::rival_size) for a call that runs so often.
    pub(super) fn rival_size(&mut self, frequency: f64) -> usize {
        self.settle_spending();
        if self.spending.total < ROOMY {
            return self.spending.total;
        }
        let weighed =
            |&(own, nodes): &(f64, usize)| nodes as f64 * if MUCH * own < frequency { COLD_WEIGHT } else { 1.0 };
        let spent: f64 = self.spending.by_frequency.iter().map(weighed).sum();
        let to_come = self.activations().flat_map(Activation::later_calls).filter(|&later| later > MUCH * frequency);
        (spent + NODES_PER_CALL * to_come.count() as f64) as usize
    }
}

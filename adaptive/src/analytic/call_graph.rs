//! The sampled call graph, whose weights fade so that it follows the program's phases.

use cortado_api::CallEdge;
use hashbrown::{HashMap, HashSet};

const DECAY: f64 = 1.1;
/// The share of the total weight above which an edge is hot.
const HOT_SHARE: f64 = 0.01;
/// The total starts here so that the first few samples make nothing hot.
const INITIAL_TOTAL: f64 = 300.0;
/// Lighter edges are forgotten, which bounds the graph's size.
const LEAST_WEIGHT: f64 = 0.1;
/// Past this many, the refusals are forgotten.
const MAX_REFUSALS: usize = 1 << 16;

pub(crate) struct CallGraph {
    weights: HashMap<CallEdge, f64>,
    total: f64,
    /// The calls that were not inlined only because they were not hot.
    refusals: HashSet<CallEdge>,
    batch: Vec<CallEdge>,
    batch_size: usize,
    /// How many samples whole batches have delivered.
    pub delivered: usize,
}

impl CallGraph {
    pub fn new(batch_size: usize) -> Self {
        let (weights, refusals, batch) = Default::default();
        CallGraph { weights, total: INITIAL_TOTAL, refusals, batch, batch_size, delivered: 0 }
    }

    pub fn sample(&mut self, edge: CallEdge) {
        self.batch.push(edge);
        if self.batch.len() >= self.batch_size {
            self.delivered += self.batch.len();
            self.total += self.batch.len() as f64;
            for edge in self.batch.drain(..) {
                *self.weights.entry(edge).or_default() += 1.0;
            }
        }
    }

    pub fn decay(&mut self) {
        self.total /= DECAY;
        self.weights.retain(|_, weight| {
            *weight /= DECAY;
            *weight >= LEAST_WEIGHT
        });
    }

    /// Tells an inliner whether a call is hot.
    pub fn answer(&mut self, edge: CallEdge) -> bool {
        if self.refusals.len() >= MAX_REFUSALS {
            self.refusals.clear();
        }
        let is_hot = self.is_hot(edge);
        self.refusals.extend((!is_hot).then_some(edge));
        is_hot
    }

    /// Whether an inliner was told that the call was not hot, and now it is. It says so once.
    pub fn has_turned_hot(&mut self, edge: CallEdge) -> bool {
        self.is_hot(edge) && self.refusals.remove(&edge)
    }

    fn is_hot(&self, edge: CallEdge) -> bool {
        self.weights.get(&edge).is_some_and(|weight| *weight > HOT_SHARE * self.total)
    }
}

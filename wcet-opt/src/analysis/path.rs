//! The worst-case path: which solutions are on it, and how often each runs.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Call, Solution};

impl Solution {
    /// The calls on the path, each with how often it runs and its dearest receiver.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (&Call, u64, &Arc<Solution>)> {
        self.outline.calls.iter().filter_map(|call| {
            let count = Some(self.counts[call.block as usize]).filter(|&count| count > 0)?;
            Some((call, count, self.callees.get(&call.bci)?))
        })
    }

    /// The cycles of one run of the instruction at `bci`, without those of its callee.
    pub fn cycles_at(&self, bci: u32) -> u64 {
        self.outline.cycles[bci as usize].unwrap_or_default() + self.extras.get(&bci).unwrap_or(&0)
    }

    /// This solution and all that its path calls, callers first, each with how often it is called.
    pub fn path(self: &Arc<Self>) -> Vec<(Arc<Solution>, u64)> {
        let (mut order, mut runs) = (Vec::new(), HashMap::new());
        self.postorder(&mut order, &mut runs);
        runs.insert(Arc::as_ptr(self), 1);
        let counted = order.into_iter().rev().map(|solution| {
            let calls = runs[&Arc::as_ptr(&solution)];
            solution
                .calls()
                .for_each(|(_, count, callee)| *runs.entry(Arc::as_ptr(callee)).or_default() += calls * count);
            (solution, calls)
        });
        counted.collect()
    }

    fn postorder(self: &Arc<Self>, order: &mut Vec<Arc<Solution>>, runs: &mut HashMap<*const Solution, u64>) {
        if runs.insert(Arc::as_ptr(self), 0).is_none() {
            self.calls().rev().for_each(|(.., callee)| callee.postorder(order, runs));
            order.push(self.clone());
        }
    }
}

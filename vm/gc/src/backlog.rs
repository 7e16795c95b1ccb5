//! Edges that wait until the trace gets to their part of the heap.
//!
//! Following a scattered graph edge by edge misses the cache and the TLB at every step, and makes threads fight over
//! the mark bits. Taking the edges one neighbourhood at a time does neither, and one that waits here takes two bytes.

use std::collections::VecDeque;

use cortado_heap::HEAP_START;
use cortado_heap::layout::ALIGNMENT;

use crate::claims::Claims;
use crate::work::Task;

pub const NEIGHBOURHOOD_BYTES: usize = ALIGNMENT << u16::BITS;
/// Many edges may lead to one object, so a neighbourhood's are sifted whenever there are this many.
const BATCH: usize = 2048;

#[derive(Default)]
pub struct Backlog {
    neighbourhoods: Vec<Neighbourhood>,
    /// Those that have their turn coming, longest waiting first.
    turns: VecDeque<usize>,
}

#[derive(Default)]
struct Neighbourhood {
    /// The words at which the objects start.
    words: Vec<u16>,
    /// How many of the first have been claimed. The others may turn out to be marked already.
    claimed: usize,
    /// The length at which to sift. Zero while the neighbourhood has no turn coming.
    limit: usize,
}

fn address(neighbourhood: usize, word: u16) -> usize {
    HEAP_START + neighbourhood * NEIGHBOURHOOD_BYTES + usize::from(word) * ALIGNMENT
}

impl Backlog {
    #[inline(always)]
    pub fn add<const RACING: bool>(&mut self, target: usize, claims: &mut Claims) {
        let (index, word) = ((target - HEAP_START) / NEIGHBOURHOOD_BYTES, (target / ALIGNMENT) as u16);
        match self.neighbourhoods.get_mut(index) {
            Some(Neighbourhood { words, limit, .. }) if words.len() < *limit => words.push(word),
            _ => self.make_room::<RACING>(index, claims).push(word),
        }
    }

    #[inline(never)]
    fn make_room<const RACING: bool>(&mut self, index: usize, claims: &mut Claims) -> &mut Vec<u16> {
        self.neighbourhoods.resize_with(self.neighbourhoods.len().max(index + 1), Neighbourhood::default);
        let neighbourhood = &mut self.neighbourhoods[index];
        if neighbourhood.limit == 0 {
            self.turns.push_back(index);
        }
        neighbourhood.sift::<RACING>(index, claims);
        neighbourhood.limit = neighbourhood.claimed + BATCH;
        &mut neighbourhood.words
    }

    /// Moves whole neighbourhoods to `stack` until it has `wanted` tasks, or none is left.
    #[inline(never)]
    pub fn refill<const RACING: bool>(&mut self, stack: &mut Vec<Task>, wanted: usize, claims: &mut Claims) {
        while stack.len() < wanted
            && let Some(index) = self.turns.pop_front()
        {
            let neighbourhood = &mut self.neighbourhoods[index];
            neighbourhood.sift::<RACING>(index, claims);
            stack.extend(neighbourhood.words.drain(..).rev().map(|word| Task::address(address(index, word))));
            (neighbourhood.claimed, neighbourhood.limit) = (0, 0);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }
}

impl Neighbourhood {
    /// Claims the objects that are unmarked, and drops the others.
    fn sift<const RACING: bool>(&mut self, index: usize, claims: &mut Claims) {
        for &word in self.words[self.claimed..].iter().take(256) {
            claims.prefetch(address(index, word));
        }
        for at in self.claimed..self.words.len() {
            if claims.claim::<RACING>(address(index, self.words[at])) {
                self.words[self.claimed] = self.words[at];
                self.claimed += 1;
            }
        }
        self.words.truncate(self.claimed);
    }
}

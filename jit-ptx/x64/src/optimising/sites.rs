//! The tables that tell the runtime what an optimised frame holds at each site.

use cortado_api::{Bailout, FrameState, Location, OnException, OptimisedSite, Resume, Value};
use cortado_graph::ir::{Exceptions, Graph, Type};
use hashbrown::HashMap;
use regalloc2::Allocation;

use super::lir::{Lir, SiteKind};
use super::places::Contents;
use super::registers::location;

pub struct SiteTables {
    /// By instruction. The offset of a landing pad is not yet filled in.
    pub sites: Vec<Option<Box<OptimisedSite>>>,
    /// Each distinct state, with its index.
    states: HashMap<FrameState, u32>,
    /// For each value, the last site at which it had a place, and that place.
    found: Vec<(usize, Allocation)>,
}

impl SiteTables {
    pub fn new(lir: &Lir) -> Self {
        Self {
            sites: lir.instructions.iter().map(|_| None).collect(),
            states: HashMap::new(),
            found: vec![(usize::MAX, Allocation::none()); lir.is_reference.len()],
        }
    }

    /// Describes the site of an instruction. `outlives` tells the values that are live at its end.
    pub fn add(
        &mut self,
        graph: &Graph,
        lir: &Lir,
        index: usize,
        contents: &Contents,
        outlives: impl Fn(usize) -> bool,
    ) -> Result<(), Bailout> {
        let Some(site) = &lir.instructions[index].site else { return Ok(()) };
        // Frame slots come last and so win, which lets more sites share their states.
        contents.iter().for_each(|(place, value)| self.found[value] = (index, place));
        if site.values.iter().any(|value| self.found[value.vreg()].0 != index) {
            return Err(Bailout("a value of a frame state has no location".into()));
        }
        // The state names the originals, which may be dead by now.
        site.values.iter().for_each(|it| self.found[lir.originals[it.vreg()].vreg()] = self.found[it.vreg()]);
        let place_of = |value: usize| location(self.found[value].1);
        let references: Box<[Location]> = if let SiteKind::Exit(_) = site.kind {
            site.values.iter().map(|value| value.vreg()).filter(|&it| lir.is_reference[it]).map(place_of).collect()
        } else {
            let live = contents.iter().filter(|&(_, value)| lir.is_reference[value] && outlives(value));
            live.map(|(place, _)| location(place)).collect()
        };
        let description = graph.describe_state(site.state, |node| {
            let place = place_of(lir.values[node].vreg());
            if graph.ty(node) == Type::Reference { Value::Reference(place) } else { Value::Primitive(place) }
        });
        let mut state = None;
        for frame in description.frames {
            let next = self.states.len() as u32;
            state = Some(*self.states.entry(FrameState { caller: state, ..frame }).or_insert(next));
        }
        self.sites[index] = Some(Box::new(OptimisedSite {
            references,
            state: state.ok_or_else(|| Bailout("a site has no frame state".into()))?,
            objects: description.objects.into(),
            resume: if site.kind == SiteKind::Call { Resume::AfterCall } else { Resume::Execute },
            on_exception: match site.exceptions {
                Exceptions::Unwind => OnException::Unwind,
                Exceptions::Deoptimise => OnException::Deoptimise,
                Exceptions::Catch => OnException::Pad(0),
            },
            trap: if let SiteKind::Exit(trap) = site.kind { trap } else { None },
        }));
        Ok(())
    }

    pub fn into_states(self) -> Vec<FrameState> {
        let mut states: Vec<_> = self.states.into_iter().collect();
        states.sort_unstable_by_key(|state| state.1);
        states.into_iter().map(|state| state.0).collect()
    }
}

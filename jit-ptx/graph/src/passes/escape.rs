//! Replaces an object that never escapes with its fields, and drops the locks on it.
//!
//! Each round takes the objects that are only accessed, locked, compared and named in states. That frees the objects
//! that were stored in them for the next round.

use std::rc::Rc;
use std::sync::Arc;

use cortado_api::{Bailout, ClassId, Level, VmView};
use hashbrown::HashMap;

use super::Pass;
use super::canonicalise::{apply_verdict, canonicalising};
use crate::analysis::Cfg;
use crate::fold::{Check, Verdict};
use crate::ir::{Access, Cell, Constant, Edges, Graph, Location, NodeId, Op, OpKind, Stamp, Test, fields, state};

const MAX_ROUNDS: usize = 6;
const MAX_ELEMENTS: i64 = 32;

pub struct RemoveAllocations;

impl Pass for RemoveAllocations {
    fn name(&self) -> &'static str {
        "escape"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        for _ in 0..MAX_ROUNDS {
            let allocations = graph.nodes_of(OpKind::NewInstance).chain(graph.nodes_of(OpKind::NewArray));
            let objects: Vec<Object> =
                allocations.filter_map(|node| Object::unless_it_escapes(graph, vm, node)).collect();
            if objects.is_empty() {
                break;
            }
            canonicalising(graph, vm, |graph| Replacer::run(graph, objects))?;
        }
        Ok(())
    }
}

struct Object {
    allocation: NodeId,
    class: ClassId,
    length: Option<u32>,
    /// The cells that are ever stored to.
    layout: Arc<[(u32, Cell)]>,
    stores: Vec<(NodeId, usize)>,
}

/// Where in an object a load or store is, if that is known.
fn offset_of(graph: &Graph, node: NodeId, access: Access, length: Option<u32>) -> Option<u32> {
    match (access.location, length) {
        (Location::Field { .. }, None) => Some(access.offset as u32),
        (Location::Element, Some(length)) => {
            let index = u32::try_from(graph.integer(graph.input(node, 1))?).ok().filter(|&index| index < length)?;
            Some(access.offset as u32 + (index << access.shift))
        }
        _ => None,
    }
}

impl Object {
    fn unless_it_escapes(graph: &Graph, vm: &dyn VmView, allocation: NodeId) -> Option<Self> {
        let class = graph.stamp(allocation).exact_class()?;
        let length = match graph.op(allocation) {
            Op::NewInstance { size, .. } => size.filter(|_| vm.class(class).can_virtualise).map(|_| None)?,
            _ => Some(graph.integer(graph.input(allocation, 2)).filter(|n| (0..=MAX_ELEMENTS).contains(n))? as u32),
        };
        let (mut layout, mut stores, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        for &user in graph.usages(allocation) {
            match *graph.op(user) {
                Op::Load { access } => loads.push((offset_of(graph, user, access, length)?, access.cell)),
                Op::Store { access, .. } if graph.input(user, 2) != allocation => {
                    let cell = (offset_of(graph, user, access, length)?, access.cell);
                    let known = layout.iter().position(|&other| other == cell);
                    stores.push((user, known.unwrap_or(layout.len())));
                    layout.extend(known.is_none().then_some(cell));
                }
                Op::State { .. } | Op::Fields { .. } | Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive => {}
                Op::If { condition } | Op::Guard { condition, .. } | Op::Select { condition }
                    if condition.test == Test::Equal => {}
                _ => return None,
            }
        }
        // Code that cannot run may take the object for one of another class.
        let is_consistent =
            |&(offset, cell): &(u32, Cell)| layout.iter().all(|&(at, other)| at != offset || other == cell);
        let layout = layout.iter().chain(&loads).all(is_consistent).then(|| layout.as_slice().into())?;
        Some(Self { allocation, class, length, layout, stores })
    }
}

#[derive(Clone, PartialEq)]
struct Contents {
    values: Edges,
    locks: u32,
}

/// The objects that exist at a point, ascending by their numbers.
type Heap = Vec<(usize, Rc<Contents>)>;

struct Replacer<'a> {
    graph: &'a mut Graph,
    objects: Vec<Object>,
    /// The number of the object of each allocation.
    numbers: HashMap<NodeId, usize>,
    /// The `Virtual` node of each object.
    stand_ins: Vec<NodeId>,
    /// The phis of loops, each with its object and field.
    loop_phis: HashMap<NodeId, Vec<(NodeId, usize, usize)>>,
}

fn unbalanced() -> Bailout {
    Bailout("its locking is not balanced".into())
}

fn position_in(heap: &Heap, object: usize) -> Option<usize> {
    heap.binary_search_by_key(&object, |&(number, _)| number).ok()
}

impl<'a> Replacer<'a> {
    fn run(graph: &'a mut Graph, objects: Vec<Object>) -> Result<(), Bailout> {
        let cfg = Cfg::of(graph);
        let numbers = objects.iter().enumerate().map(|(number, object)| (object.allocation, number)).collect();
        let identity = |node| if let Op::Virtual { identity } = *graph.op(node) { identity + 1 } else { 0 };
        let first = graph.nodes_of(OpKind::Virtual).map(identity).max().unwrap_or(0);
        let stand_in = |identity| graph.unique(Op::Virtual { identity }, &[], Stamp::NON_NULL);
        let stand_ins = (first..).take(objects.len()).map(stand_in).collect();
        let mut replacer = Self { graph, objects, numbers, stand_ins, loop_phis: HashMap::new() };
        let mut at_ends: Vec<Heap> = Vec::with_capacity(cfg.blocks.len());
        for (index, block) in cfg.blocks.iter().enumerate() {
            let mut heap = block.predecessors.first().map_or(Vec::new(), |&first| at_ends[first].clone());
            if block.loop_end > 0 {
                replacer.enter_loop(&cfg, index, &mut heap);
            } else if block.predecessors.len() > 1 {
                let incoming: Vec<&Heap> = block.predecessors.iter().map(|&from| &at_ends[from]).collect();
                heap = replacer.merge(block.head(), &incoming)?;
            }
            block.nodes.iter().try_for_each(|&node| replacer.visit(node, &mut heap))?;
            at_ends.push(heap);
        }
        for block in cfg.blocks.iter().filter(|block| block.loop_end > 0) {
            let entry = &at_ends[block.predecessors[0]];
            block.predecessors[1..]
                .iter()
                .try_for_each(|&latch| replacer.close_loop(block.head(), entry, &at_ends[latch]))?;
        }
        replacer.finish();
        Ok(())
    }

    fn enter_loop(&mut self, cfg: &Cfg, header: usize, heap: &mut Heap) {
        let (head, body) = (cfg.blocks[header].head(), header..cfg.blocks[header].loop_end);
        for (number, contents) in heap {
            let stores = self.objects[*number].stores.iter().filter(|(store, _)| body.contains(&cfg.block_of[*store]));
            let mut changed: Vec<usize> = stores.map(|&(_, field)| field).collect();
            changed.sort_unstable();
            changed.dedup();
            for field in changed {
                let value = &mut Rc::make_mut(contents).values[field];
                *value = self.graph.add(Op::Phi, &[head, *value], Stamp::any(self.graph.ty(*value)));
                self.loop_phis.entry(head).or_default().push((*value, *number, field));
            }
        }
    }

    fn close_loop(&mut self, head: NodeId, entry: &Heap, latch: &Heap) -> Result<(), Bailout> {
        let at_latch = |number| position_in(latch, number).map(|at| &latch[at].1).ok_or_else(unbalanced);
        for &(phi, number, field) in self.loop_phis.get(&head).into_iter().flatten() {
            self.graph.push_input(phi, at_latch(number)?.values[field]);
        }
        let is_balanced =
            |(number, contents): &(usize, Rc<Contents>)| at_latch(*number).is_ok_and(|c| c.locks == contents.locks);
        entry.iter().all(is_balanced).then_some(()).ok_or_else(unbalanced)
    }

    fn merge(&mut self, head: NodeId, incoming: &[&Heap]) -> Result<Heap, Bailout> {
        let mut heap = Heap::new();
        for (number, first) in incoming[0] {
            let versions = incoming.iter().map(|heap| position_in(heap, *number).map(|at| &heap[at].1));
            let Some(versions) = versions.collect::<Option<Vec<_>>>() else { continue };
            if versions.iter().any(|version| version.locks != first.locks) {
                return Err(unbalanced());
            }
            let mut merged = first.clone();
            for (field, &value) in first.values.iter().enumerate() {
                if versions.iter().any(|version| version.values[field] != value) {
                    let inputs: Edges = [head].into_iter().chain(versions.iter().map(|v| v.values[field])).collect();
                    Rc::make_mut(&mut merged).values[field] =
                        self.graph.add(Op::Phi, &inputs, Stamp::any(self.graph.ty(value)));
                }
            }
            heap.push((*number, merged));
        }
        Ok(heap)
    }

    fn visit(&mut self, node: NodeId, heap: &mut Heap) -> Result<(), Bailout> {
        if let Some(&number) = self.numbers.get(&node) {
            let zeros =
                self.objects[number].layout.iter().map(|(_, cell)| self.graph.add_constant(Constant::zero(cell.ty())));
            let at = heap.partition_point(|&(other, _)| other < number);
            heap.insert(at, (number, Rc::new(Contents { values: zeros.collect(), locks: 0 })));
            return Ok(());
        }
        let op = self.graph.op(node).clone();
        let subject = match op {
            Op::Load { .. } | Op::Store { .. } | Op::KeepAlive => self.graph.input(node, 0),
            Op::MonitorEnter | Op::MonitorExit => self.graph.input(node, 1),
            _ => NodeId::ABSENT,
        };
        let Some(at) = self.numbers.get(&subject).and_then(|&number| position_in(heap, number)) else {
            if op.has_state() && !heap.is_empty() {
                self.describe(node, heap);
            }
            return Ok(());
        };
        let (object, contents) = (&self.objects[heap[at].0], &mut heap[at].1);
        let field = |graph: &Graph, access| {
            let offset = offset_of(graph, node, access, object.length);
            object.layout.iter().position(|&(at, _)| Some(at) == offset)
        };
        match op {
            Op::Load { access } => {
                let value = match field(self.graph, access) {
                    Some(field) => self.graph.narrow(contents.values[field], access.cell),
                    None => self.graph.add_constant(Constant::zero(access.cell.ty())),
                };
                self.graph.replace_usages(node, value);
            }
            Op::Store { access, .. } => {
                let field = field(self.graph, access).expect("the layout has every cell that is stored to");
                Rc::make_mut(contents).values[field] = self.graph.input(node, 2);
            }
            Op::MonitorEnter => Rc::make_mut(contents).locks += 1,
            Op::MonitorExit => Rc::make_mut(contents).locks = contents.locks.checked_sub(1).ok_or_else(unbalanced)?,
            _ => {}
        }
        self.graph.remove(node);
        Ok(())
    }

    /// Gives a site a state of its own, which lists the fields of the objects that it names or that are locked.
    fn describe(&mut self, site: NodeId, heap: &Heap) {
        let old = self.graph.input(site, 0);
        let mut named: Vec<usize> =
            self.graph.state_values(old).filter_map(|v| self.numbers.get(&v).copied()).collect();
        named.extend(heap.iter().filter(|(_, contents)| contents.locks > 0).map(|&(number, _)| number));
        named.sort_unstable();
        named.dedup();
        if named.is_empty() {
            return;
        }
        let mut inputs = self.graph.inputs(old).to_vec();
        for (number, contents) in named.into_iter().filter_map(|number| Some(&heap[position_in(heap, number)?])) {
            let Object { class, length, ref layout, .. } = self.objects[*number];
            let mut described = vec![NodeId::ABSENT; fields::VALUES];
            (described[fields::OBJECT], described[fields::MORE]) = (self.stand_ins[*number], inputs[state::FIELDS]);
            described.extend_from_slice(&contents.values);
            let op = Op::Fields { class, length, locks: contents.locks, layout: layout.clone() };
            inputs[state::FIELDS] = self.graph.add(op, &described, Stamp::Void);
        }
        let new = self.graph.add(self.graph.op(old).clone(), &inputs, Stamp::Void);
        self.graph.set_input(site, 0, new);
    }

    /// No other value can be one of the objects, which decides the comparisons with them.
    fn finish(self) {
        let (graph, mut comparisons) = (self.graph, Vec::new());
        for (object, stand_in) in self.objects.iter().zip(self.stand_ins) {
            comparisons
                .extend(graph.usages(object.allocation).iter().filter(|&&user| Check::of(graph, user).is_some()));
            graph.replace(object.allocation, stand_in);
        }
        for node in comparisons {
            if let Some(check) = graph.is_live(node).then(|| Check::of(graph, node)).flatten() {
                let holds = (check.a == check.b) == check.condition.holds;
                match graph.kind(node) {
                    OpKind::Select => graph.replace(node, graph.input(node, if holds { 2 } else { 3 })),
                    _ => apply_verdict(graph, node, Verdict::Always(holds)),
                }
            }
        }
    }
}

//! Walks a kernel with the values of one launch: what it touches, whether it can fail, and how much work it is.

use std::rc::Rc;
use std::sync::Arc;

use cortado_api::{LiveHeap, VmView};
use hashbrown::HashMap;

use super::bounds::Bounds;
use super::function::place_of;
use super::interpreter::{Interpreter, Numbering, Objects, Refinements, Value};
use super::lifting::Lifted;
use crate::Schedule;
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Graph, Location, NodeId, Op, OpKind, Test, Type, UnaryOp};

/// For the estimates: the turns of a loop that does not count, and the cost of slow operations.
const GUESSED_TURNS: f64 = 16.0;
const SLOW_OPERATION: f64 = 8.0;
const TRANSCENDENTAL: f64 = 40.0;
/// Bounds on a loop's turns that are further apart say nothing.
const KNOWN_TURNS: i128 = 1 << 30;

/// A load or store of a field or an element.
pub(super) struct Touch {
    pub place: Arc<str>,
    pub access: Access,
    pub writes: bool,
    pub objects: Option<Rc<Objects>>,
    pub index: Bounds,
}

impl Touch {
    /// The load that the host does for all iterations, if a store might concern it.
    pub fn of_lifted(lifted: &Lifted, heap: &dyn LiveHeap, arguments: &[u64], count: u64) -> Option<Self> {
        let (place, [object, index]) = (lifted.contested.clone()?, lifted.address.map(|it| it.value(heap, arguments)));
        let (objects, index) = (Some(Objects::always(object, count)), Bounds::exactly((index as i32).into()));
        Some(Self { place, access: lifted.access, writes: false, objects, index })
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub touches: Vec<Touch>,
    pub cannot_fail: bool,
    pub is_bounded: bool,
    pub work: f64,
    pub references: u64,
    /// The least and the most turns of each inner loop that is known to count, by its head.
    pub turns: HashMap<NodeId, (u64, u64)>,
    /// The least and the greatest value of each of [`Surveyor::lengths`].
    pub lengths: Vec<(i128, i128)>,
}

/// What the surveys of one kernel share.
pub(super) struct Surveyor {
    pub graph: Graph,
    pub cfg: Cfg,
    /// The loads of arrays' lengths.
    pub lengths: Vec<NodeId>,
    pub follows_references: bool,
    /// The operations in each block.
    costs: Vec<f64>,
    /// The source line of each load and store.
    places: HashMap<NodeId, Arc<str>>,
    remainders: HashMap<NodeId, (NodeId, i64)>,
}

/// Finds the remainders by constants, by having the graph build each one anew.
fn remainders_in(graph: &Graph) -> HashMap<NodeId, (NodeId, i64)> {
    let (mut scratch, copies) = graph.copy();
    let remainder = |node| {
        let [dividend, _] = graph.as_binary(node, BinaryOp::Subtract).filter(|_| graph.ty(node).is_integer())?;
        let divisor = i32::try_from(graph.stamp(node).range().1 + 1).ok().filter(|&divisor| divisor > 1)?;
        let constant = scratch.long(divisor.into());
        (scratch.divide_by_constant(copies[&dividend], constant, true)? == copies[&node])
            .then_some((node, (dividend, divisor.into())))
    };
    graph.nodes_of(OpKind::Binary).filter_map(remainder).collect()
}

impl Surveyor {
    pub fn new(graph: Graph, vm: &dyn VmView) -> Self {
        let cost = |&node: &NodeId| match graph.op(node) {
            Op::Transcendental { .. } => TRANSCENDENTAL,
            Op::Divide { .. } | Op::Unary { op: UnaryOp::SquareRoot } => SLOW_OPERATION,
            Op::Binary { op: BinaryOp::Divide | BinaryOp::Remainder } => SLOW_OPERATION,
            Op::If { .. } | Op::Load { .. } | Op::Store { .. } => 1.0,
            op => f64::from(!op.is_fixed()),
        };
        let costs = Schedule::of(&graph).blocks.iter().map(|block| block.nodes.iter().map(cost).sum()).collect();
        let accesses = graph.nodes_of(OpKind::Load).chain(graph.nodes_of(OpKind::Store));
        let places = accesses.map(|node| (node, place_of(&graph, vm, node).into())).collect();
        let loads = |wanted: fn(Access) -> bool| {
            let is_wanted = |&node: &NodeId| matches!(*graph.op(node), Op::Load { access } if wanted(access));
            graph.nodes_of(OpKind::Load).filter(is_wanted).collect::<Vec<_>>()
        };
        let lengths = loads(|access| access.location == Location::Length);
        let follows_references = !loads(|access| access.cell == Cell::Compressed).is_empty();
        Self {
            cfg: Cfg::of(&graph),
            remainders: remainders_in(&graph),
            graph,
            lengths,
            follows_references,
            costs,
            places,
        }
    }

    fn walk<'a>(&'a self, heap: &'a dyn LiveHeap, arguments: &'a [u64], numbering: Numbering) -> Walk<'a> {
        let values = Interpreter::new((&self.graph, &self.remainders), heap, arguments, numbering);
        Walk { surveyor: self, values, numbering, survey: Survey { cannot_fail: true, ..Survey::default() } }
    }

    /// How many turns, of at most `most`, a loop's kernel makes before the test that ends its first block stops it.
    pub fn count(&self, heap: &dyn LiveHeap, arguments: &[u64], most: u64) -> Option<u64> {
        let (graph, block) = (&self.graph, &self.cfg.blocks[0]);
        let check = Check::of(graph, block.last()).filter(|check| graph.ty(check.a).is_integer())?;
        let check = check.is(graph.kind(graph.next(graph.next(block.last()))) != OpKind::Unwind);
        // How far the second operand is ahead in turn zero, and what each turn adds; unless either wraps.
        let lead = |count| {
            let mut walk = self.walk(heap, arguments, Numbering::Iterations(count));
            block.nodes.iter().for_each(|&node| walk.execute(node));
            let [a, b] =
                [check.a, check.b].map(|node| Some(walk.values.bounds(node)).filter(|it| it.rest.0 == it.rest.1));
            Some((b?.rest.0 - a?.rest.0, b?.stride - a?.stride))
        };
        let (ahead, gain) = lead(2)?;
        let (distance, step) = match (check.condition.test, check.condition.holds) {
            (Test::Less, true) => (ahead, -gain),
            (Test::Less, false) => (1 - ahead, gain),
            (Test::Equal, false) if gain != 0 && ahead % gain == 0 && ahead * gain <= 0 => (ahead.abs(), gain.abs()),
            _ => return None,
        };
        let count = (step > 0).then(|| ((distance + step - 1) / step).clamp(0, most.into()) as u64)?;
        (count < 2 || lead(count)? == (ahead, gain)).then_some(count)
    }

    pub fn survey(&self, heap: &dyn LiveHeap, arguments: &[u64], numbering: Numbering) -> Survey {
        let (mut walk, cfg) = (self.walk(heap, arguments, numbering), &self.cfg);
        // What holds at the end of each block, unless no iteration gets there.
        let mut ends: Vec<Option<Refinements>> = Vec::with_capacity(cfg.blocks.len());
        for (index, block) in cfg.blocks.iter().enumerate() {
            walk.values.enter(ends.get(cfg.dominators.parent(index)).cloned().flatten().unwrap_or_default());
            let has_way_in =
                index == 0 || block.predecessors.iter().any(|&from| ends.get(from).is_some_and(Option::is_some));
            let is_reached = has_way_in && walk.begin(index, &ends);
            // Optimising may move a load that the check of an argument protects, so that must hold wherever it is.
            let matters = |&&node: &&NodeId| is_reached || self.guards_argument(node);
            block.nodes.iter().filter(matters).for_each(|&node| walk.execute(node));
            ends.push(is_reached.then(|| walk.values.enter(Vec::new())));
        }
        let length = |&load: &NodeId| match &walk.values.fixed[load] {
            Some(Value::Integer(bounds)) => bounds.all,
            _ => (0, i32::MAX.into()),
        };
        let mut survey = Survey { lengths: self.lengths.iter().map(length).collect(), is_bounded: true, ..walk.survey };
        // For each header, how often its loop's body runs in one iteration.
        let mut runs = vec![1.0; cfg.blocks.len()];
        for (index, block) in cfg.blocks.iter().enumerate().filter(|&(index, _)| ends[index].is_some()) {
            if block.loop_end > 0 {
                let turns = survey.turns.get(&block.head()).map(|&(least, most)| (least + most) as f64 / 2.0);
                survey.is_bounded &= turns.is_some();
                let entries = cfg.blocks[block.predecessors[0]].in_loop.map_or(1.0, |outer| runs[outer]);
                runs[index] = entries * turns.unwrap_or(GUESSED_TURNS).max(1.0);
            }
            survey.work += self.costs[index] * block.in_loop.map_or(1.0, |header| runs[header]);
        }
        survey
    }

    /// Whether a node is a guard that looks at a reference which is the same in all iterations.
    pub fn guards_argument(&self, node: NodeId) -> bool {
        let is_argument = |node| matches!(self.graph.kind(node), OpKind::Parameter | OpKind::Constant);
        self.graph.kind(node) == OpKind::Guard
            && Check::of(&self.graph, node)
                .is_some_and(|check| self.graph.stamp(check.a).is_reference() && is_argument(check.a))
    }
}

/// The integer of which a node is the square, perhaps as a `Long`.
fn root_of_square(graph: &Graph, node: NodeId) -> Option<NodeId> {
    let [root, _] = graph.as_binary(node, BinaryOp::Multiply).filter(|[a, b]| a == b)?;
    let is_widened = *graph.op(root) == Op::Unary { op: UnaryOp::Convert { to: Type::Long } };
    Some(if is_widened { graph.input(root, 0) } else { root })
}

struct Walk<'a> {
    surveyor: &'a Surveyor,
    values: Interpreter<'a>,
    numbering: Numbering,
    survey: Survey,
}

impl Walk<'_> {
    /// Takes in what the way into a block says, and tells whether that way is open.
    fn begin(&mut self, index: usize, ends: &[Option<Refinements>]) -> bool {
        let Surveyor { graph, cfg, .. } = self.surveyor;
        let (block, head) = (&cfg.blocks[index], cfg.blocks[index].head());
        if let Some(branch) = graph.predecessor(head)
            && let Some(check) = Check::of(graph, branch).map(|check| check.is(graph.next(branch) == head))
        {
            if self.values.holds(check.negated()) {
                return false;
            }
            self.values.assume(check);
            if let Some(header) = block.in_loop.filter(|&header| cfg.runs_every_turn(index, header)) {
                check.orderings().for_each(|ordering| _ = self.count_turns(cfg.blocks[header].head(), ordering));
            }
        } else if graph.kind(head) == OpKind::Merge {
            for phi in graph.phis(head) {
                let ways = graph.inputs(phi)[1..].iter().zip(&block.predecessors);
                let values = ways.filter_map(|(&value, &from)| Some(self.values.chosen(value, ends[from].as_ref()?)));
                self.values.fixed[phi] = values.reduce(Value::union);
            }
        }
        true
    }

    /// What each turn of the loop at `head` adds to one of its phis, if that is always the same.
    fn step(&mut self, phi: NodeId, head: NodeId) -> Option<i128> {
        let graph = &self.surveyor.graph;
        let is_own = graph.kind(phi) == OpKind::Phi && graph.input(phi, 0) == head && graph.ty(phi).is_integer();
        let next = is_own.then(|| &graph.inputs(phi)[2..]).filter(|next| next.iter().all(|&other| other == next[0]))?;
        match graph.as_binary(*next.first()?, BinaryOp::Add)? {
            [from, step] | [step, from] if from == phi => {
                self.values.bounds(step).constant().filter(|it| it.abs() < 1 << 31)
            }
            _ => None,
        }
    }

    /// Bounds the counters of a loop where a comparison, which every turn must pass, holds.
    fn count_turns(
        &mut self,
        head: NodeId,
        (tested, limit, direction, reach): (NodeId, NodeId, i64, i64),
    ) -> Option<()> {
        let graph = &self.surveyor.graph;
        let phi = root_of_square(graph, tested).unwrap_or(tested);
        let step = self.step(phi, head).filter(|step| step.signum() == direction.into())?;
        let (first, mut last) =
            (self.values.bounds(graph.input(phi, 1)), self.values.bounds(limit).plus(Bounds::exactly(reach.into())));
        if phi != tested {
            last = Bounds::within((last.all.0.max(0).isqrt(), last.all.1.max(0).isqrt()));
            let furthest = first.all.1.max(last.all.1 + step);
            Bounds::exactly(furthest * furthest)
                .fitting(graph.stamp(tested))
                .filter(|_| step > 0 && first.all.0 >= 0)?;
        }
        last.plus(Bounds::exactly(step)).fitting(graph.stamp(phi))?;
        let own = first.counting_to(last, step).fitting(graph.stamp(phi))?;
        self.values.refine([(phi, Value::Integer(own))]);

        let distance = last.plus(first.times(-1)).times(direction.into()).all;
        let [least, most] = [distance.0, distance.1].map(|distance| (distance.div_euclid(step.abs()) + 1).max(0));
        let turn = match self.numbering {
            _ if most - least >= KNOWN_TURNS || most >= 1 << 31 => return None,
            Numbering::Turns { head: numbered, turns, .. } if numbered == head => {
                // Lanes overshoot by less than twice the turns.
                first.plus(Bounds::exactly(3 * most * step)).fitting(graph.stamp(phi))?;
                Bounds::iteration_number(turns)
            }
            _ => Bounds::within((0, most.max(1) - 1)),
        };
        self.survey.turns.insert(head, (least as u64, most as u64));
        for counter in graph.phis(head).into_iter().filter(|&other| other != phi || turn.stride != 0) {
            let moved =
                self.step(counter, head).map(|step| self.values.bounds(graph.input(counter, 1)).plus(turn.times(step)));
            let moved = moved.and_then(|moved| moved.fitting(graph.stamp(counter)));
            self.values.refine(moved.map(|moved| (counter, Value::Integer(moved))));
        }
        Some(())
    }

    fn execute(&mut self, node: NodeId) {
        let (graph, values) = (&self.surveyor.graph, &mut self.values);
        match *graph.op(node) {
            Op::Guard { .. } if self.survey.cannot_fail => {
                self.survey.cannot_fail = Check::of(graph, node).is_some_and(|check| values.holds(check));
            }
            Op::Deoptimise { .. } => self.survey.cannot_fail = false,
            Op::Divide { .. } => {
                let [a, b] = graph.operands(node).map(|operand| values.bounds(operand));
                values.fixed[node] = Some(Value::Integer(Bounds::of_division(graph, node, a, b)));
            }
            Op::Load { access } | Op::Store { access, .. } => {
                let [base, index] = graph.operands(node);
                let (objects, writes) = (values.objects(base), graph.kind(node) == OpKind::Store);
                let index = index.present().map_or(Bounds::exactly(0), |index| values.bounds(index));
                values.fixed[node] = objects.as_ref().filter(|_| !writes).and_then(|it| values.load(access, it, index));
                self.survey.references += objects.as_ref().map_or(0, |objects| objects.total.saturating_sub(1));
                if access.location != Location::Length {
                    let place = Arc::clone(&self.surveyor.places[&node]);
                    self.survey.touches.push(Touch { place, access, writes, objects, index });
                }
            }
            _ => {}
        }
    }
}

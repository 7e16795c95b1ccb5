//! Asks the inliner about a call, and parses the callee in its place.

use std::rc::Rc;

use cortado_api::{ClassId, InlineCandidate, InlineDecision, MethodRef, Topic};
use cortado_classfile::{Kind, descriptor};

use super::calls::{Invoke, Returns};
use super::{Activation, Builder, MAX_NODES, Outline, Path, carry_on};
use crate::ir::{Constant, NodeId, OpKind, Stamp, Type};
use crate::{method_name, source_line};

/// Whatever the inliner says, so that the builder's own stack stays small.
const MAX_DEPTH: usize = 64;

const BOXES: [&str; 6] = [
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Short",
    "java/lang/Character",
    "java/lang/Byte",
    "java/lang/Boolean",
];

impl Builder<'_> {
    /// The callee's outline, if it is to be inlined.
    pub(super) fn outline_to_inline(&mut self, callee: MethodRef, invoke: Invoke<'_>) -> Option<Rc<Outline>> {
        let decision = self.decide_inlining(callee, invoke);
        self.compilation.diagnostics.explain(Topic::Inline, || {
            let (verb, reason) = decision.as_ref().map_or_else(|&reason| ("calls", reason), |yes| ("inlines", yes.1));
            let place = source_line(self.vm, self.top.method, self.top.bci);
            let (root, indent) = (&self.compilation.name, "  ".repeat(self.callers.len()));
            format!("{root}: {indent}{place} {verb} {}: {reason}", method_name(self.vm, callee))
        });
        decision.ok().map(|(outline, _)| outline)
    }

    fn decide_inlining(
        &mut self,
        callee: MethodRef,
        invoke: Invoke<'_>,
    ) -> Result<(Rc<Outline>, &'static str), &'static str> {
        let info = self.vm.method(callee);
        info.code.ok_or("it has no bytecode")?;
        if self.callers.len() >= MAX_DEPTH || self.graph.ids_issued() > MAX_NODES / 2 {
            return Err("the compiler's limits are reached");
        }
        let rival_size = self.rival_size(invoke.frequency);
        let callers: Vec<_> = self.activations().map(|frame| (frame.method, frame.bci)).collect();
        let is_known = |&&node: &&NodeId| {
            matches!(self.graph.kind(node), OpKind::Constant | OpKind::NewInstance | OpKind::NewArray)
        };
        let candidate = InlineCandidate {
            level: self.compilation.request.level,
            callers: &callers,
            callee,
            frequency: invoke.frequency,
            known_arguments: invoke.arguments.iter().filter(is_known).count(),
            graph_size: self.graph.live_count(),
            rival_size,
        };
        let reason = match self.compilation.inliner.decide(self.vm, &candidate) {
            InlineDecision::Inline(reason) => reason,
            InlineDecision::Call(reason) => return Err(reason),
        };
        if !self.outlines.contains_key(&callee) {
            self.outlines.insert(callee, Rc::new(Outline::of(&info)?));
        }
        let outline = self.outlines[&callee].clone();
        let mut headers = outline.flow.blocks().iter().filter(|block| block.is_loop_header);
        if self.kernel.is_none()
            && headers.any(|header| self.vm.offload_gate(callee, header.start).is_some_and(|gate| gate.has_moved))
        {
            return Err("one of its loops runs as a kernel");
        }
        Ok((outline, reason))
    }

    pub(super) fn inline(&mut self, method: MethodRef, outline: Rc<Outline>, invoke: Invoke<'_>) -> Returns {
        let mut callee = Activation::new(self.vm, method, outline, invoke.frequency);
        callee.caller = self.state_at(self.top.bci, true);
        callee.call_position = self.graph.position_of(callee.caller);
        self.bytecode_bytes += callee.code.bytes.len();
        let slots = std::mem::take(&mut self.path.slots);
        self.callers.push(std::mem::replace(&mut self.top, callee));
        self.bind_arguments(invoke.arguments);
        self.refine_arguments(invoke.arguments);
        self.parse_from_start(invoke.arguments)?;
        self.settle_spending();
        let caller = self.callers.pop().expect("the caller was just pushed");
        let Activation { throws, mut returns, info, .. } = std::mem::replace(&mut self.top, caller);
        self.set_position();
        if carry_on(self.join(throws))?.is_some() {
            let exception = std::mem::replace(&mut self.path.slots, slots.clone())[0];
            carry_on(self.throw(exception))?;
        }
        if info.intrinsic_candidate && info.name == "valueOf" && BOXES.contains(&info.class_name) {
            self.join(returns)?;
            self.remember_boxed(info.class, invoke.arguments[0]);
            returns = vec![self.take_path()];
        }
        Ok(returns.into_iter().map(|path| self.back_in_caller(path, &slots, invoke)).collect())
    }

    /// A value that came through a loop or from the interpreter has lost its class, which the callee's types restore.
    fn refine_arguments(&mut self, arguments: &[NodeId]) {
        let (info, receivers) = (self.top.info, usize::from(!self.top.is_static()));
        if receivers == 1 {
            self.refine(arguments[0], self.verified_stamp(Some(info.class)));
        }
        for (parameter, &argument) in descriptor::parameters(info.descriptor).zip(&arguments[receivers..]) {
            if parameter.starts_with('[') && self.stamp(argument).class().is_none() {
                self.refine(argument, self.verified_stamp(self.vm.class_of_descriptor(self.top.method, parameter)));
            }
        }
    }

    /// Whether a box is new or cached, it holds the value that it was asked for. So unboxing needs no box.
    fn remember_boxed(&mut self, class: ClassId, value: NodeId) {
        if let Some(field) = self.find_field(class, "value") {
            let (boxed, value) = (self.path.slots[0], self.narrow(value, field.kind));
            self.refine(boxed, Stamp::exactly(class));
            self.remember_field(&field, boxed, value);
        }
    }

    fn back_in_caller(&mut self, path: Path, slots: &[NodeId], invoke: Invoke<'_>) -> Path {
        self.path = path;
        let result = self.path.slots.pop();
        self.path.slots.extend_from_slice(slots);
        // Through a linker, the instruction and the callee need not agree on whether there is a result.
        if Kind::of(invoke.result) != Kind::Void {
            let zero = Constant::zero(Type::of(Kind::of(invoke.result)));
            let result = result.unwrap_or_else(|| self.graph.add_constant(zero));
            self.push(result);
        }
        self.take_path()
    }
}

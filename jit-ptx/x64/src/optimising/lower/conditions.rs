//! Branches, guards and selections, each fused with its comparison.

use std::sync::Arc;

use cortado_api::abi::Stub;
use cortado_api::{ClassId, SubtypeTest, Trap};
use cortado_graph::ir::{self, BinaryOp, Cell, NodeId, Null, Op, Test, Type};

use super::Lowering;
use crate::asm::*;
use crate::masm::{MacroAssembler, OutOfLine, SCRATCH};
use crate::optimising::lir::{Context, Input, SiteKind, Slot};

/// Code that sets the flags.
enum Comparison {
    Integers {
        wide: bool,
        left: Input,
        right: Input,
    },
    CommonBits {
        wide: bool,
        left: Input,
        right: Input,
    },
    Floats {
        double: bool,
        left: Slot,
        right: Input,
        for_equality: bool,
    },
    /// `null` is whether null passes, if there can be one.
    Instance {
        object: Slot,
        class: ClassId,
        how: SubtypeTest,
        null: Option<bool>,
        temporary: Option<Slot>,
    },
    Subtype {
        class: Input,
        other: Input,
        temporary: Slot,
    },
}

struct Question {
    comparison: Comparison,
    /// The flags that mean yes.
    yes: Condition,
}

impl Question {
    /// Sets the flags. Given labels for yes and no, it may jump to one instead.
    fn ask(self, masm: &mut MacroAssembler, at: &Context, shortcuts: Option<[Label; 2]>) -> Condition {
        let answer = |equal: bool| shortcuts.map(|labels| labels[usize::from(equal != (self.yes == Condition::Equal))]);
        match self.comparison {
            Comparison::Integers { wide, left, right } => masm.cmp(wide, at.rm(left), at.source(right)),
            Comparison::CommonBits { wide, left, right } => masm.test(wide, at.rm(left), at.source(right)),
            Comparison::Floats { double, left, right, for_equality } => {
                masm.compare_floats(double, at.xmm(left), at.rm(right));
                match answer(false) {
                    _ if !for_equality => {}
                    Some(unequal) => masm.jump_if(Condition::Unordered, unequal),
                    None => masm.rarely(Condition::Unordered, |masm| masm.cmp(true, RSP, 0)),
                }
            }
            Comparison::Instance { object, class, how, null, temporary } => {
                let (object, done) = (at.reg(object), masm.label());
                if let Some(passes) = null {
                    // Null is equal to zero, and below one.
                    masm.cmp(true, object, i32::from(!passes));
                    let is_null = if passes { Condition::Equal } else { Condition::Below };
                    masm.jump_if(is_null, answer(passes).unwrap_or(done));
                }
                masm.load_class(SCRATCH, object);
                masm.test_subtype(class, how, temporary.map_or(SCRATCH, |slot| at.reg(slot)));
                masm.bind(done);
            }
            Comparison::Subtype { class, other, temporary } => {
                masm.mov_source(false, SCRATCH, at.source(class));
                masm.mov_source(false, at.reg(temporary), at.source(other));
                masm.test_variable_subtype(at.reg(temporary));
            }
        }
        self.yes
    }
}

impl Lowering<'_> {
    fn question(&mut self, condition: ir::Condition, a: NodeId, b: NodeId) -> Question {
        let (comparison, yes) = match condition.test {
            Test::InstanceOf { how, null } => {
                self.lir.needs_frame |= how == SubtypeTest::General;
                let class = ClassId(self.immediate(b).expect("a type test names a constant class") as u32);
                let null = (null != Null::Impossible).then_some(null == Null::Passes);
                let temporary = (how == SubtypeTest::Interface).then(|| self.temporary());
                (Comparison::Instance { object: self.reg(a), class, how, null, temporary }, Condition::Equal)
            }
            Test::Subtype => {
                self.lir.needs_frame = true;
                let (class, other) = (self.source(a), self.source(b));
                (Comparison::Subtype { class, other, temporary: self.temporary() }, Condition::Equal)
            }
            test if matches!(self.graph.ty(a), Type::Float | Type::Double) => {
                // NaN reads as below, so the tests for order are turned round.
                let (left, right, yes) = match test {
                    Test::Equal => (a, b, Condition::Equal),
                    Test::Less => (b, a, Condition::Above),
                    _ => (b, a, Condition::AboveOrEqual),
                };
                let (double, left, right) = (self.is_wide(a), self.reg(left), self.rm(right));
                (Comparison::Floats { double, left, right, for_equality: test == Test::Equal }, yes)
            }
            Test::Equal => self.compare_integers(a, b, Condition::Equal),
            Test::Less => self.compare_integers(a, b, Condition::Less),
            Test::LessOrEqual => self.compare_integers(a, b, Condition::LessOrEqual),
            Test::Below => self.compare_integers(a, b, Condition::Below),
        };
        Question { comparison, yes: if condition.holds { yes } else { yes.negated() } }
    }

    fn compare_integers(&mut self, a: NodeId, b: NodeId, yes: Condition) -> (Comparison, Condition) {
        let fits_right = |node| match self.graph.constant(node) {
            Some(_) => 2,
            None => u8::from(self.foldable(node).is_some()),
        };
        let (a, b, yes) = if fits_right(a) > fits_right(b) { (b, a, yes.mirrored()) } else { (a, b, yes) };
        let wide = self.is_wide(a);
        let Some(immediate) = self.immediate(b).filter(|_| self.graph.constant(a).is_none()) else {
            return (Comparison::Integers { wide, left: Input::Slot(self.reg(a)), right: self.source(b) }, yes);
        };
        let right = Input::Known(immediate.into());
        let comparison = if let Some(access) = self.foldable(a).filter(|access| access.cell == Cell::Compressed) {
            Comparison::Integers { wide: false, left: Input::Memory(self.address(a, access)), right }
        } else if let Some([value, mask]) = self.only_use_of(a, BinaryOp::And).filter(|_| immediate == 0) {
            Comparison::CommonBits { wide, left: Input::Slot(self.reg(value)), right: self.reg_or_immediate(mask) }
        } else {
            Comparison::Integers { wide, left: self.rm(a), right }
        };
        (comparison, yes)
    }

    pub(super) fn branch(&mut self, node: NodeId, condition: ir::Condition) {
        let [a, b] = self.graph.operands(node);
        let first = self.graph.op(self.graph.successors(node)[0]);
        let first_is_likelier = matches!(first, Op::Begin { probability } if probability.value() >= 0.5);
        let question = self.question(condition, a, b);
        self.check(move |masm, at| {
            let yes = question.ask(masm, at, Some([at.successors[0], at.successors[1]]));
            at.branch(masm, yes, first_is_likelier);
        });
    }

    pub(super) fn guard(&mut self, node: NodeId, condition: ir::Condition, trap: Option<Trap>) {
        let ([_, a, b], mut condition, mut faults) = (self.graph.operands(node), condition, self.checks_null(node));
        if let Test::InstanceOf { null: null @ Null::Fails, .. } = &mut condition.test
            && self.masm.may_fault
            && condition.holds
            && trap.is_some()
        {
            (*null, faults) = (Null::Impossible, true);
        }
        let question = self.question(condition, a, b);
        self.site(node, SiteKind::Exit(trap));
        self.check(move |masm, at| {
            let (passed, failed) = (masm.label(), masm.cold(|masm| at.site(masm.call_stub(Stub::Interpret, &[]))));
            let ask = |masm: &mut MacroAssembler| question.ask(masm, at, Some([passed, failed]));
            let yes = if faults { masm.faulting_to(failed, ask) } else { ask(masm) };
            masm.jump_if(yes.negated(), failed);
            masm.bind(passed);
        });
    }

    pub(super) fn select(&mut self, node: NodeId, condition: ir::Condition) {
        let [a, b, x, y] = self.graph.operands(node);
        // The second choice is overwritten, so it had better be a constant or the last round's value.
        let is_carried = |choice| *self.graph.op(choice) == Op::Phi && self.graph.inputs(choice).contains(&node);
        let exchange = match (self.immediate(x), self.immediate(y)) {
            (Some(x), Some(_)) => x == 0,
            (Some(_), None) => true,
            _ => is_carried(x),
        };
        let (condition, x, y) = if exchange { (condition.negated(), y, x) } else { (condition, x, y) };
        let question = self.question(condition, a, b);
        if (self.immediate(x), self.immediate(y)) == (Some(1), Some(0)) {
            let result = self.result(node);
            return self.pure(move |masm, at| {
                let yes = question.ask(masm, at, None);
                masm.set(yes, at.reg(result));
            });
        }
        let (wide, x, result) = (self.is_wide(node), self.lasting(x), self.result_over(node, y));
        self.pure(move |masm, at| {
            let yes = question.ask(masm, at, None);
            masm.cmov(yes, wide, at.reg(result), at.reg(x));
        });
    }

    pub(super) fn switch(&mut self, node: NodeId, table: Arc<[u32]>) {
        let (key, temporary) = (self.reg(self.graph.input(node, 0)), self.temporary());
        self.check(move |masm, at| {
            let default = at.successors[0];
            let cases = (0..).zip(table.iter().map(|&successor| at.successors[successor as usize]));
            let cases: Vec<_> = cases.filter(|&(_, target)| target != default).collect();
            masm.switch(at.reg(key), &cases, default, at.reg(temporary));
        });
    }
}

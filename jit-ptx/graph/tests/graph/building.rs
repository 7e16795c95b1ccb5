//! From bytecode through all passes.

use cortado_api::{Bailout, CompileRequest, Diagnostics, Level, TrapReason, VmView};
use cortado_classfile::op::*;
use cortado_graph::ir::{Graph, OpKind};
use cortado_graph::{Optimised, Optimiser, Pass, ProfileInliner};

use crate::count;
use crate::vm::{METHOD, Vm};

/// `for (; i < n; i++) sum += array[i]; return sum;` with the locals `array, n, i, sum`.
#[rustfmt::skip]
const SUM: [u8; 19] = [
    ILOAD_2, ILOAD_1, IF_ICMPGE, 0, 15,
    ILOAD_3, ALOAD_0, ILOAD_2, IALOAD, IADD, ISTORE_3, IINC, 2, 1, GOTO, 255, 242,
    ILOAD_3, IRETURN,
];

/// `for (; i < n; i++) for (j = 0; j < i; j++) n--; return n;` with the locals `n, i, j`.
#[rustfmt::skip]
const NESTED: [u8; 29] = [
    ILOAD_1, ILOAD_0, IF_ICMPGE, 0, 25, ICONST_0, ISTORE_2,
    ILOAD_2, ILOAD_1, IF_ICMPGE, 0, 12, IINC, 0, 255, IINC, 2, 1, GOTO, 255, 245,
    IINC, 1, 1, GOTO, 255, 232,
    ILOAD_0, IRETURN,
];

fn optimiser() -> Optimiser {
    Optimiser::new(Box::new(ProfileInliner), Level::O2)
}

fn try_compile(optimiser: &Optimiser, vm: &Vm, level: Level, loop_entry: Option<u32>) -> Result<Optimised, Bailout> {
    optimiser.optimise(vm, CompileRequest { method: METHOD, level, loop_entry }, &Diagnostics::default())
}

fn counts<const N: usize>(vm: &Vm, level: Level, in_loops: bool, words: [&str; N]) -> [usize; N] {
    let graph = try_compile(&optimiser(), vm, level, None).unwrap().graph;
    words.map(|words| count(&graph, words, in_loops))
}

#[test]
fn a_counted_loop_loses_its_checks_and_its_poll_at_the_highest_level() {
    let vm = Vm::new("([IIII)I", &SUM);
    assert_eq!(counts(&vm, Level::O1, true, ["Guard", "Poll", "Load"]), [2, 1, 2]);
    assert_eq!(counts(&vm, Level::O2, true, ["Guard", "Poll", "Load"]), [0, 0, 1]);
}

#[test]
fn a_sum_that_turns_often_is_vectorised() {
    let vm = Vm::new("([IIII)I", &SUM);
    vm.record(2, &[10, 1000]);
    assert_eq!(counts(&vm, Level::O2, false, ["VectorLoop", "Reduced", "Loop"]), [1, 1, 1]);
}

#[test]
fn a_loop_whose_hoisted_check_failed_is_peeled_and_keeps_its_range_check() {
    let mut vm = Vm::new("([IIII)I", &SUM);
    vm.traps.push((0, TrapReason::LoopPredicate));
    assert_eq!(counts(&vm, Level::O2, true, ["Guard", "RangeCheck"]), [1, 1]);
    assert_eq!(counts(&vm, Level::O2, false, ["NullCheck", "LoopPredicate"]), [1, 0]);
}

#[test]
fn a_check_that_has_failed_throws() {
    let mut vm = Vm::new("([IIII)I", &SUM);
    vm.traps.push((8, TrapReason::RangeCheck));
    assert_eq!(counts(&vm, Level::O2, false, ["RangeCheck", "NewException ArrayIndex", "= Unwind"]), [0, 1, 1]);
}

#[test]
fn an_exception_that_its_handler_ignores_is_not_made() {
    let mut vm = Vm::new("(I)I", &[ICONST_1, ILOAD_0, IDIV, IRETURN, POP, ICONST_0, IRETURN]).catching(0..4, 4);
    vm.traps.push((2, TrapReason::DivisionByZero));
    assert_eq!(counts(&vm, Level::O2, false, ["NewException", "Guard", "Return"]), [0, 0, 2]);
}

#[test]
fn a_path_takes_the_branch_that_it_has_decided() {
    // `boolean b = x != 0 && y != 0; if (b) return x; return y;`
    #[rustfmt::skip]
    let vm = Vm::new("(II)I", &[
        ILOAD_0, IFEQ, 0, 11, ILOAD_1, IFEQ, 0, 7, ICONST_1, GOTO, 0, 4, ICONST_0, ISTORE_2,
        ILOAD_2, IFEQ, 0, 5, ILOAD_0, IRETURN, ILOAD_1, IRETURN,
    ]);
    assert_eq!(counts(&vm, Level::O2, false, ["= If", "Select", "Phi"]), [2, 0, 0]);
}

#[test]
fn a_search_is_vectorised() {
    // `for (; i < n; i++) if (array[i] == 0) break; return i;`
    #[rustfmt::skip]
    let vm = Vm::new("([III)I", &[
        ILOAD_2, ILOAD_1, IF_ICMPGE, 0, 15, ALOAD_0, ILOAD_2, IALOAD, IFEQ, 0, 9, IINC, 2, 1, GOTO, 255, 242,
        ILOAD_2, IRETURN,
    ]);
    vm.record(2, &[10, 1000]);
    vm.record(8, &[10, 990]);
    assert_eq!(counts(&vm, Level::O2, false, ["VectorLoop", "Exit"]), [1, 1]);
}

#[test]
fn a_branch_never_taken_is_dropped_until_it_is_taken() {
    let mut vm = Vm::new("(I)I", &[ILOAD_0, IFEQ, 0, 5, ILOAD_0, IRETURN, ICONST_1, IRETURN]);
    assert_eq!(counts(&vm, Level::O2, false, ["Return"]), [2]);
    vm.record(1, &[0, 1000]);
    assert_eq!(counts(&vm, Level::O0, false, ["Return", "Poll"]), [2, 2]);
    assert_eq!(counts(&vm, Level::O2, false, ["Return", "Unreached", "Poll"]), [1, 1, 0]);
    vm.traps.push((1, TrapReason::Unreached));
    assert_eq!(counts(&vm, Level::O2, false, ["Return", "Unreached"]), [2, 0]);
}

#[test]
fn entry_at_an_inner_loop_finishes_that_loop_and_then_runs_the_nest() {
    let optimised = try_compile(&optimiser(), &Vm::new("(III)I", &NESTED), Level::O2, Some(7)).unwrap();
    let headers = optimised.schedule.blocks.iter().filter(|block| optimised.graph.kind(block.nodes[0]) == OpKind::Loop);
    assert_eq!(headers.map(|block| block.loop_depth).collect::<Vec<_>>(), [1, 1, 2]);
}

#[test]
fn a_loop_with_two_entries_is_left_to_a_lower_tier() {
    let vm = Vm::new("(I)V", &[ILOAD_0, IFEQ, 0, 6, IINC, 0, 1, ILOAD_0, IFNE, 255, 252, RETURN]);
    assert_eq!(try_compile(&optimiser(), &vm, Level::O2, None).err().unwrap().0, "it has a loop with several entries");
}

#[test]
#[cfg(debug_assertions)]
fn the_pass_that_breaks_the_graph_is_named() {
    struct Vandal;

    impl Pass for Vandal {
        fn name(&self) -> &'static str {
            "vandal"
        }

        fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
            graph.set_successors(graph.start(), &[]);
            Ok(())
        }
    }

    let mut optimiser = optimiser();
    optimiser.passes.insert(1, Box::new(Vandal));
    let message = try_compile(&optimiser, &Vm::new("()V", &[RETURN]), Level::O0, None).err().unwrap().0;
    assert_eq!(message, "the pass `vandal` broke the graph: in Shape.method, `%0 = Start` has the wrong successors");
}

//! The analytic controller, with the rates of Jikes RVM.

use cortado_adaptive::{Analytic, Settings};
use cortado_api::Level::{Baseline, Interpreter, O0, O1, O2};

use super::*;

/// Jikes RVM's figures for x86. It has no interpreter.
const JIKES: &str =
    "cortado-rates 1\ninterpreter - 0.2\nbaseline 909.46 1\no0 39.53 4.03\no1 18.48 5.88\no2 17.28 5.93";
const BUSY: Event = Event::Tick { busy: usize::MAX };
const IDLE: Event = Event::Tick { busy: 1 };

fn call(bci: u32) -> Event {
    Event::Call { edge: edge(bci), within: None }
}

/// A controller that has no call graph yet, and decides after `3 * processors` samples.
fn young(processors: usize) -> Analytic {
    Analytic::new(Settings { rates: JIKES.parse().unwrap(), patience: 50, ..Settings::new(O2, processors) })
}

fn mature(processors: usize) -> Analytic {
    let mut controller = young(processors);
    feed(&mut controller, call(0), 160 * processors);
    controller
}

/// Gives `HOT` that many samples, and fills the batch of 150 with code that is at the top level.
fn batch(controller: &mut Analytic, activity: Activity, samples: usize) -> Vec<CompileRequest> {
    assert_eq!(feed(controller, Event::Sample(activity), samples), []);
    feed(controller, Event::Sample(running(OTHER, O2)), 150 - samples)
}

#[test]
fn the_published_vector_holds() {
    for samples in 1..150 {
        let expected = [(132, O2), (19, O1), (2, O0)].into_iter().find(|&(from, _)| samples >= from);
        let expected = Vec::from_iter(expected.map(|(_, level)| whole(level)));
        assert_eq!(batch(&mut mature(50), running(HOT, Baseline), samples), expected, "{samples} samples");
    }
}

#[test]
fn the_hottest_version_goes_first() {
    let mut controller = mature(4);
    feed(&mut controller, Event::Sample(running(OTHER, Baseline)), 4);
    let requests = feed(&mut controller, Event::Sample(running(HOT, Baseline)), 8);
    assert_eq!(requests.iter().map(|request| request.method).collect::<Vec<_>>(), [HOT, OTHER]);
}

#[test]
fn compile_times_follow_the_measured_baseline_rate() {
    let mut controller = mature(50);
    // The geometric mean is 100 bytes a millisecond, so O0 costs 46 ms and pays from 16 samples on.
    feed(&mut controller, compiled(whole(Baseline), 1), 1);
    feed(&mut controller, compiled(whole(Baseline), 4), 1);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 15), []);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 1), [whole(O0)]);
}

#[test]
fn samples_move_to_the_new_version() {
    let mut controller = mature(50);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 16), [whole(O0)]);
    feed(&mut controller, compiled(whole(O0), 5), 1);
    // O1 pays from 8.6 samples at O0, and 16 / 4.03 were inherited.
    assert_eq!(batch(&mut controller, running(HOT, O0), 4), []);
    assert_eq!(batch(&mut controller, running(HOT, O0), 1), [whole(O1)]);
}

#[test]
fn a_method_is_requested_again_only_after_invalidation() {
    for (outcome, again) in [(BUSY, 0), (Event::Failed(whole(O0)), 0), (Event::Invalidated(whole(O0)), 1)] {
        let mut controller = mature(1);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, Baseline)), 3), [whole(O0)]);
        feed(&mut controller, outcome, 1);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, Baseline)), 30).len(), again, "{outcome:?}");
    }
}

#[test]
fn only_o0_is_chosen_until_there_is_a_call_graph_or_no_hope_of_one() {
    for (event, times, level) in [(call(0), 160 * 50 - 1, O0), (BUSY, 49, O0), (BUSY, 50, O2)] {
        let mut controller = young(50);
        feed(&mut controller, event, times);
        assert_eq!(batch(&mut controller, running(HOT, Baseline), 140), [whole(level)]);
    }
}

#[test]
fn hot_edges_come_in_batches_and_fade() {
    let mut controller = young(1);
    feed(&mut controller, call(4), 4);
    feed(&mut controller, call(5), 5);
    assert!(!controller.is_hot_edge(edge(5)));
    feed(&mut controller, call(0), 151);
    assert_eq!([4, 5].map(|bci| controller.is_hot_edge(edge(bci))), [false, true]);
    feed(&mut controller, BUSY, 2000);
    feed(&mut controller, call(4), 3);
    feed(&mut controller, call(0), 157);
    assert_eq!([4, 5].map(|bci| controller.is_hot_edge(edge(bci))), [true, false]);
}

#[test]
fn a_running_loop_is_replaced_once_it_has_earned_it() {
    let mut controller = mature(1);
    let straggler = Event::Sample(Activity { installed: O0, loop_header: Some(7), ..running(HOT, Baseline) });
    feed(&mut controller, compiled(whole(O0), 20), 1);
    // The first batch clears the count. The next two forecast 24 ms, which is under 24 / 4.03 + 20.
    assert_eq!(feed(&mut controller, straggler, 9), []);
    assert_eq!(feed(&mut controller, straggler, 3), [CompileRequest { loop_entry: Some(7), ..whole(O2) }]);
    assert_eq!(feed(&mut controller, straggler, 30), []);
}

/// After how many samples a controller for one processor asks for something.
fn samples_until_request(controller: &mut Analytic, activity: Activity) -> usize {
    (1..10_000).find(|_| !feed(controller, Event::Sample(activity), 1).is_empty()).expect("a request")
}

#[test]
fn an_idle_processor_makes_compiling_cheap() {
    for (tick, expected) in [(BUSY, vec![]), (IDLE, vec![whole(O2)])] {
        let mut controller = mature(50);
        feed(&mut controller, tick, 10);
        assert_eq!(batch(&mut controller, running(HOT, Baseline), 1), expected);
    }
}

#[test]
fn an_idle_processor_takes_the_best_saving_for_its_time_first() {
    let mut controller = mature(2);
    feed(&mut controller, IDLE, 10);
    feed(&mut controller, Event::Sample(Activity { bytecode_bytes: 1000, ..running(OTHER, Baseline) }), 4);
    assert_eq!(feed(&mut controller, Event::Sample(running(HOT, Baseline)), 2), [whole(O2)]);
    assert_eq!(feed(&mut controller, compiled(whole(O2), 12), 1), [other(O2)]);
}

#[test]
fn an_old_phase_counts_for_less() {
    for (ticks, level) in [(0, O1), (5000, O0)] {
        let mut controller = mature(50);
        feed(&mut controller, Event::Sample(running(HOT, Baseline)), 40);
        feed(&mut controller, BUSY, ticks);
        assert_eq!(feed(&mut controller, Event::Sample(running(OTHER, O2)), 110), [whole(level)]);
    }
}

#[test]
fn counts_stand_in_for_samples() {
    let mut controller = mature(1);
    assert_eq!(count(&mut controller, counted(HOT, 1000, 0)), []);
    // These samples fell by chance in a method that has hardly run.
    assert_eq!(feed(&mut controller, Event::Sample(counted(OTHER, 10, 0)), 3), []);
    assert_eq!(count(&mut controller, counted(HOT, 10_000_000, 0)).len(), 1);
}

#[test]
fn a_waiting_method_rises_in_rank_and_in_level() {
    let (mut controller, first) = (mature(1), CompileRequest { method: MethodRef(3), ..whole(O0) });
    assert_eq!(feed(&mut controller, Event::Sample(running(first.method, Baseline)), 3), [first]);
    for (method, samples) in [(HOT, 3), (OTHER, 6), (HOT, 21)] {
        assert_eq!(feed(&mut controller, Event::Sample(running(method, Baseline)), samples), []);
    }
    assert_eq!(feed(&mut controller, compiled(first, 5), 1), [whole(O1)]);
    assert_eq!(feed(&mut controller, Event::Unloaded(HOT), 1), [other(O0)]);
}

#[test]
fn each_deoptimisation_doubles_the_wait() {
    let (mut controller, large) = (mature(1), Activity { bytecode_bytes: 1400, ..running(HOT, Baseline) });
    let waits = [(); 4].map(|()| {
        let wait = samples_until_request(&mut controller, large);
        feed(&mut controller, Event::Invalidated(whole(O0)), 1);
        wait
    });
    assert_eq!(waits, [12, 24, 48, 96]);
}

#[test]
fn a_slow_compilation_makes_its_level_dearer() {
    for (milliseconds, level) in [(5, O0), (100, O1)] {
        let mut controller = mature(50);
        assert_eq!(batch(&mut controller, running(HOT, Baseline), 2), [whole(O0)]);
        feed(&mut controller, compiled(whole(O0), milliseconds), 1);
        assert_eq!(batch(&mut controller, running(MethodRef(3), Baseline), 10)[0].level, level);
    }
}

#[test]
fn speed_ups_that_do_not_come_true_are_lowered() {
    // Half of the samples are the method's before it is compiled, and one in `period` afterwards.
    let wait = |period: usize| {
        let mut controller = mature(1);
        let sample = |controller: &mut Analytic, is_hot| {
            feed(controller, Event::Sample(running(if is_hot { HOT } else { OTHER }, O2)), 1)
        };
        (0..64).for_each(|turn| _ = sample(&mut controller, turn % 2 == 0));
        feed(&mut controller, compiled(whole(O2), 12), 1);
        (0..65).for_each(|turn| _ = sample(&mut controller, turn % period == 0));
        samples_until_request(&mut controller, Activity { bytecode_bytes: 20_000, ..running(MethodRef(3), Baseline) })
    };
    assert!(wait(2) > wait(7));
}

#[test]
fn a_refused_call_that_turns_hot_gets_its_caller_compiled_again() {
    for (refused, expected) in [(4, vec![whole(O2)]), (5, vec![])] {
        let (mut controller, call) = (mature(1), Event::Call { edge: edge(4), within: Some(whole(O2)) });
        assert!(!controller.is_hot_edge(edge(refused)));
        feed(&mut controller, compiled(whole(O2), 12), 1);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, O2)), 90), []);
        feed(&mut controller, call, 160);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, O2)), 3), expected);
        feed(&mut controller, compiled(whole(O2), 12), 1);
        feed(&mut controller, call, 160);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, O2)), 90), []);
    }
}

#[test]
fn a_larger_method_is_interpreted_for_longer() {
    let calls = |bytecode_bytes| {
        let activity = |calls| Activity { bytecode_bytes, level: Interpreter, ..counted(HOT, calls, 0) };
        (1..).find(|&calls| young(1).wants_baseline(activity(calls))).unwrap()
    };
    assert!(1 < calls(16) && 7 * calls(16) < calls(1600));
}

#[test]
fn baseline_code_is_cheap_only_while_a_processor_is_idle() {
    let activity = counted(HOT, 100, 0);
    let wants = |ticks: &[Event]| {
        let mut controller = young(2);
        ticks.iter().for_each(|&tick| _ = feed(&mut controller, tick, 1));
        controller.wants_baseline(Activity { level: Interpreter, ..activity })
    };
    assert_eq!([wants(&[]), wants(&[IDLE]), wants(&[BUSY])], [true, true, false]);
}

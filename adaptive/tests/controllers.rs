//! The controllers on a virtual clock: time passes only as events.

use std::time::Duration;

use cortado_adaptive::{Analytic, Eager, Rates, RatesError, Settings};
use cortado_api::Level::{Baseline, O0, O1, O2};
use cortado_api::{Activity, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef};

/// Jikes RVM's figures for x86.
const JIKES: &str = "baseline 909.46 1\no0 39.53 4.03\no1 18.48 5.88\no2 17.28 5.93";
const HOT: MethodRef = MethodRef(1);
const OTHER: MethodRef = MethodRef(2);

fn running(method: MethodRef, level: Level) -> Activity {
    Activity { method, bytecode_bytes: 200, level, installed: level, loop_header: None }
}

fn whole(level: Level) -> CompileRequest {
    CompileRequest { method: HOT, level, loop_entry: None }
}

fn compiled(level: Level, milliseconds: u64) -> Event {
    Event::Compiled { request: whole(level), bytecode_bytes: 200, time: Duration::from_millis(milliseconds) }
}

fn call(bci: u32) -> CallEdge {
    CallEdge { caller: HOT, bci, callee: OTHER }
}

/// Reports an event several times, and gives what was requested.
fn feed(controller: &mut dyn Controller, event: Event, times: usize) -> Vec<CompileRequest> {
    let mut plans = Vec::new();
    (0..times).for_each(|_| controller.observe(event, &mut plans, &Diagnostics::default(), &|_| String::new()));
    plans.iter().map(|plan| plan.request).collect()
}

/// A controller that has no call graph yet, and decides after `3 * processors` samples.
fn young(processors: usize) -> Analytic {
    Analytic::new(Settings {
        rates: JIKES.parse().unwrap(),
        tick: Duration::from_millis(4),
        ..Settings::new(O2, processors)
    })
}

fn mature(processors: usize) -> Analytic {
    let mut controller = young(processors);
    feed(&mut controller, Event::Call(call(0)), 160 * processors);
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
    let mut controller = mature(2);
    feed(&mut controller, Event::Sample(running(OTHER, Baseline)), 2);
    let requests = feed(&mut controller, Event::Sample(running(HOT, Baseline)), 4);
    assert_eq!(requests.iter().map(|request| request.method).collect::<Vec<_>>(), [HOT, OTHER]);
}

#[test]
fn compile_times_follow_the_measured_baseline_rate() {
    let mut controller = mature(50);
    // The geometric mean is 100 bytes a millisecond, so O0 costs 46 ms and pays from 16 samples on.
    feed(&mut controller, compiled(Baseline, 1), 1);
    feed(&mut controller, compiled(Baseline, 4), 1);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 15), []);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 1), [whole(O0)]);
}

#[test]
fn samples_move_to_the_new_version() {
    let mut controller = mature(50);
    assert_eq!(batch(&mut controller, running(HOT, Baseline), 16), [whole(O0)]);
    feed(&mut controller, compiled(O0, 5), 1);
    // O1 pays from 8.6 samples at O0, and 16 / 4.03 were inherited.
    assert_eq!(batch(&mut controller, running(HOT, O0), 4), []);
    assert_eq!(batch(&mut controller, running(HOT, O0), 1), [whole(O1)]);
}

#[test]
fn a_method_is_requested_again_only_after_invalidation() {
    for (outcome, again) in [(Event::Tick, 0), (Event::Failed(whole(O0)), 0), (Event::Invalidated(whole(O0)), 1)] {
        let mut controller = mature(1);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, Baseline)), 3), [whole(O0)]);
        feed(&mut controller, outcome, 1);
        assert_eq!(feed(&mut controller, Event::Sample(running(HOT, Baseline)), 30).len(), again, "{outcome:?}");
    }
}

#[test]
fn only_o0_is_chosen_until_there_is_a_call_graph_or_no_hope_of_one() {
    for (event, times, level) in
        [(Event::Call(call(0)), 160 * 50 - 1, O0), (Event::Tick, 49, O0), (Event::Tick, 50, O2)]
    {
        let mut controller = young(50);
        feed(&mut controller, event, times);
        assert_eq!(batch(&mut controller, running(HOT, Baseline), 140), [whole(level)]);
    }
}

#[test]
fn hot_edges_come_in_batches_and_fade() {
    let mut controller = young(1);
    feed(&mut controller, Event::Call(call(4)), 4);
    feed(&mut controller, Event::Call(call(5)), 5);
    assert!(!controller.is_hot_edge(call(5)));
    feed(&mut controller, Event::Call(call(0)), 151);
    assert_eq!([4, 5].map(|bci| controller.is_hot_edge(call(bci))), [false, true]);
    feed(&mut controller, Event::Tick, 2000);
    feed(&mut controller, Event::Call(call(4)), 3);
    feed(&mut controller, Event::Call(call(0)), 157);
    assert_eq!([4, 5].map(|bci| controller.is_hot_edge(call(bci))), [true, false]);
}

#[test]
fn a_running_loop_is_replaced_once_it_has_earned_it() {
    let mut controller = mature(1);
    let straggler = Event::Sample(Activity { installed: O0, loop_header: Some(7), ..running(HOT, Baseline) });
    feed(&mut controller, compiled(O0, 20), 1);
    // The first batch clears the count. The next two forecast 24 ms, which is under 24 / 4.03 + 20.
    assert_eq!(feed(&mut controller, straggler, 9), []);
    assert_eq!(feed(&mut controller, straggler, 3), [CompileRequest { loop_entry: Some(7), ..whole(O2) }]);
    assert_eq!(feed(&mut controller, straggler, 30), []);
}

#[test]
fn eager_compiles_the_method_and_then_its_loop() {
    let mut controller = Eager::new(O1);
    let activity = Activity { loop_header: Some(7), ..running(HOT, Baseline) };
    assert_eq!(feed(&mut controller, Event::Counted(activity), 2), [whole(O1)]);
    feed(&mut controller, compiled(O1, 1), 1);
    let requests = feed(&mut controller, Event::Counted(Activity { installed: O1, ..activity }), 2);
    assert_eq!(requests, [CompileRequest { loop_entry: Some(7), ..whole(O1) }]);
}

#[test]
fn rates_are_read_or_refused_with_the_cause() {
    assert_eq!(Rates::default()[Baseline].speedup, 1.0);
    assert_eq!("# fast\nbaseline 1 0".parse::<Rates>(), Err(RatesError::Line(2)));
    assert_eq!("baseline 1 1".parse::<Rates>(), Err(RatesError::Missing("o0")));
}

//! The controllers that only count.

use cortado_adaptive::{Counters, Eager};
use cortado_api::Level::{Baseline, O1, O2};

use super::*;

#[test]
fn eager_compiles_the_method_and_then_its_loop() {
    let mut controller = Eager::new(O1);
    let activity = Activity { loop_header: Some(7), ..running(HOT, Baseline) };
    assert_eq!(feed(&mut controller, Event::Counted(activity), 2), [whole(O1)]);
    feed(&mut controller, compiled(whole(O1), 1), 1);
    let requests = feed(&mut controller, Event::Counted(Activity { installed: O1, ..activity }), 2);
    assert_eq!(requests, [CompileRequest { loop_entry: Some(7), ..whole(O1) }]);
}

#[test]
fn the_quick_compiler_has_hotspots_thresholds() {
    let wants = |(calls, turns)| Counters::new(O2, 2).wants_baseline(counted(HOT, calls, turns));
    assert_eq!([(201, 0), (101, 1900), (1, 60_001)].map(wants), [true; 3]);
    assert_eq!([(200, 0), (101, 1899), (100, 60_000)].map(wants), [false; 3]);
}

#[test]
fn the_optimiser_has_hotspots_thresholds() {
    let in_loop = CompileRequest { loop_entry: Some(7), ..whole(O2) };
    let requests = |(calls, turns)| {
        count(&mut Counters::new(O2, 2), Activity { loop_header: Some(7), ..counted(HOT, calls, turns) })
    };
    assert_eq!([(5001, 0), (601, 14_400), (1, 40_001)].map(requests), [[whole(O2)], [whole(O2)], [in_loop]]);
    assert_eq!([(5000, 0), (601, 14_399), (600, 40_000)].map(requests), [[]; 3]);
}

#[test]
fn a_queue_raises_the_thresholds() {
    for (calls, expected) in [(10_000, vec![]), (10_001, vec![whole(O2)])] {
        let mut controller = Counters::new(O2, 2);
        // One is compiled and three wait, which doubles the thresholds.
        let mut requests =
            Vec::from_iter((3..7).flat_map(|id| count(&mut controller, counted(MethodRef(id), 50_000, 0))));
        count(&mut controller, counted(HOT, calls, 0));
        for done in 0..4 {
            let finished = compiled(requests[done], 1);
            requests.extend(feed(&mut controller, finished, 1));
        }
        assert_eq!(requests[4..], expected);
    }
}

#[test]
fn dropped_code_is_counted_afresh() {
    let mut controller = Counters::new(O2, 2);
    assert_eq!(count(&mut controller, counted(HOT, 6000, 0)), [whole(O2)]);
    feed(&mut controller, compiled(whole(O2), 1), 1);
    feed(&mut controller, Event::Invalidated(whole(O2)), 1);
    let requests = [7000, 12_000, 13_000].map(|calls| count(&mut controller, counted(HOT, calls, 0)).len());
    assert_eq!(requests, [0, 0, 1]);
}

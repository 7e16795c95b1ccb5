//! Recording and replaying, and the files that users keep.

use cortado_adaptive::{Advice, Counters, FormatError, Rates, Recorder, Replay};
use cortado_api::Level::{Baseline, O1, O2};

use super::*;

const RECORDED: &str = "\
cortado-advice 1
compile app.Gr%C3%B6%C3%9Fe 100%25%20of%20%231%0A ()V o2 6000
compile app.Gr%C3%B6%C3%9Fe 100%25%20of%20%232%0A ()V o2 9000
";
const HOT_EDGE: &str =
    "edge app.Gr%C3%B6%C3%9Fe 100%25%20of%20%231%0A ()V 4 app.Gr%C3%B6%C3%9Fe 100%25%20of%20%232%0A ()V\n";

fn replay(text: &str, top: Level) -> Replay {
    let mut controller = Replay::new(text.parse().unwrap(), top);
    for request in [whole(Baseline), other(Baseline)] {
        feed(&mut controller, compiled(request, 1), 1);
    }
    controller
}

#[test]
fn each_method_is_recorded_once() {
    let (mut recorder, advice) = Recorder::new(Box::new(Counters::new(O2, 2)));
    for (method, calls) in [(HOT, 6000), (OTHER, 9000)] {
        let request = count(&mut recorder, counted(method, calls, 0))[0];
        feed(&mut recorder, compiled(request, 1), 2);
    }
    assert_eq!(advice().to_string(), RECORDED);
}

#[test]
fn a_replay_compiles_what_is_advised_and_nothing_else() {
    let mut controller = replay(&format!("{RECORDED}{HOT_EDGE}"), O2);
    assert_eq!(count(&mut controller, counted(MethodRef(3), 1 << 40, 0)), []);
    assert_eq!(count(&mut controller, counted(HOT, 5999, 0)), []);
    assert_eq!(feed(&mut controller, Event::Counted(counted(HOT, 6000, 0)), 2), [whole(O2)]);
    assert_eq!([4, 5].map(|bci| controller.is_hot_edge(edge(bci))), [true, false]);

    feed(&mut controller, compiled(whole(O2), 1), 1);
    feed(&mut controller, Event::Invalidated(whole(O2)), 1);
    assert_eq!([6500, 12_000, 12_500].map(|calls| count(&mut controller, counted(HOT, calls, 0)).len()), [0, 0, 1]);
}

#[test]
fn a_compilation_brings_on_the_earlier_ones() {
    let mut controller = replay(RECORDED, O1);
    assert_eq!(count(&mut controller, counted(OTHER, 9000, 0)), [whole(O1)]);
    assert_eq!(feed(&mut controller, compiled(whole(O1), 1), 1), [other(O1)]);
}

#[test]
fn a_method_that_comes_late_is_compiled_at_its_first_report() {
    let mut controller = Replay::new(RECORDED.parse().unwrap(), O2);
    assert_eq!(count(&mut controller, counted(OTHER, 9000, 0)), [other(O2)]);
    feed(&mut controller, compiled(other(O2), 1), 1);
    assert_eq!(count(&mut controller, counted(HOT, 500, 0)), [whole(O2)]);
}

#[test]
fn only_a_loop_that_a_frame_has_reached_is_compiled() {
    let mut controller = replay(&RECORDED.replace("6000", "6000 7"), O2);
    let requests =
        [3, 7].map(|bci| count(&mut controller, Activity { loop_header: Some(bci), ..counted(HOT, 1, 9999) }));
    assert_eq!(requests, [vec![], vec![CompileRequest { loop_entry: Some(7), ..whole(O2) }]]);
}

#[test]
fn files_read_back_however_they_were_saved() {
    let (advice, rates) = (format!("{RECORDED}{HOT_EDGE}"), Rates::default().to_string());
    let variants: [fn(&str) -> String; 4] = [
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace('\n', "\r"),
        |text| format!("\n# note\n{}", text.replace(' ', " \t").replace('\n', " \n\n")),
    ];
    for variant in variants {
        assert_eq!(variant(&advice).parse::<Advice>().unwrap().to_string(), advice);
        assert_eq!(variant(&rates).parse(), Ok(Rates::default()));
    }
}

#[test]
fn bad_files_are_refused_with_the_cause() {
    assert_eq!("".parse::<Advice>(), Err(FormatError::Header("advice")));
    assert_eq!(RECORDED.parse::<Rates>(), Err(FormatError::Header("rates")));
    assert_eq!("cortado-advice 2".parse::<Advice>(), Err(FormatError::Version("2".into())));
    assert_eq!("cortado-rates 1\ninterpreter - 1".parse::<Rates>(), Err(FormatError::Missing("baseline")));
    assert!(matches!("cortado-rates 1\n# fast\nbaseline 1 0".parse::<Rates>(), Err(FormatError::Line(3, _))));
    for line in
        ["compile", "compile A m ()V o3 1", "compile A m ()V o2 -1", "compile %ff m ()V o2 1", "edge A m ()V 1 B"]
    {
        assert!(
            matches!(format!("cortado-advice 1\n{line}").parse::<Advice>(), Err(FormatError::Line(2, _))),
            "{line}"
        );
    }
}

//! Cortado's own controllers meet what the conformance kit asks of any other.

use cortado_adaptive::{Analytic, Counters, Eager, Settings};
use cortado_api::Level;
use cortado_conformance::check_controller;

#[test]
fn every_controller_conforms() {
    check_controller(|top| Analytic::new(Settings::new(top, 2)));
    check_controller(|top| Counters::new(top, 2));
    check_controller(Eager::new);
}

#[test]
#[should_panic(expected = "is not for a level from O0 to the highest")]
fn a_plan_above_the_highest_level_is_caught() {
    check_controller(|_| Eager::new(Level::O2));
}

#[test]
#[should_panic(expected = "a hot method is left unoptimised")]
fn an_idle_controller_is_caught() {
    check_controller(|_| Eager::new(Level::Baseline));
}

//! The controllers: [`Analytic`] compiles when that is expected to save time, and [`Eager`] compiles early, for tests.
//!
//! Both are pure functions from events to plans. They know no runtime, read no clock and start no thread.

mod analytic;
mod call_graph;
mod eager;
mod ledger;
mod rates;

pub use analytic::{Analytic, Settings};
pub use eager::Eager;
pub use rates::{Rate, Rates, RatesError};

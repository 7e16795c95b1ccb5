//! The controllers: [`Analytic`] compiles when that is expected to save time, and [`Eager`] compiles early, for tests.
//!
//! [`VenueModel`] chooses between one core, all cores and the GPU for a loop.
//!
//! All are pure functions of what they are told. They know no runtime, read no clock and start no thread.

mod analytic;
mod call_graph;
mod eager;
mod ledger;
mod rates;
mod venue;

pub use analytic::{Analytic, Settings};
pub use eager::Eager;
pub use rates::{Rate, Rates, RatesError};
pub use venue::{Demand, Supply, Venue, VenueModel, Verdict};

//! The controllers: [`Analytic`] compiles when that is expected to save time, [`Counters`] at fixed counts, [`Eager`]
//! early, for tests, and [`Replay`] what a [`Recorder`] has written down.
//!
//! [`VenueModel`] chooses between one core, all cores and the GPU for a loop.
//!
//! All are pure functions of what they are told. They know no runtime, read no clock and start no thread.

mod advice;
mod agenda;
mod analytic;
mod counters;
mod eager;
mod outlet;
mod rates;
mod records;
mod venue;

pub use advice::{Advice, Recorder, Replay};
pub use analytic::{Analytic, Settings};
pub use counters::Counters;
pub use eager::Eager;
pub use rates::{Rate, Rates};
pub use records::FormatError;
pub use venue::{Demand, Supply, Venue, VenueModel, Verdict};

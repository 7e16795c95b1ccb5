//! The files of `--advice` and `--rates`.

#![no_main]

use cortado_adaptive::{Advice, Rates};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(advice) = text.parse::<Advice>() {
        assert_eq!(advice.to_string().parse(), Ok(advice));
    }
    if let Ok(rates) = text.parse::<Rates>() {
        // Writing rounds the numbers, but what is written can be read.
        rates.to_string().parse::<Rates>().unwrap();
    }
});

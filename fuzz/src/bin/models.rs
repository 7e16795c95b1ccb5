//! Timing models, each used to bound one task.

#![no_main]

use cortado_fuzz::{analyser, bound_each_method};
use cortado_wcet_opt::TableModel;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(model) = TableModel::parse(text) {
        bound_each_method(&mut analyser(model.into()).unwrap(), "Annotated");
    }
});

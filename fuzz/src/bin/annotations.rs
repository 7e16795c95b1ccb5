//! Java sources with `@WCA` comments, each taken for the source of one class.

#![no_main]

use std::sync::{Arc, LazyLock};

use cortado_fuzz::{TASK, analyser, bound, write};
use cortado_wcet_opt::TableModel;

static JOP: LazyLock<Arc<TableModel>> = LazyLock::new(|| Arc::new(TableModel::jop()));

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    write(format!("{TASK}/Annotated.java"), source);
    // One method for each input keeps a run short.
    let method = ["forms", "places", "scopes", "partition"][source.len() % 4];
    bound(&mut analyser(JOP.clone()).unwrap(), &format!("Annotated.{method}"));
});

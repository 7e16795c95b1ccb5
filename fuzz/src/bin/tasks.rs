//! Class files for `cortado-wcet`, with the loop bounds that an optimised jar carries. What has a bound is optimised.

#![no_main]

use std::fs;
use std::sync::{Arc, LazyLock};

use cortado_classfile::ClassFile;
use cortado_fuzz::{PARSING, TASK, analyser, bound_each_method, write};
use cortado_wcet_opt::{TableModel, optimise, write_jar};

static JOP: LazyLock<Arc<TableModel>> = LazyLock::new(|| Arc::new(TableModel::jop()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(class) = ClassFile::parse(bytes.into(), PARSING) else { return };
    let name = class.name();
    if name.len() > 100 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return;
    }
    _ = fs::remove_dir_all(TASK);
    fs::create_dir(TASK).unwrap();
    write(format!("{TASK}/{name}.class"), bytes);
    let mut analyser = analyser(JOP.clone()).unwrap();
    // The last method tends to call the others, which are inlined unless they are targets.
    let Some(target) = bound_each_method(&mut analyser, name).pop() else { return };
    let before = analyser.bound(target).unwrap();
    optimise(&mut analyser, &[target], None).unwrap();
    let after = write_jar(analyser, &[target], "optimised.jar".as_ref()).unwrap().bound(target).unwrap();
    assert!(after <= before);
});

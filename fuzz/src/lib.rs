//! What the fuzz targets share. Each target feeds one kind of file to its parser, and then uses what was accepted.
//!
//! A target runs in a folder of its own, which `cargo xtask fuzz` prepares. It boots no VM, and touches no other files.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use cortado_classfile::{ClassFile, ParseOptions};
use cortado_wcet_opt::report::{Bounds, Report};
use cortado_wcet_opt::{Analyser, CacheMode, MethodId, Program, Refusal, TableModel};

pub const PARSING: ParseOptions = ParseOptions { trusted: false, max_major: 69, preview: true };

/// A class path, which is its own source path.
pub const TASK: &str = "task";

pub fn write(path: impl AsRef<Path>, bytes: &[u8]) {
    fs::write(path, bytes).expect("the target's folder can be written");
}

/// An analyser for the classes in [`TASK`], without a JDK.
pub fn analyser(model: Arc<TableModel>) -> Result<Analyser, Refusal> {
    let program = Program::load(&[TASK.into()], &[TASK.into()], Box::new(|_| None))?;
    Ok(Analyser::new(program, model, CacheMode::AllFit))
}

/// Bounds and reports `Class.method`, and gives it if it has a bound.
pub fn bound(analyser: &mut Analyser, method: &str) -> Option<MethodId> {
    let target = analyser.program.target(method).ok()?;
    Report::Analysed(Bounds::new(analyser, &[target]).ok()?).text();
    Some(target)
}

/// Does so for each method of the class in [`TASK`] with this name.
pub fn bound_each_method(analyser: &mut Analyser, name: &str) -> Vec<MethodId> {
    let bytes = fs::read(format!("{TASK}/{name}.class")).expect("the task has been compiled");
    let Ok(class) = ClassFile::parse(bytes.into(), PARSING) else { return Vec::new() };
    let bounded = class.methods.iter().filter_map(|method| {
        let [method, descriptor] = [method.name, method.descriptor].map(|index| class.pool.text(index));
        bound(analyser, &format!("{name}.{method}{descriptor}"))
    });
    bounded.collect()
}

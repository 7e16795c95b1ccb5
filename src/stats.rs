//! Writes the counters for `--stats`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde_json::Value;

use crate::Error;

/// What to call at exit. The file is made at once, so that a bad path is refused before the program runs.
pub(crate) fn writer(path: Option<PathBuf>) -> Result<Box<dyn Fn() + Send + Sync>, Error> {
    let Some(path) = path else { return Ok(Box::new(|| {})) };
    let file = File::create(&path).map_err(|error| Error::File(path.clone(), error.into()))?;
    Ok(Box::new(move || {
        if let Err(error) = (&file).write_all(to_json(&cortado_runtime::vm().stats.named()).as_bytes()) {
            eprintln!("cortado: cannot write {}: {error}", path.display());
        }
    }))
}

/// Each dot in a counter's name is a level of nesting.
fn to_json(counters: &[(&str, u64)]) -> String {
    let mut root = Value::Null;
    for &(name, count) in counters {
        *name.split('.').fold(&mut root, |group, key| &mut group[key]) = count.into();
    }
    format!("{root:#}\n")
}
